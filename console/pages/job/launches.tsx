import { useState } from 'preact/hooks';
import { route } from '../../../src/client/route.ts';
import type { Job } from '../../../src/wire/job.ts';
import { LAUNCHES_PER_PAGE, LaunchList } from '../../../src/wire/overview.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { number } from '../../format.ts';
import { Panel, When } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { jobWord, Status } from '../../parts/status.tsx';
import { to } from '../../places.ts';

const Rows = ({ job, launches }: { job: Job; launches: LaunchList['Launches'] }) => (
  <ul class="reasons">
    {launches.map(({ ID, Status: status, Finding, CreatedAt }) => (
      <li key={ID}>
        <a href={to.job({ id: ID, namespace: job.Namespace })}>{ID.slice(job.ID.length + 1)}</a>
        <Status word={jobWord(status, Finding?.Kind)} />
        <span class="muted">
          <When time={CreatedAt} />
        </span>
        {Finding && <p>{Finding.Summary}</p>}
      </li>
    ))}
  </ul>
);

/** The jobs that a periodic or parameterized job has launched, newest first. */
export function Launches({ job }: { job: Job }) {
  const [offset, setOffset] = useState(0);
  const call = { ...ONCE, query: { offset } };
  const live = useLive(`${offset}`, (client) =>
    client.in(job.Namespace).read(route`/drover/v1/overview/launches/${job.ID}`, LaunchList, call),
  );
  const total = live.value?.Total;
  const end = offset + LAUNCHES_PER_PAGE;
  const paged = offset > 0 || (total ?? 0) > end;
  const tools = paged && (
    <>
      <button type="button" disabled={offset === 0} onClick={() => setOffset(offset - LAUNCHES_PER_PAGE)}>
        Newer
      </button>
      <button type="button" disabled={total !== undefined && total <= end} onClick={() => setOffset(end)}>
        Older
      </button>
    </>
  );
  const range = total && paged && total > offset ? `${number(offset + 1)} to ${number(Math.min(total, end))} of ` : '';
  return (
    <Panel title="Launches" note={total !== undefined && range + number(total)} tools={tools}>
      <Loaded live={live} what="the launches">
        {({ Launches: launches }) =>
          launches.length > 0 ? (
            <Rows job={job} launches={launches} />
          ) : (
            <Empty title="No launches">A launch is listed until it is collected, some time after it has ended.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
