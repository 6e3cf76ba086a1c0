import { useState } from 'preact/hooks';
import * as z from 'zod/mini';
import { route } from '../../../src/client/route.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { Run } from '../../../src/wire/run.ts';
import { capitalised } from '../../../src/wording/text.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { bytes, duration, moment, number } from '../../format.ts';
import { Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status, toneOf } from '../../parts/status.tsx';
import { type Ref, to } from '../../places.ts';

/** A month of a nightly job. */
const PER_PAGE = 31;
/** The shortest bar, in per cent, so that a run which never started still shows. */
const LEAST_HEIGHT = 12;

const keyOf = ({ Kind, JobID, AllocID, CreatedAt }: Run): string => `${Kind} ${JobID} ${AllocID} ${CreatedAt}`;

/** How long it ran, or has run so far. */
const lengthOf = ({ StartedAt, EndedAt }: Run): number | undefined =>
  StartedAt ? Math.max(0, (EndedAt || Date.now()) - StartedAt) : undefined;

/** A launch that was skipped or missed never became a job. */
function addressOf({ Kind, Status: status, JobID, Namespace, AllocID }: Run): string | undefined {
  if (Kind !== 'launch') return AllocID ? to.allocation(AllocID) : undefined;
  return ['skipped', 'missed'].includes(status) ? undefined : to.job({ id: JobID, namespace: Namespace });
}

const nameOf = ({ Kind, JobID, AllocID, TaskGroup }: Run): string =>
  Kind === 'launch'
    ? JobID.slice(JobID.lastIndexOf('/') + 1)
    : AllocID
      ? `${shortId(AllocID)} of group ${TaskGroup}`
      : '';

const runTone = (status: string) => (status === 'complete' ? 'good' : status === 'running' ? 'busy' : toneOf(status));

/** A bar for each run, oldest first, as high as it was long. The list below says all that it shows. */
function Strip({ runs }: { runs: Run[] }) {
  const longest = Math.max(1, ...runs.map((run) => lengthOf(run) ?? 0));
  const counts = new Map<string, number>();
  for (const { Status: status } of runs) counts.set(status, (counts.get(status) ?? 0) + 1);
  const done = runs.flatMap((run) => (run.Status === 'complete' ? (lengthOf(run) ?? []) : [])).sort((a, b) => a - b);
  const median = done[Math.floor((done.length - 1) / 2)];
  return (
    <div class="glance">
      <div class="strip" aria-hidden="true" style={{ '--bars': PER_PAGE }}>
        {runs.toReversed().map((run) => (
          <span
            key={keyOf(run)}
            class={runTone(run.Status)}
            title={`${moment(run.CreatedAt)}: ${run.Status}`}
            style={{ height: `${Math.max(LEAST_HEIGHT, (100 * (lengthOf(run) ?? 0)) / longest)}%` }}
          />
        ))}
      </div>
      <p>
        <strong>{[...counts].map(([status, count]) => `${number(count)} ${status}`).join(' · ')}</strong>
        {median !== undefined && <span class="muted">Median time to complete: {duration(median)}</span>}
      </p>
    </div>
  );
}

function Row({ run }: { run: Run }) {
  const [address, length] = [addressOf(run), lengthOf(run)];
  const facts = [
    length !== undefined && duration(length),
    run.PeakMemoryBytes !== undefined && `peak ${bytes(run.PeakMemoryBytes)}`,
    run.NodeName && `on ${run.NodeName}`,
  ];
  return (
    <li>
      <time dateTime={new Date(run.CreatedAt).toISOString()}>{moment(run.CreatedAt)}</time>
      <Status word={run.Status} tone={runTone(run.Status)} />
      <span class="name">
        {address ? <a href={address}>{nameOf(run)}</a> : <span class="muted">{nameOf(run)}</span>}
      </span>
      <span class="muted facts">{facts.filter(Boolean).join(' · ')}</span>
      <span class="tools">{run.StartedAt > 0 && run.AllocID && <a href={to.logs(run.AllocID)}>Logs</a>}</span>
      {run.Cause && <p class={runTone(run.Status) === 'bad' ? undefined : 'muted'}>{capitalised(run.Cause)}</p>}
    </li>
  );
}

/** A job's launches, or its finished allocations, newest first. They are listed long after they are collected. */
export function Runs({ job, title }: { job: Ref; title: 'Launches' | 'Runs' }) {
  /** The tokens of the pages that have been turned to. */
  const [turned, setTurned] = useState<string[]>([]);
  const call = { ...ONCE, query: { per_page: PER_PAGE, next_token: turned.at(-1) } };
  const live = useLive(turned.join(), (client) =>
    client.in(job.namespace).get(route`/drover/v1/job/${job.id}/runs`, z.array(Run), call),
  );
  const next = live.value?.nextToken;
  const tools = (turned.length > 0 || next) && (
    <>
      <button type="button" disabled={turned.length === 0} onClick={() => setTurned(turned.slice(0, -1))}>
        Newer
      </button>
      <button type="button" disabled={live.value && !next} onClick={() => next && setTurned([...turned, next])}>
        Older
      </button>
    </>
  );
  return (
    <Panel title={title} note="Each is kept for 30 days" tools={tools}>
      <Loaded live={live} what={`the ${title.toLowerCase()}`}>
        {({ value: runs }) =>
          runs.length > 0 ? (
            <>
              {runs.length > 1 && <Strip runs={runs} />}
              <ul class="runs">
                {runs.map((run) => (
                  <Row key={keyOf(run)} run={run} />
                ))}
              </ul>
            </>
          ) : (
            <Empty title={`No ${title.toLowerCase()}`}>
              Each is listed here with how it ended, its peak memory and its logs.
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}
