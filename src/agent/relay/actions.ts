import { constants } from 'node:os';
import { relative } from 'node:path';
import { type Action, type Chunk, MAX_CHUNK_BYTES, type NodeRequest, type Result } from '../../protocol/relay.ts';
import { isPoststop } from '../allocation/lifecycle.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import { limitPassed } from '../host/disk-pack.ts';
import { allocationRoot, logTarget } from '../host/layout.ts';
import { type Position, readLog } from '../host/log-files.ts';
import type { NodeAgent } from '../node.ts';
import type { Sessions } from '../session/sessions.ts';
import type { TaskRunner } from '../task/runner.ts';
import { Declined } from './declined.ts';
import { listFiles, readFileChunk, statFile } from './files.ts';
import { readJobLogs } from './job-logs.ts';
import { nodeStats, taskStats } from './stats.ts';

/** A file is polled this often, and only while someone follows it. */
const FOLLOW_POLL_MS = 100;
const MAX_WAIT_MS = 25_000;

export async function perform(
  agent: NodeAgent,
  { dataDir, sessions }: { dataDir: string; sessions: Sessions },
  { action, waitMs = 0 }: NodeRequest,
): Promise<Result<Action['kind']>> {
  const { total } = agent.node().fingerprint;
  if (action.kind === 'nodeStats') return nodeStats(dataDir, total);
  if (action.kind === 'usage')
    return action.subjects.map((subject) => agent.usage.sampler.series(subject, action.window, action.endAt));
  if (action.kind === 'jobLogs') return readJobLogs(agent, action, Math.min(waitMs, MAX_WAIT_MS));
  const allocation = agent.find(action.allocId);
  if (!allocation)
    throw new Declined('notFound', `allocation ${action.allocId} is not on this node, or has been collected`);
  const root = allocationRoot(dataDir, allocation.id);
  switch (action.kind) {
    case 'logs': {
      const task = taskNamed(allocation, action.task);
      if (task.task.LogConfig.Disabled) throw new Declined('invalid', `task "${action.task}" has its logs disabled`);
      return follow(
        allocation,
        action,
        waitMs,
        () => task.isDead,
        (from) => logChunk(task, action.stream, from),
      );
    }
    case 'read':
      return follow(
        allocation,
        action,
        waitMs,
        () => allocation.ended,
        (from) => readFileChunk(root, action.path, from),
      );
    case 'list':
      return listFiles(root, action.path);
    case 'stat':
      return statFile(root, action.path);
    case 'allocStats':
      return taskStats(allocation.tasks, total);
    case 'diskFault':
      return limitPassed(
        root,
        allocation.record.tasks.map(({ name }) => name),
      );
    case 'job':
      return JSON.parse(JSON.stringify(allocation.record.job ?? null));
    case 'exec':
      return sessions.begin(taskNamed(allocation, action.task), action);
    case 'signal':
      return signal(allocation, action);
    case 'restart':
      return restart(allocation, action, waitMs);
  }
}

function taskNamed(allocation: AllocationRunner, name: string): TaskRunner {
  const task = allocation.tasks.find(({ record }) => record.name === name);
  if (!task) throw new Declined('notFound', `the allocation has no task "${name}"`);
  return task;
}

async function logChunk({ setup }: TaskRunner, stream: 'stdout' | 'stderr', from: Position): Promise<Chunk> {
  const logs = logTarget(setup.directories);
  const { data, offset, size, file } = await readLog(logs, stream, from, MAX_CHUNK_BYTES);
  return {
    data: data.toString('base64'),
    offset,
    size,
    file: `${relative(setup.directories.root, logs.linkPrefix)}.${stream}.${file}`,
  };
}

async function follow(
  { waits, deps }: AllocationRunner,
  from: Position,
  waitMs: number,
  isOver: () => boolean,
  read: (from: Position) => Promise<Chunk>,
): Promise<Chunk> {
  const deadline = deps.clock.now() + Math.min(waitMs, MAX_WAIT_MS);
  for (let position = from; ; ) {
    const isLast = isOver() || deps.clock.now() >= deadline;
    const chunk = await read(position);
    if (chunk.data || isLast) return chunk;
    position = { origin: 'start', offset: chunk.offset };
    await waits.sleep(FOLLOW_POLL_MS);
  }
}

function runningTasks(allocation: AllocationRunner, name: string | undefined): TaskRunner[] {
  const running = (name ? [taskNamed(allocation, name)] : allocation.tasks).filter(({ run }) => run);
  if (running.length === 0)
    throw new Declined('invalid', name ? `task "${name}" is not running` : 'no task is running');
  return running;
}

async function signal(allocation: AllocationRunner, action: Action & { kind: 'signal' }): Promise<null> {
  const name = (action.signal || 'SIGKILL').toUpperCase().replace(/^(SIG)?/, 'SIG');
  if (!Object.hasOwn(constants.signals, name)) throw new Declined('invalid', `"${action.signal}" is not a signal`);
  for (const task of runningTasks(allocation, action.task)) await task.sendSignal(name, 'requested by a user');
  return null;
}

async function restart(allocation: AllocationRunner, { task, allTasks }: Action & { kind: 'restart' }, waitMs: number) {
  if (allocation.record.ending) throw new Declined('invalid', 'the allocation is stopping or has stopped');
  const running = runningTasks(allocation, task);
  const tasks = allTasks ? allocation.tasks.filter((each) => !isPoststop(each)) : running;
  const reason = `User requested ${allTasks ? 'all tasks' : task ? 'task' : 'running tasks'} to restart`;
  allocation.shutdown.restart(tasks, { reason, cost: 'free', rerunsFinished: allTasks });
  const isBack = () => !allocation.consumers.isBusy && tasks.every(({ record }) => !record.restarting);
  if (allocation.record.listed) await allocation.waits.until(isBack, Math.min(waitMs, MAX_WAIT_MS));
  return null;
}
