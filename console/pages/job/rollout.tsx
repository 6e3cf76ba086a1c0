import { route } from '../../../src/client/route.ts';
import { Deployment, DeploymentUpdate, isActive } from '../../../src/wire/deployment.ts';
import { maybe } from '../../../src/wire/fields.ts';
import type { Job } from '../../../src/wire/job.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { number, relative } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Bar, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';

function Verdicts({ deployment: { ID, JobVersion, TaskGroups } }: { deployment: Deployment }) {
  const groups = [...TaskGroups.values()];
  const gated = groups.filter(({ DesiredCanaries, Promoted }) => DesiredCanaries > 0 && !Promoted);
  return (
    <>
      {gated.length > 0 && (
        <Action
          needs="promote"
          basis={ID}
          label="Promote"
          look="primary"
          disabled={gated.some(({ HealthyAllocs, DesiredCanaries }) => HealthyAllocs < DesiredCanaries)}
          question={`Promote version ${JobVersion}?`}
          run={async (client) => {
            await client.write('PUT', route`/v1/deployment/promote/${ID}`, DeploymentUpdate, { body: { All: true } });
            return `Promoted version ${JobVersion}`;
          }}
        >
          The remaining allocations are replaced by this version.
        </Action>
      )}
      <Action
        needs="fail"
        basis={ID}
        label="Fail"
        look="danger"
        question={`Fail the rollout of version ${JobVersion}?`}
        run={async (client) => {
          const { RevertedJobVersion: back } = await client.write(
            'PUT',
            route`/v1/deployment/fail/${ID}`,
            DeploymentUpdate,
          );
          return back === undefined ? 'The rollout has failed' : `Rolling back to version ${back}`;
        }}
      >
        The rollout ends, and its canaries are stopped.{' '}
        {groups.some(({ AutoRevert }) => AutoRevert)
          ? 'The job goes back to its last stable version.'
          : 'What has been replaced stays replaced.'}
      </Action>
    </>
  );
}

const Progress = ({ deployment }: { deployment: Deployment }) => (
  <ul class="rows">
    {[...deployment.TaskGroups].map(([name, group]) => {
      const { DesiredTotal, DesiredCanaries, PlacedAllocs, HealthyAllocs, UnhealthyAllocs, RequireProgressBy } = group;
      const notes = [
        DesiredCanaries > 0 &&
          `${DesiredCanaries} ${DesiredCanaries > 1 ? 'canaries' : 'canary'}${group.Promoted ? ', promoted' : ''}`,
        isActive(deployment) && RequireProgressBy > 0 && `deadline ${relative(RequireProgressBy)}`,
      ];
      const unproven = Math.max(0, PlacedAllocs - HealthyAllocs - UnhealthyAllocs);
      return (
        <li key={name}>
          <div>
            <strong>{name}</strong>
            <div class="muted">{notes.filter(Boolean).join(' · ') || `${number(PlacedAllocs)} placed`}</div>
          </div>
          <div>
            {number(HealthyAllocs)} of {number(DesiredTotal)} healthy
            {UnhealthyAllocs > 0 && `, ${number(UnhealthyAllocs)} unhealthy`}
            <Bar
              of={DesiredTotal}
              parts={[
                ['good', HealthyAllocs],
                ['busy faint', unproven],
                ['bad', UnhealthyAllocs],
              ]}
            />
          </div>
        </li>
      );
    })}
    {deployment.Status === 'failed' && <li class="muted">{deployment.StatusDescription}</li>}
  </ul>
);

export function Rollout({ job }: { job: Job }) {
  const live = useLive('rollout', async (client) => ({
    latest: await client.in(job.Namespace).read(route`/v1/job/${job.ID}/deployment`, maybe(Deployment), ONCE),
  }));
  const latest = live.value?.latest;
  return (
    <Panel
      title="Rollout"
      note={
        latest && (
          <>
            version {latest.JobVersion} <Status word={latest.Status === 'running' ? 'rolling out' : latest.Status} />
          </>
        )
      }
      tools={latest && isActive(latest) && <Verdicts deployment={latest} />}
    >
      <Loaded live={live} what="the rollout">
        {() => (latest ? <Progress deployment={latest} /> : <Empty title="This job has had no rollout" />)}
      </Loaded>
    </Panel>
  );
}
