import {
  allocationKey,
  type SeriesSteps,
  type SeriesSubject,
  type TaskFigures,
  taskKey,
  type UsageReport,
  type UsageWindow,
  WINDOWS,
} from '../../protocol/usage.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import type { AgentDeps, HostReading } from '../deps.ts';
import type { Run, RunStats } from '../drivers/driver.ts';
import type { NodeFacts } from '../task/environment.ts';
import type { TaskRunner } from '../task/runner.ts';
import type { Waits } from '../waits.ts';
import { type Step, Track } from './track.ts';

const MIB = 1024 * 1024;
/** A driver that has not answered by then leaves its task out of this report, and holds up no other. */
const MAX_READING_MS = 3000;
/** Over less time than this, the kernel's ticks are too coarse to give a rate. */
const MIN_SPAN_MS = 500;
/** A rate over more time than this is not of the present: the agent was paused, or its clock was set. */
const MAX_SPAN_MS = 60_000;

/** The node, as its sampler sees it. */
export interface Sampled {
  readonly allocations: ReadonlyMap<string, AllocationRunner>;
  node(): NodeFacts;
}

interface Reading<T> {
  at: number;
  value: T;
}

const isSpan = (ms: number): boolean => ms >= MIN_SPAN_MS && ms <= MAX_SPAN_MS;

/** A run had used nothing when it started, so its first reading can give a rate too. */
function startOf({ record }: TaskRunner): Reading<Pick<RunStats, 'cpuSeconds' | 'systemSeconds'>> | undefined {
  const started = record.events.findLast(({ type }) => type === 'Started');
  return started && { at: started.at, value: { cpuSeconds: 0 } };
}

export function coreShares(before: HostReading['cores'], after: HostReading['cores']): UsageReport['cores'] {
  return after.map((times, core) => {
    const spent = (kind: keyof typeof times) => Math.max(0, times[kind] - (before[core]?.[kind] ?? 0));
    const all = spent('user') + spent('system') + spent('idle') || 1;
    return { user: (100 * spent('user')) / all, system: (100 * spent('system')) / all };
  });
}

/** Measures the host and its tasks, and remembers a day of it. It is the only reader of `Run.stats` that runs unasked. */
export class Sampler {
  private readonly tracks = new WeakMap<TaskRunner, Track>();
  private readonly readings = new WeakMap<Run, Reading<RunStats>>();
  /** Runs whose drivers have yet to answer, and are not asked again meanwhile. */
  private readonly asked = new WeakSet<Run>();
  private readonly hostTrack = new Track();
  private hostReading: Reading<HostReading> | undefined;

  constructor(
    private readonly deps: Pick<AgentDeps, 'clock' | 'host'>,
    private readonly node: Sampled,
    private readonly waits: Waits,
  ) {}

  /** `at` is the control plane's time. Undefined until the host has been read twice. */
  async sample(at: number, everyMs: number): Promise<UsageReport | undefined> {
    const tasks: UsageReport['tasks'] = [];
    const measuring = [...this.node.allocations.values()].flatMap((allocation) => {
      const names = allocation.tasks.map(({ record }) => record.name);
      return allocation.tasks.map(async (task) => {
        const figures = task.run && (await this.measure(task, task.run, at));
        if (figures)
          tasks.push({ allocation: allocationKey(allocation.id), task: taskKey(names, task.record.name), figures });
      });
    });
    let ofHost: Omit<UsageReport, 'tasks'> | undefined;
    const measuringHost = this.measureHost(at, everyMs).then((measured) => {
      ofHost = measured;
    });
    await this.waits.within(MAX_READING_MS, Promise.allSettled([measuringHost, ...measuring]));
    return ofHost && { ...ofHost, tasks: [...tasks] };
  }

  /** A line of a chart, for the window that ends at `endAt`. */
  series({ allocIds, task }: SeriesSubject, window: UsageWindow, endAt: number): SeriesSteps {
    const { cpu, cores } = this.node.node().fingerprint.total;
    const tracksOf = (allocId: string) =>
      (this.node.allocations.get(allocId)?.tasks ?? [])
        .filter(({ record }) => task === undefined || record.name === task)
        .flatMap((each) => this.tracks.get(each) ?? []);
    const allocations = (allocIds.length === 0 ? [[this.hostTrack]] : allocIds.map(tracksOf)).map((tracks) =>
      tracks.map((track) => track.steps(window, endAt)),
    );
    return Array.from({ length: WINDOWS[window].steps }, (_, position) => {
      const measured = allocations.flatMap((tasks) => sumOf(tasks.flatMap((steps) => steps[position] ?? [])) ?? []);
      const all = sumOf(measured);
      if (!all) return null;
      const mostMib = Math.max(...measured.map(({ memory }) => memory)) / MIB;
      return [measured.length, Math.round((all.cpu / 100) * (cpu / Math.max(1, cores))), Math.round(10 * mostMib) / 10];
    });
  }

  private async measure(task: TaskRunner, run: Run, at: number): Promise<TaskFigures | undefined> {
    if (this.asked.has(run)) return undefined;
    this.asked.add(run);
    const stats = await run.stats().finally(() => this.asked.delete(run));
    task.noteMemory(stats.memoryBytes);
    // A run that has just ended reads as using nothing.
    if (task.run !== run || run.hasExited?.()) return undefined;
    const [before, now] = [this.readings.get(run) ?? startOf(task), this.deps.clock.now()];
    this.readings.set(run, { at: now, value: stats });
    if (!before || !isSpan(now - before.at)) return undefined;

    const percent = (seconds: number) => (Math.max(0, seconds) * 100_000) / (now - before.at);
    const cpu = percent(stats.cpuSeconds - before.value.cpuSeconds);
    const cpuSystem = Math.min(cpu, percent((stats.systemSeconds ?? 0) - (before.value.systemSeconds ?? 0)));
    const track = this.tracks.get(task) ?? new Track();
    this.tracks.set(task, track);
    track.add(at, now - before.at, { cpu, memory: stats.memoryBytes });
    return {
      ...track.summary(at),
      cpuUser: cpu - cpuSystem,
      cpuSystem,
      memory: stats.memoryBytes,
      rss: stats.rssBytes,
      cache: stats.cacheBytes,
      swap: stats.swapBytes,
      throttledPeriods: stats.throttled?.periods,
      throttledMs: stats.throttled?.ms,
    };
  }

  private async measureHost(at: number, everyMs: number): Promise<Omit<UsageReport, 'tasks'> | undefined> {
    const value = await this.deps.host.measure();
    const [before, now] = [this.hostReading, this.deps.clock.now()];
    this.hostReading = { at: now, value };
    if (!before || !isSpan(now - before.at)) return undefined;
    const { cores: times, ...host } = value;
    const cores = coreShares(before.value.cores, times);
    const cpu = cores.reduce((sum, { user, system }) => sum + user + system, 0);
    this.hostTrack.add(at, now - before.at, { cpu, memory: host.memoryTotal - host.memoryAvailable });
    return { host: { ...host, at, everyMs }, cores };
  }
}

function sumOf(steps: readonly Step[]): Step | undefined {
  if (steps.length === 0) return undefined;
  return steps.reduce((sum, step) => ({ cpu: sum.cpu + step.cpu, memory: sum.memory + step.memory }));
}
