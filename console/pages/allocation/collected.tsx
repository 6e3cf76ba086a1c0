import { shortId } from '../../../src/model/short-id.ts';
import type { Run } from '../../../src/wire/run.ts';
import { capitalised } from '../../../src/wording/text.ts';
import { bytes, duration, mib, moment, quantity } from '../../format.ts';
import { Heading, Panel } from '../../parts/layout.tsx';
import { Notice } from '../../parts/states.tsx';
import { Status, toneOf } from '../../parts/status.tsx';
import { to } from '../../places.ts';
import { Logs } from './logs.tsx';

const Task = ({ task }: { task: Run['Tasks'][number] }) => {
  const { Name, Failed, Restarts, Cause, FirstCause, PeakMemoryBytes: peak, MemoryMB } = task;
  const memory = peak === undefined ? '' : `peak ${bytes(peak)}${MemoryMB ? ` of ${mib(MemoryMB)} asked` : ''} · `;
  return (
    <li>
      <div class="line">
        <span>
          <strong>{Name}</strong> <span class="muted">{memory + quantity(Restarts, 'restart')}</span>
        </span>
        {Failed && <Status word="failed" />}
      </div>
      {Cause && <p>{`It ${Cause}.${FirstCause && ` At first it ${FirstCause}.`}`}</p>}
    </li>
  );
};

/** What is kept of an allocation once its own record has gone. */
export const Collected = ({ run }: { run: Run }) => (
  <>
    <Heading
      kind="Allocation"
      name={shortId(run.AllocID)}
      status={run.Status}
      facts={[
        ['Job', <a href={to.job({ id: run.JobID, namespace: run.Namespace })}>{run.JobID}</a>],
        ['Namespace', run.Namespace],
        ['Group', run.TaskGroup],
        ['Version', run.JobVersion],
        ['Node', <a href={to.node(run.NodeID)}>{run.NodeName}</a>],
        ['Ended', moment(run.EndedAt)],
        ['Ran for', run.StartedAt ? duration(Math.max(0, run.EndedAt - run.StartedAt)) : undefined],
      ]}
    />
    <Notice tone={toneOf(run.Status)}>
      {run.Cause && `${capitalised(run.Cause)}. `}The allocation has been collected, and this is the record that is kept
      of it.
    </Notice>
    {run.Tasks.length > 0 && (
      <>
        <Panel title="Tasks">
          <ul class="checks">
            {run.Tasks.map((task) => (
              <Task key={task.Name} task={task} />
            ))}
          </ul>
        </Panel>
        <Logs id={run.AllocID} ended tasks={run.Tasks.map(({ Name, Failed }) => ({ name: Name, troubled: Failed }))} />
      </>
    )}
  </>
);
