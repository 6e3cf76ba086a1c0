import { route } from '../../../src/client/route.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import type { Explanation, Job } from '../../../src/wire/job.ts';
import { number, quantity } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Bar, Panel } from '../../parts/layout.tsx';
import { explainConflict } from './conflict.ts';

function consequence(typed: string, present: number): string {
  const change = Number(typed) - present;
  if (typed === '' || change === 0) return `It is ${number(present)} now.`;
  return `${quantity(Math.abs(change), 'allocation')} will be ${change < 0 ? 'stopped' : 'added'}.`;
}

const Scale = ({ job, group: { Name, Count: present } }: { job: Job; group: Job['TaskGroups'][number] }) => (
  <Action
    needs="scale"
    label="Scale"
    question={`Scale group "${Name}"?`}
    basis={present}
    fields={{ typed: `${present}` }}
    run={async (client, { typed }) => {
      const Count = Number(typed);
      const body = {
        Target: { Group: Name },
        Count,
        Message: 'Scaled in the console',
        JobModifyIndex: job.JobModifyIndex,
      };
      await client
        .in(job.Namespace)
        .write('PUT', route`/v1/job/${job.ID}/scale`, Scheduled, { body })
        .catch(explainConflict);
      return `Scaled ${Name} to ${number(Count)}`;
    }}
  >
    {({ typed }, change) => (
      <>
        <label>
          Count
          <input
            type="number"
            min={0}
            step={1}
            required
            value={typed}
            onInput={(event) => change({ typed: event.currentTarget.value })}
          />
        </label>
        {isParent(job) ? 'It applies to later launches.' : consequence(typed, present)}
      </>
    )}
  </Action>
);

/** A periodic or parameterized job runs nothing itself. A job that it dispatched keeps its `parameterized` block. */
export const isParent = (job: Job): boolean => Boolean(job.Periodic || (job.ParameterizedJob && !job.Dispatched));

export function Groups({ job, explanation }: { job: Job; explanation: Explanation | undefined }) {
  const counts = new Map(explanation?.Groups.map((group) => [group.Name, group]));
  const paused = explanation?.Groups.some(({ Findings }) => Findings.some(({ Kind }) => Kind === 'paused'));
  const scalable = !job.Stop && !paused && ['service', 'batch'].includes(job.Type);
  return (
    <Panel title="Groups">
      <ul class="rows">
        {job.TaskGroups.map((group) => {
          const { Running = 0, Desired = 0 } = counts.get(group.Name) ?? {};
          return (
            <li key={group.Name}>
              <div>
                <strong>{group.Name}</strong>
                <div class="muted">
                  {group.Tasks.length > 1 ? 'tasks' : 'task'} {group.Tasks.map(({ Name }) => Name).join(', ')}
                </div>
              </div>
              {isParent(job) ? (
                <div>{number(group.Count)} in each launch</div>
              ) : (
                <div>
                  {explanation && `${number(Running)} of ${number(Desired)} running`}
                  <Bar of={Desired} parts={[['good', Running]]} />
                </div>
              )}
              {scalable && <Scale job={job} group={group} />}
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}
