import type { Run, RunTask } from '../../wire/run.ts';
import { bytes, MIB, span, time } from '../output/format.ts';
import { fields, section, table } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';
import type { Session } from '../session.ts';

/** A task that has restarted is known to have started only for its last run, so the time is counted from the placement. */
const tookOf = ({ CreatedAt, EndedAt, AllocID }: Run) => (AllocID ? span((EndedAt || Date.now()) - CreatedAt) : '');
const peakOf = ({ PeakMemoryBytes }: Pick<Run, 'PeakMemoryBytes'>) =>
  PeakMemoryBytes === undefined ? '' : bytes(PeakMemoryBytes);

export function runTable(session: Session, runs: Run[], ofOneJob: boolean): Block {
  const areLaunches = runs.some(({ Kind }) => Kind === 'launch');
  const areOfSeveralGroups = new Set(runs.map(({ TaskGroup }) => TaskGroup).filter(Boolean)).size > 1;
  return table(
    runs,
    [
      session.namespace === '*' && !ofOneJob && ['Namespace', (run) => run.Namespace],
      ofOneJob ? areLaunches && ['Launch', (run) => run.JobID] : ['Job', (run) => run.JobID],
      ['Allocation', (run) => session.id(run.AllocID)],
      ofOneJob && !areLaunches && areOfSeveralGroups && ['Group', (run) => run.TaskGroup],
      ofOneJob && !areLaunches && ['Version', (run) => run.JobVersion ?? ''],
      ['Status', (run) => status(run.Status)],
      ofOneJob ? ['Began', (run) => time(run.CreatedAt)] : ['Ended', (run) => time(run.EndedAt)],
      ['Took', tookOf],
      ['Node', (run) => run.NodeName],
      ['Exit', (run) => run.ExitCode ?? ''],
      ['Peak', peakOf],
      ['Cause', (run) => run.Cause],
    ],
    'No runs',
  );
}

const taskFields = (task: RunTask): Block =>
  fields([
    ['End', task.Cause],
    ['First Failure', task.FirstCause],
    ['Total Restarts', task.Restarts],
    ['Peak Memory', peakOf(task) && peakOf(task) + (task.MemoryMB ? ` of ${bytes(task.MemoryMB * MIB)}` : '')],
  ]);

/** What is left of an allocation that has been collected. */
export function runView(session: Session, run: Run, short = false): Block[] {
  const overview = fields([
    ['ID', run.AllocID],
    ['Node ID', session.id(run.NodeID)],
    ['Node Name', run.NodeName],
    ['Job ID', run.JobID],
    ['Job Version', run.JobVersion],
    ['Task Group', run.TaskGroup],
    ['Status', status(run.Status)],
    ['Cause', run.Cause],
    ['Created', time(run.CreatedAt)],
    ['Ended', time(run.EndedAt)],
  ]);
  if (short) return [overview];
  const logs = run.LogsDeleted ? 'have been deleted.' : `are kept: drover alloc logs ${session.id(run.AllocID)}`;
  const note = `The allocation has been collected. Its logs ${logs}`;
  return [overview, ...run.Tasks.map((task) => section(`Task "${task.Name}"`, taskFields(task))), [note]];
}
