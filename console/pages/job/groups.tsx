import { useState } from 'preact/hooks';
import { route } from '../../../src/client/route.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import type { Explanation, Job } from '../../../src/wire/job.ts';
import { number, quantity } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Bar, Panel } from '../../parts/layout.tsx';

function Scale({ job, group: { Name, Count: present } }: { job: Job; group: Job['TaskGroups'][number] }) {
  const [typed, setTyped] = useState(`${present}`);
  const Count = Number(typed);
  const change = quantity(Math.abs(Count - present), 'allocation');
  return (
    <Action
      label="Scale"
      question={`Scale group "${Name}"?`}
      run={async (client) => {
        const body = { Target: { Group: Name }, Count, Message: 'Scaled in the console' };
        await client.in(job.Namespace).write('PUT', route`/v1/job/${job.ID}/scale`, Scheduled, { body });
        return `Scaled ${Name} to ${number(Count)}`;
      }}
    >
      <label>
        Count
        <input
          type="number"
          min={0}
          step={1}
          required
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      {typed === '' || Count === present
        ? `It is ${number(present)} now.`
        : `${change} will be ${Count < present ? 'stopped' : 'added'}.`}
    </Action>
  );
}

export function Groups({ job, explanation }: { job: Job; explanation: Explanation | undefined }) {
  const counts = new Map(explanation?.Groups.map((group) => [group.Name, group]));
  const scalable = !job.Stop && ['service', 'batch'].includes(job.Type);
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
              <div>
                {explanation && `${number(Running)} of ${number(Desired)} running`}
                <Bar of={Desired} parts={[['good', Running]]} />
              </div>
              {scalable && <Scale key={group.Count} job={job} group={group} />}
            </li>
          );
        })}
      </ul>
    </Panel>
  );
}
