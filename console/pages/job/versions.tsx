import { route } from '../../../src/client/route.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import { type Job, JobVersions } from '../../../src/wire/job.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Action } from '../../parts/action.tsx';
import { Panel, When } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { Diff } from './diff.tsx';

/** A new version is noticed sooner, through the job. This only catches one that has become stable. */
const INTERVAL_MS = 15_000;

const Revert = ({ job, version }: { job: Job; version: number }) => (
  <Action
    label="Revert"
    question={`Revert "${job.ID}" from version ${job.Version} to ${version}?`}
    run={async (client) => {
      const body = { JobVersion: version, EnforcePriorVersion: job.Version };
      await client.in(job.Namespace).write('PUT', route`/v1/job/${job.ID}/revert`, Scheduled, { body });
      return `Reverted to version ${version}`;
    }}
  >
    It is submitted again as a new version, and replaces what runs now.
  </Action>
);

export function Versions({ job }: { job: Job }) {
  const call = { ...ONCE, query: { diffs: true } };
  const live = useLive(
    `${job.Version}`,
    (client) => client.in(job.Namespace).read(route`/v1/job/${job.ID}/versions`, JobVersions, call),
    INTERVAL_MS,
  );
  return (
    <Loaded live={live} what="the versions">
      {({ Versions: all, Diffs }) =>
        all.map(({ Version, Stable, SubmitTime }, at) => {
          const diff = Diffs[at];
          const note = (
            <>
              <When time={SubmitTime} /> {Version === job.Version && <Status word="current" />}{' '}
              {Stable && <Status word="stable" />}
            </>
          );
          return (
            <Panel
              key={Version}
              title={`Version ${Version}`}
              note={note}
              tools={Version !== job.Version && <Revert job={job} version={Version} />}
            >
              {diff ? (
                <Diff diff={diff} />
              ) : (
                <p class="muted padded">{Version === 0 ? 'The first version.' : 'The oldest version that is kept.'}</p>
              )}
            </Panel>
          );
        })
      }
    </Loaded>
  );
}
