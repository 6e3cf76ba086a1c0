import { z } from 'zod';

/**
 * What a host says that it and its tasks use. The report is packed tightly, since it rides in the row of the host's beat,
 * where the first KB costs nothing more. It is a list of records, and a record is a count and that many whole numbers, so
 * a later agent can add figures that this release passes over.
 */

/** With a beat's other attributes, this many bytes keep its row under one write unit. */
export const MAX_RIDING_BYTES = 880;
/** Bounds a report in a row of its own, and so what reading it costs: one read unit, eventually consistent. */
export const MAX_USAGE_BYTES = 8000;
/** The largest instances have 896 processors. A host with more than this tells of the first ones. */
const MAX_CORES = 256;

const FORMAT = 1;
/** Six bytes of seven bits hold the time in seconds, and any amount of memory in its unit. */
const MAX_NUMBER_BYTES = 6;
const MAX_NUMBER = 2 ** (7 * MAX_NUMBER_BYTES) - 2;
const [KIB_64, MIB] = [2 ** 16, 2 ** 20];

/** Each figure of a host, in its order, with the unit that it is rounded to. */
const HOST_UNITS = {
  /** By the control plane's clock. */
  at: 1000,
  /** How often the host means to report. */
  everyMs: 1000,
  uptimeSeconds: 1,
  memoryTotal: MIB,
  memoryAvailable: MIB,
  memoryFree: MIB,
  diskSize: MIB,
  diskUsed: MIB,
  diskAvailable: MIB,
  inodesPercent: 0.1,
} as const;

/** The same of a task. CPU is in percent of one core, and memory in bytes. The rarest come last, where absence is free. */
const TASK_UNITS = {
  cpuUser: 0.1,
  cpuSystem: 0.1,
  /** Without the file cache that the kernel would drop first. */
  memory: KIB_64,
  /** How long the task has been measured, up to a day. The next three are of that time. */
  watchedMs: 60_000,
  peakMemory: KIB_64,
  /** The mean of the busiest ten minutes. */
  peakCpu: 0.1,
  meanCpu: 0.1,
  rss: KIB_64,
  cache: KIB_64,
  swap: KIB_64,
  throttledPeriods: 1,
  throttledMs: 1,
} as const;

type Figures<Units, Needed extends keyof Units> = Record<Needed, number> & { [Name in keyof Units]?: number };
const TASK_NEEDS = ['cpuUser', 'cpuSystem', 'memory'] as const;

export type HostFigures = Record<keyof typeof HOST_UNITS, number>;
export type TaskFigures = Figures<typeof TASK_UNITS, (typeof TASK_NEEDS)[number]>;

export interface UsageReport {
  host: HostFigures;
  /** The percent of each core's time. The rest was idle. */
  cores: { user: number; system: number }[];
  tasks: { allocation: string; task: number; figures: TaskFigures }[];
}

/** A report names an allocation by the start of its ID, which is enough among those of one node. */
export const allocationKey = (allocId: string): string => allocId.slice(0, 8);

/** A report names a task by its place among the sorted names of its group, which no update in place can change. */
export const taskKey = (names: readonly string[], name: string): number => names.filter((each) => each < name).length;

function pushNumber(bytes: number[], number: number): void {
  let rest = Math.min(Math.max(Math.round(number) || 0, 0), MAX_NUMBER + 1);
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push(128 + (rest % 128));
  bytes.push(rest);
}

function recordOf(numbers: readonly number[]): number[] {
  const bytes: number[] = [];
  for (const number of [numbers.length, ...numbers]) pushNumber(bytes, number);
  return bytes;
}

/** Zero stands for a figure that was not measured, so each that was is stored as one more. */
function numbersOf(units: Record<string, number>, figures: Record<string, number | undefined>): number[] {
  const numbers = Object.entries(units).map(([name, unit]) => {
    const figure = figures[name];
    return figure === undefined || Number.isNaN(figure) ? 0 : Math.max(0, Math.round(figure / unit)) + 1;
  });
  return numbers.slice(0, numbers.findLastIndex((number) => number > 0) + 1);
}

/** Tasks that do not fit `MAX_USAGE_BYTES` are left out, and so have no usage. */
export function packUsage({ host, cores, tasks }: UsageReport): Buffer {
  const shares = cores.slice(0, MAX_CORES).flatMap(({ user, system }) => [user, system]);
  const bytes = [FORMAT, ...recordOf(numbersOf(HOST_UNITS, host)), ...recordOf(shares)];
  for (const { allocation, task, figures } of tasks) {
    const record = [...Buffer.from(allocation, 'hex'), ...recordOf([task, ...numbersOf(TASK_UNITS, figures)])];
    if (bytes.length + record.length > MAX_USAGE_BYTES) break;
    bytes.push(...record);
  }
  return Buffer.from(bytes);
}

class Malformed extends Error {}

class Unpacker {
  private at = 0;

  constructor(private readonly bytes: Uint8Array) {}

  get isDone(): boolean {
    return this.at >= this.bytes.length;
  }

  byte(): number {
    const byte = this.bytes[this.at++];
    if (byte === undefined) throw new Malformed();
    return byte;
  }

  key(): string {
    return Buffer.from([this.byte(), this.byte(), this.byte(), this.byte()]).toString('hex');
  }

  record(): number[] {
    const numbers = [];
    for (let left = this.number(); left > 0; left--) numbers.push(this.number());
    return numbers;
  }

  private number(): number {
    for (let size = 0, number = 0; size < MAX_NUMBER_BYTES; size++) {
      const byte = this.byte();
      number += (byte % 128) * 128 ** size;
      if (byte < 128) return number;
    }
    throw new Malformed();
  }
}

function figuresOf<Units extends Record<string, number>, Needed extends keyof Units & string>(
  units: Units,
  needed: readonly Needed[],
  numbers: readonly number[],
): Figures<Units, Needed> {
  const figures: Record<string, number> = {};
  for (const [at, [name, unit]] of Object.entries(units).entries()) {
    const number = numbers[at];
    // Dividing by ten gives 0.3, where multiplying by a tenth would not.
    if (number) figures[name] = unit < 1 ? (number - 1) / (1 / unit) : (number - 1) * unit;
  }
  if (needed.some((name) => figures[name] === undefined)) throw new Malformed();
  return figures as Figures<Units, Needed>;
}

function unpack(from: Unpacker): UsageReport {
  if (from.byte() !== FORMAT) throw new Malformed();
  const host = figuresOf(HOST_UNITS, Object.keys(HOST_UNITS) as (keyof HostFigures)[], from.record());
  const shares = from.record();
  const cores = Array.from({ length: Math.min(MAX_CORES, Math.floor(shares.length / 2)) }, (_, core) => {
    const user = Math.min(100, shares[2 * core] ?? 0);
    return { user, system: Math.min(100 - user, shares[2 * core + 1] ?? 0) };
  });
  const tasks = [];
  while (!from.isDone) {
    const allocation = from.key();
    const [task = 0, ...numbers] = from.record();
    tasks.push({ allocation, task, figures: figuresOf(TASK_UNITS, TASK_NEEDS, numbers) });
  }
  return { host, cores, tasks };
}

/** Reads what a host has written, which may be anything at all. Undefined unless it is a whole report. */
export function unpackUsage(data: unknown): UsageReport | undefined {
  if (!(data instanceof Uint8Array) || data.length > MAX_USAGE_BYTES) return undefined;
  try {
    return unpack(new Unpacker(data));
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}

/** The spans of time that an agent remembers. */
export const WINDOWS = {
  hour: { stepMs: 30_000, steps: 120 },
  day: { stepMs: 600_000, steps: 144 },
} as const;
export const UsageWindow = z.enum(['hour', 'day']);
export type UsageWindow = z.infer<typeof UsageWindow>;

/** Bounds the lines of one chart, and so an answer. */
export const MAX_SERIES = 32;
/** Bounds the allocations of one node behind one line. */
export const MAX_SERIES_ALLOCATIONS = 50;

/** One line of a chart: whole allocations, or one task of each. With no allocation, it is the host. */
export const SeriesSubject = z.object({
  allocIds: z.array(z.uuid()).max(MAX_SERIES_ALLOCATIONS),
  task: z.string().optional(),
});
export type SeriesSubject = z.infer<typeof SeriesSubject>;

const amount = z.number().min(0).max(MAX_NUMBER);

/** For each step: how many allocations were measured, the sum of their mean MHz, and the most MiB of any one. */
export const SeriesSteps = z.array(z.tuple([z.int().min(1).max(MAX_SERIES_ALLOCATIONS), amount, amount]).nullable());
export type SeriesSteps = z.infer<typeof SeriesSteps>;
