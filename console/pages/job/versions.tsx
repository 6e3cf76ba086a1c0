import { useEffect } from 'preact/hooks';
import { route } from '../../../src/client/route.ts';
import { Deployment } from '../../../src/wire/deployment.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import { type Job, JobVersions } from '../../../src/wire/job.ts';
import { wordActor } from '../../../src/wording/actors.ts';
import { wordOrigin } from '../../../src/wording/versions.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Action } from '../../parts/action.tsx';
import { Panel, When } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { explainConflict } from './conflict.ts';
import { Diff } from './diff.tsx';

/** A new version is noticed sooner, through the job. This only catches one whose rollout has ended. */
const INTERVAL_MS = 15_000;

const Revert = ({ job, version }: { job: Job; version: number }) => (
  <Action
    needs="revert"
    label="Revert"
    question={`Revert "${job.ID}" from version ${job.Version} to ${version}?`}
    run={async (client) => {
      const body = { JobVersion: version, EnforcePriorVersion: job.Version };
      await client
        .in(job.Namespace)
        .write('PUT', route`/v1/job/${job.ID}/revert`, Scheduled, { body })
        .catch(explainConflict);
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
    (client) =>
      Promise.all([
        client.in(job.Namespace).read(route`/v1/job/${job.ID}/versions`, JobVersions, call),
        client.in(job.Namespace).list(route`/v1/job/${job.ID}/deployments`, Deployment, ONCE),
      ]),
    INTERVAL_MS,
  );
  // The timeline links to one version.
  useEffect(() => {
    const asked = Number(new URLSearchParams(location.search).get('version') ?? Number.NaN);
    const at = live.value?.[0].Versions.findIndex(({ Version }) => Version === asked) ?? -1;
    document.querySelectorAll<HTMLElement>('main > .panel')[at]?.focus();
  }, [live.value !== undefined]);
  return (
    <Loaded live={live} what="the versions">
      {([{ Versions: all, Diffs }, deployments]) =>
        all.map(({ Version, Stable, SubmitTime, Drover, VersionTag }, at) => {
          const diff = Diffs[at];
          const rollout = deployments.value.find(({ JobVersion }) => JobVersion === Version);
          const note = (
            <>
              {VersionTag?.Description && <span>{VersionTag.Description}</span>}
              {Drover?.Origin && <span>{wordOrigin(Drover.Origin, Drover.From)}</span>}
              {Drover?.Author && <span>by {wordActor(Drover.Author)}</span>}
              <When time={SubmitTime} /> {Version === job.Version && <Status word="current" />}{' '}
              {Stable && <Status word="stable" />} {rollout?.Status === 'failed' && <Status word="failed" />}
            </>
          );
          return (
            <Panel
              key={Version}
              title={`Version ${Version}${VersionTag ? `: ${VersionTag.Name}` : ''}`}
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
