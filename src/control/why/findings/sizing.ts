import { type Allocation, clientStatus, isLive } from '../../../model/allocation.ts';
import type { Task } from '../../../model/job.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import type { TaskFigures } from '../../../protocol/usage.ts';
import { counted } from '../../../wording/text.ts';
import { hostOf } from '../../nodes/beats.ts';
import { mhzOf, readUsage } from '../../usage/readings.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';

/** A task that asks for far more or far less than it uses. The bounds are wide, so that the advice is rare and sure. */

const MIB = 1024 * 1024;
const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];
/** Less than this may be all start-up. */
const LEAST_WATCHED_MS = 10 * MINUTE_MS;
/** Most loads rise and fall by the day, so no smaller size is named before a whole one has been seen. */
const WHOLE_DAY_MS = 23 * HOUR_MS;
/** Bounds the reads for one group, at half a unit each. */
const MAX_SAMPLED = 20;
/** Too much is so many times the peak, and enough to be worth a deploy. Nomad's defaults are never too much. */
const TOO_MUCH = { times: 4, mhz: 400, mib: 400 };
/** Too little CPU is a mean of so many times what was asked for, and by this much. */
const TOO_LITTLE_CPU = { times: 2, mhz: 100 };
/** Memory that cannot be dropped is too near its limit at this share of it. */
const NEAR_LIMIT = 0.9;
/** With `memory_max`, a task may pass its `memory`, but should not live at so many times it. */
const OVER_RESERVED = 2;
/** The size that is named is this many times what was seen. */
const MARGIN = { more: 1.5, less: 2 };

/** One allocation's task, in MHz and MiB. */
interface Seen extends Record<'watchedMs' | 'cpu' | 'meanCpu' | 'peakCpu' | 'resident' | 'peakMemory', number> {
  allocation: Allocation;
}

function seenOf(allocation: Allocation, figures: TaskFigures, total: { cpu: number; cores: number }): Seen {
  const {
    watchedMs = 0,
    cpuUser,
    cpuSystem,
    meanCpu = 0,
    peakCpu = 0,
    memory,
    rss = memory,
    peakMemory = memory,
  } = figures;
  const mhz = (percent: number) => Math.round(mhzOf(percent, total));
  const cpu = { cpu: mhz(cpuUser + cpuSystem), meanCpu: mhz(meanCpu), peakCpu: mhz(peakCpu) };
  return { allocation, watchedMs, ...cpu, resident: Math.round(rss / MIB), peakMemory: Math.ceil(peakMemory / MIB) };
}

const most = (seen: readonly Seen[], figure: Exclude<keyof Seen, 'allocation'>) =>
  Math.max(...seen.map((each) => each[figure]));
const roundedUp = (amount: number, step: number) => Math.max(step, Math.ceil(amount / step) * step);
const period = (ms: number) =>
  ms < 2 * HOUR_MS ? counted(Math.floor(ms / MINUTE_MS), 'minute') : counted(Math.floor(ms / HOUR_MS), 'hour');

/** What is true of at least half of the allocations. One that is busy is the load's doing, and not the job file's. */
function tooLittle({ Resources: { CPU, Cores, MemoryMB, MemoryMaxMB } }: Task, seen: readonly Seen[]) {
  const inMost = (test: (each: Seen) => boolean) => 2 * seen.filter(test).length >= seen.length;
  const [faults, sizes]: [string[], string[]] = [[], []];
  const steadyCpu = ({ cpu, meanCpu }: Seen) => Math.min(cpu, meanCpu);
  if (
    Cores === 0 &&
    inMost((each) => steadyCpu(each) >= Math.max(TOO_LITTLE_CPU.times * CPU, CPU + TOO_LITTLE_CPU.mhz))
  ) {
    faults.push(`asks for ${CPU} MHz and averages up to ${most(seen, 'meanCpu')}, so a busy host will slow it down`);
    sizes.push(`cpu to ${roundedUp(most(seen, 'meanCpu'), 100)}`);
  }
  const limitOf = ({ allocation }: Seen) =>
    allocation.oversubscribed && MemoryMaxMB !== 0
      ? Math.min(OVER_RESERVED * MemoryMB, MemoryMaxMB > 0 ? NEAR_LIMIT * MemoryMaxMB : Infinity)
      : NEAR_LIMIT * MemoryMB;
  if (inMost((each) => each.resident >= limitOf(each))) {
    faults.push(`asks for ${MemoryMB} MiB and holds up to ${most(seen, 'resident')}, so it may be killed for memory`);
    const size = roundedUp(MARGIN.more * most(seen, 'resident'), 32);
    sizes.push(`memory${MemoryMaxMB > 0 && MemoryMaxMB < size ? ' and memory_max' : ''} to ${size}`);
  }
  return { faults, sizes };
}

/** What is true of every allocation. A restart may have been for a peak that no reading caught. */
function tooMuch({ Name, Resources: { CPU, Cores, MemoryMB } }: Task, seen: readonly Seen[]) {
  const [faults, sizes]: [string[], string[]] = [[], []];
  const [cpu, memory] = [most(seen, 'peakCpu'), most(seen, 'peakMemory')];
  if (Cores === 0 && CPU >= TOO_MUCH.times * cpu && CPU - cpu >= TOO_MUCH.mhz) {
    faults.push(`asks for ${CPU} MHz and used ${cpu} in its busiest ten minutes`);
    sizes.push(`cpu to ${roundedUp(MARGIN.less * cpu, 100)}`);
  }
  const hasRestarted = seen.some(({ allocation }) =>
    allocation.report?.tasks.some(({ name, restarts }) => name === Name && restarts > 0),
  );
  if (!hasRestarted && MemoryMB >= TOO_MUCH.times * memory && MemoryMB - memory >= TOO_MUCH.mib) {
    faults.push(`asks for ${MemoryMB} MiB and has used at most ${memory}`);
    sizes.push(`memory to ${roundedUp(MARGIN.less * memory, 64)}`);
  }
  return { faults, sizes };
}

function adviceOn(task: Task, seen: readonly Seen[], sampled: number, { view, running }: Evidence): Finding[] {
  const settled = seen.filter(({ watchedMs }) => watchedMs >= LEAST_WATCHED_MS);
  if (2 * settled.length < sampled) return [];
  const watchedMs = Math.min(...settled.map((each) => each.watchedMs));
  const among =
    settled.length < running ? `${settled.length} of its ${running} allocations` : counted(running, 'allocation');
  const told = (kind: string, faults: string[], fix: string): Finding[] =>
    faults.length === 0
      ? []
      : [
          {
            kind,
            summary: `Task "${task.Name}" ${faults.join('. It ')}.`,
            details: [`Measured in ${among}, over ${period(watchedMs)}.`],
            fix,
          },
        ];
  const resources = `In the resources of task "${task.Name}"`;

  const less = tooLittle(task, settled);
  const undersized = told('undersized', less.faults, `${resources}, raise ${less.sizes.join(', and ')}.`);
  // A batch task's peak may be yet to come.
  if (isBatchType(view.head.type)) return undersized;
  const more = tooMuch(task, seen);
  const lower =
    watchedMs >= WHOLE_DAY_MS
      ? `${resources}, lower ${more.sizes.join(', and ')}, unless it has busier days.`
      : `Before you lower the resources of task "${task.Name}", ask again when it has run for a day.`;
  return [...undersized, ...told('oversized', more.faults, lower)];
}

export const sizing: Finder = async (evidence) => {
  const { platform, view, group, current, nodes, now } = evidence;
  const running = current.filter((each) => isLive(each) && clientStatus(each) === 'running');
  const sample = running
    .filter(({ version }) => version === view.head.version)
    .flatMap((allocation) => {
      const node = nodes.get(allocation.nodeId);
      return node ? [{ allocation, node }] : [];
    })
    .slice(0, MAX_SAMPLED);
  const hasSettled = ({ report }: Allocation) =>
    report?.tasks.some(({ startedAt = now }) => now - startedAt >= LEAST_WATCHED_MS);
  if (!sample.some(({ allocation }) => hasSettled(allocation))) return [];

  const usage = await readUsage(platform, [...new Map(sample.map(({ node }) => [node.id, hostOf(node)])).values()]);
  const names = group.Tasks.map(({ Name }) => Name);
  return group.Tasks.flatMap((task) => {
    const seen = sample.flatMap(({ allocation, node }) => {
      const { value } = usage.ofTask(allocation, names, task.Name);
      return value ? [seenOf(allocation, value, node.fingerprint.total)] : [];
    });
    return adviceOn(task, seen, sample.length, evidence);
  });
};
