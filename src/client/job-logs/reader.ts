import pMap, { pMapIterable } from 'p-map';
import { LoggedAllocations, MAX_ENDED } from '../../wire/job-logs.ts';
import { Client } from '../client.ts';
import { RETRY, sleep } from '../retry.ts';
import { route } from '../route.ts';
import { Log, type LogStream, type Part } from './log.ts';
import { inCalls, readAlone, readTogether, type Start } from './parts.ts';

/** Reads the logs of all of a job's allocations, in calls that go with its nodes and not with its tasks. */

const CALLS_AT_ONCE = 4;
/** A follower leaves this long for each call of a round, so quiet logs take five calls a second at most. */
const PAUSE_PER_CALL_MS = 200;
const MIN_PAUSE_MS = 1000;
/** A call that the node held until there was news is repeated after this, which lets a few lines gather. */
const PAUSE_AFTER_WAIT_MS = 200;
const PAUSE_FOR_LOST_NODE_MS = 10_000;
const IDLE_MS = 50;
/** The list of allocations is read this often, and more seldom as it grows. */
const LIST_EVERY_MS = { least: 2000, perAllocation: 10, perLaunch: 100 };
/** Each list overlaps the last by this, since an end is stamped a moment before it is written. */
const OVERLAP_MS = 15_000;

export interface Selection extends Start {
  /** The most allocations that have already ended to read. */
  ended: number;
  task?: string | undefined;
  streams: readonly LogStream[];
  follow: boolean;
}

/** Something that the lines do not show. */
export type Remark =
  | { code: 'dropped'; log: Log; bytes: number }
  | { code: 'untimed'; log: Log }
  | { code: 'unreachable'; reason: string }
  | { code: 'more-ended' }
  | { code: 'launches-left-out'; count: number };

export interface Sink {
  /** Reading waits for this, so a slow consumer holds back the calls. */
  lines(log: Log, lines: Uint8Array[]): Promise<void>;
  remark(remark: Remark): void;
}

export class JobLogReader {
  private readonly logs = new Map<string, Log>();
  private readonly lostNodes = new Set<string>();
  /** When each log is next to be asked for. One that is being read is never due. */
  private readonly dueAt = new WeakMap<Log, number>();
  /** The times of the first list and of the last, by the control plane's clock. */
  private beganAt: number | undefined;
  private listedAt = 0;
  private launchesLeftOut = 0;

  constructor(
    private client: Client,
    private readonly jobId: string,
    private selection: Selection,
    private readonly sink: Sink,
  ) {}

  /** Reads what there is, and says how many logs that was. */
  async readPast(): Promise<number> {
    const logs = await this.list(false);
    await this.readToEnd(logs);
    return logs.length;
  }

  private async readToEnd(logs: Log[]): Promise<void> {
    const first = new Map<Log, Part>();
    const begin = async (call: Log[]) => {
      for (const [log, part] of (await this.read(call, false)).parts) first.set(log, part);
    };
    await pMap(inCalls(logs), begin, { concurrency: CALLS_AT_ONCE });
    const open = async (log: Log) => ({
      log,
      part: first.get(log) ?? (log.isReadAlone ? (await this.read([log], false)).parts.get(log) : undefined),
    });
    // Each log is given whole, in order of age, up to where it ended when it was first read.
    for await (const opened of pMapIterable(logs, open, { concurrency: CALLS_AT_ONCE - 1 })) {
      const { log } = opened;
      let { part } = opened;
      first.delete(log);
      const end = part ? part.end + part.left : 0;
      while (part) {
        await this.give(log, part);
        part = part.end < end && part.left > 0 ? await this.next(log) : undefined;
      }
      if (!this.selection.follow) await this.sink.lines(log, log.flush());
    }
  }

  /**
   * Goes on from `readPast`, through replacements and new launches, until the client's signal. Once `ended` says that
   * the job is over, it reads what is left and returns.
   */
  async follow(ended?: AbortSignal): Promise<void> {
    const { client } = this;
    const signal = AbortSignal.any([client.connection.signal, ended].filter((each) => each !== undefined));
    this.client = new Client({ ...client.connection, signal });
    const loops = [this.keepListing(), ...Array.from({ length: CALLS_AT_ONCE }, () => this.keepReading())];
    await Promise.all(loops).catch((error: unknown) => {
      if (!ended?.aborted) throw error;
    });
    await Promise.allSettled(loops);
    this.client = client;
    this.selection = { ...this.selection, follow: false };
    await this.list(true);
    await this.readToEnd([...this.logs.values()].filter(({ isDone }) => !isDone));
  }

  /** Gives the logs that are new. */
  private async list(isUpdate: boolean): Promise<Log[]> {
    const { since, ended, task, streams } = this.selection;
    const from = isUpdate ? this.listedAt - OVERLAP_MS : since;
    const query = {
      since: from === undefined ? undefined : new Date(from).toISOString(),
      ended: isUpdate ? MAX_ENDED : ended,
      update: isUpdate,
    };
    const call = { query, retry: isUpdate ? RETRY.following : RETRY.repeatable };
    const listed = await this.client.read(route`/drover/v1/job/${this.jobId}/logs`, LoggedAllocations, call);
    if (listed.MoreEnded && query.ended > 0) this.sink.remark({ code: 'more-ended' });
    if (listed.LaunchesLeftOut > 0 && this.launchesLeftOut === 0)
      this.sink.remark({ code: 'launches-left-out', count: listed.LaunchesLeftOut });
    this.launchesLeftOut = listed.LaunchesLeftOut;
    this.beganAt ??= listed.Now;

    const [fresh, present] = [[] as Log[], new Set<Log>()];
    for (const allocation of listed.Allocations) {
      const { ID, Tasks, EndedAt } = allocation;
      const wasPassedOver = isUpdate && EndedAt > 0 && EndedAt < this.beganAt;
      for (const name of Tasks.filter((each) => each === (task ?? each)))
        for (const stream of streams) {
          const key = `${ID}.${stream}.${name}`;
          const known = this.logs.get(key);
          if (!known && wasPassedOver) continue;
          const log = known ?? new Log(allocation, name, stream, isUpdate);
          if (!known) fresh.push(log);
          log.allocation = allocation;
          present.add(log);
          this.logs.set(key, log);
        }
    }
    for (const [key, log] of this.logs) {
      if (present.has(log)) continue;
      // What is no longer listed has ended, unless it is a launch that newer ones have crowded out.
      const isOver = log.allocation.EndedAt > 0 || listed.LaunchesLeftOut === 0;
      if (isOver && log.isDone && log.allocation.EndedAt > 0) this.logs.delete(key);
      else if (isOver) log.allocation = { ...log.allocation, EndedAt: log.allocation.EndedAt || listed.Now };
    }
    this.listedAt = listed.Now;
    return fresh;
  }

  private async keepListing(): Promise<never> {
    for (;;) {
      const all = [...this.logs.values()].map(({ allocation }) => allocation);
      const [allocations, launches] = [new Set(all.map(({ ID }) => ID)), new Set(all.map(({ JobID }) => JobID))];
      const { least, perAllocation, perLaunch } = LIST_EVERY_MS;
      await this.pause(Math.max(least, allocations.size * perAllocation, launches.size * perLaunch));
      await this.list(true);
    }
  }

  private async keepReading(): Promise<never> {
    for (;;) {
      const open = [...this.logs.values()].filter(({ isDone }) => !isDone);
      const dueAt = (log: Log) => this.dueAt.get(log) ?? 0;
      const idle = open.filter((log) => dueAt(log) < Number.POSITIVE_INFINITY).sort((a, b) => dueAt(a) - dueAt(b));
      if (!idle[0] || dueAt(idle[0]) > Date.now()) {
        await this.pause(IDLE_MS);
        continue;
      }
      const [call = []] = inCalls(idle);
      for (const log of call) this.dueAt.set(log, Number.POSITIVE_INFINITY);
      const perRound = inCalls(open).length;
      // A call that waits holds its lane, so one lane is kept for logs that have just appeared.
      const waits = perRound < CALLS_AT_ONCE && call.every(({ offset, left }) => offset !== undefined && left === 0);
      const { parts, waited, isLost } = await this.read(call, waits);
      for (const [log, part] of parts) await this.give(log, part);
      const quiet = Math.max(isLost ? PAUSE_FOR_LOST_NODE_MS : MIN_PAUSE_MS, perRound * PAUSE_PER_CALL_MS);
      const pause = waited && parts.size > 0 ? PAUSE_AFTER_WAIT_MS : quiet;
      for (const log of call) this.dueAt.set(log, Date.now() + (parts.has(log) && log.left > 0 ? 0 : pause));
    }
  }

  /** A log's next part, by the other way if its node no longer gives it. */
  private async next(log: Log): Promise<Part | undefined> {
    const wasAlone = log.isReadAlone;
    const part = (await this.read([log], false)).parts.get(log);
    return part ?? (log.isReadAlone && !wasAlone ? this.next(log) : undefined);
  }

  /** Makes one call. A log that it gives no part of may have become one that is read alone. */
  private async read(call: Log[], waits: boolean) {
    const { client, selection } = this;
    const parts = new Map<Log, Part>();
    const [first] = call;
    if (first?.isReadAlone) {
      const { offset, allocation, isNew } = first;
      const part = await readAlone(client, first, selection);
      const isUntimed = offset === undefined && !isNew && allocation.CreatedAt < (selection.since ?? 0);
      if (isUntimed && part?.data.length) this.sink.remark({ code: 'untimed', log: first });
      if (part) parts.set(first, part);
      else if (allocation.EndedAt > 0)
        parts.set(first, { data: new Uint8Array(), end: offset ?? 0, left: 0, final: true });
      return { parts, waited: false, isLost: !part };
    }
    const hadEnded = call.map(({ allocation }) => allocation.EndedAt > 0);
    const how = { ...selection, follow: waits, patient: selection.follow };
    const { Fault, Reason, Crowded, parts: given } = await readTogether(client, this.jobId, call, how);
    const isLost = Fault === 'unreachable';
    for (const [position, log] of call.entries()) {
      const part = given[position];
      if (part) parts.set(log, part);
      // A follower waits for a lost node to return, since the archive of a running task is behind.
      else log.isReadAlone = hadEnded[position] || Fault === 'old-agent' || (isLost && !selection.follow);
    }
    const nodeId = first?.allocation.NodeID ?? '';
    if (!isLost) this.lostNodes.delete(nodeId);
    else if (hadEnded.includes(false) && !this.lostNodes.has(nodeId)) {
      this.lostNodes.add(nodeId);
      this.sink.remark({ code: 'unreachable', reason: Reason });
    }
    return { parts, waited: waits && !Crowded, isLost };
  }

  private async give(log: Log, part: Part): Promise<void> {
    const { lines, dropped } = log.take(part);
    if (dropped > 0) this.sink.remark({ code: 'dropped', log, bytes: dropped });
    await this.sink.lines(log, lines);
  }

  private pause(ms: number): Promise<void> {
    return sleep(ms, this.client.connection.signal);
  }
}
