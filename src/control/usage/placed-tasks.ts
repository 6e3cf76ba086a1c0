import type { TaskFigures } from '../../protocol/usage.ts';
import type { Census, CountedNode } from './census.ts';
import type { CountedAllocation, CountedJob, CountedTask } from './counted-jobs.ts';
import type { Measured, Usage } from './readings.ts';

export interface PlacedTask {
  job: CountedJob;
  allocation: CountedAllocation;
  node: CountedNode;
  task: CountedTask;
  isRunning: boolean;
  used: Measured<TaskFigures>;
}

/** The tasks of some of a census's jobs, each with its node and with what that node says it uses. */
export function* placedTasks(census: Census, jobs: readonly CountedJob[], usage: Usage): Generator<PlacedTask> {
  const nodes = new Map(census.nodes.map((node) => [node.nodeId, node]));
  for (const job of jobs) {
    for (const allocation of job.allocations) {
      const node = nodes.get(allocation.nodeId);
      if (!node) continue;
      const names = allocation.tasks.map(({ name }) => name);
      for (const task of allocation.tasks) {
        const isRunning = task.state === 'running' && allocation.state !== 'terminal';
        const used = isRunning ? usage.ofTask(allocation, names, task.name) : ({ state: 'missing' } as const);
        yield { job, allocation, node, task, isRunning, used };
      }
    }
  }
}
