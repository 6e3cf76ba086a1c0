import { writeFile } from 'node:fs/promises';
import type { Fingerprint } from '../../model/fingerprint.ts';
import { LogStream } from '../../protocol/relay.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import type { LogTarget } from '../drivers/driver.ts';
import { logTarget } from '../host/layout.ts';
import { readLog } from '../host/log-files.ts';
import { presentMark, readMarks } from '../host/log-times.ts';
import { type Log, messageOf } from '../log.ts';
import { readText } from '../shim/processes.ts';
import { batchOf, PUT_LIMITS } from './batch.ts';
import { type LogGroup, LogsRefusal, streamName } from './log-group.ts';

/**
 * Sends tasks' logs to CloudWatch Logs. It only reads the files that the shims write, so no task ever waits for it, and
 * `STREAM.shipped` says how far each log has come. That is written after the call, so a crash repeats at most one batch.
 */

const SHIP_EVERY_MS = 5000;
const MAX_PAUSE_MS = 60_000;
/** Each call holds up to a MiB of a log, several times over once encoded. */
const CALLS_AT_ONCE = 2;
const MAX_FAULT_CHARACTERS = 400;
/** A group that never takes anything must not keep a node from collecting its ended allocations. */
const KEEP_UNSENT_MS = 3_600_000;

interface Source {
  name: string;
  logs: LogTarget;
  stream: LogStream;
  isFinal: boolean;
}

type Allocations = () => Iterable<AllocationRunner>;

export class Shipper {
  /** The same as `STREAM.shipped`, by its path. On a full disk only this keeps a batch from being sent for ever. */
  private shipped = new Map<string, number>();
  /** The allocations that have ended, and whose logs are all sent. */
  private readonly finished = new WeakSet<AllocationRunner>();
  private turn: Promise<unknown> = Promise.resolve();
  /** Why the last round failed. */
  private fault: string | undefined;
  /** Whether that fault stopped the round. One of a single log must not slow the others. */
  private isStalled = false;

  constructor(
    private readonly group: LogGroup,
    private readonly allocations: Allocations,
    private readonly log: Log,
  ) {}

  async run(clock: Clock, signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      await this.catchUp(signal);
      failures = this.isStalled ? failures + 1 : 0;
      await clock.sleep(Math.min(MAX_PAUSE_MS, SHIP_EVERY_MS * 2 ** Math.max(0, failures - 1)), signal);
    }
  }

  /** Shows a fault among the node's warnings, since nobody reads an agent's own log. */
  addTo(fingerprint: Fingerprint): Fingerprint {
    if (this.fault === undefined) return fingerprint;
    const warning = `cannot send logs to CloudWatch Logs: ${this.fault.slice(0, MAX_FAULT_CHARACTERS)}`;
    return { ...fingerprint, warnings: [...fingerprint.warnings, warning] };
  }

  /** Whether an ended allocation's files should stay for now, since they have lines to send. */
  needs(allocation: AllocationRunner, now: number): boolean {
    return !this.finished.has(allocation) && now - (allocation.record.endedAt ?? now) < KEEP_UNSENT_MS;
  }

  /** Sends all that there is to send. Never rejects. */
  async catchUp(signal?: AbortSignal): Promise<void> {
    for (let hasMore = true; hasMore && !signal?.aborted; ) {
      const round = this.turn.then(() => this.round());
      this.turn = round;
      hasMore = await round;
    }
  }

  /** Sends one batch of each log, so that a chatty one holds up no other. Says whether to go on at once. */
  private async round(): Promise<boolean> {
    const open = [...this.allocations()].filter((each) => !this.finished.has(each));
    const sources = new Map(open.map((allocation) => [allocation, sourcesOf(allocation)]));
    const waiting = [...sources.values()].flat();
    const paths = new Set(waiting.map(markOf));
    this.shipped = new Map([...this.shipped].filter(([path]) => paths.has(path)));
    const caughtUp = new Set<Source>();
    let [fault, hasMore]: [string | undefined, boolean] = [undefined, false];
    this.isStalled = false;
    const lane = async () => {
      for (let source = waiting.shift(); source; source = waiting.shift()) {
        try {
          if (await this.ship(source)) hasMore = true;
          else caughtUp.add(source);
        } catch (error) {
          fault = messageOf(error);
          // A fault of one log or one batch leaves the others their turn. Any other would only be met again.
          if (isOfOneLog(error)) continue;
          this.isStalled = true;
          waiting.length = 0;
        }
      }
    };
    await Promise.all(Array.from({ length: CALLS_AT_ONCE }, lane));
    for (const [allocation, own] of sources)
      if (own.every((source) => source.isFinal && caughtUp.has(source))) this.finished.add(allocation);
    this.note(fault);
    return hasMore && !this.isStalled;
  }

  private note(fault: string | undefined): void {
    // A message can differ at each try, and each new warning is a write of the node's record. So only its kind counts.
    if (fault?.split(':')[0] === this.fault?.split(':')[0]) return;
    if (fault) this.log('warn', `cannot send logs to CloudWatch Logs, and keeps trying: ${fault}`);
    else this.log('info', 'logs reach CloudWatch Logs again');
    this.fault = fault;
  }

  /** Sends a log's next batch, and says whether another is ready. */
  private async ship(source: Source): Promise<boolean> {
    const { name, logs, stream, isFinal } = source;
    const mark = markOf(source);
    const sent = this.shipped.get(mark) ?? (Number(readText(mark)) || 0);
    this.shipped.set(mark, sent);
    if (presentMark(logs, stream).size === sent) return false;
    const slice = await readLog(logs, stream, { origin: 'start', offset: sent }, PUT_LIMITS.bytes);
    const reachesEnd = slice.offset + slice.data.length >= slice.size;
    const marks = [...readMarks(logs, stream), presentMark(logs, stream)];
    const { events, end } = batchOf(slice, marks, isFinal && reachesEnd);
    if (events.length > 0 && !(await this.group.put(name, events)))
      this.log('warn', `CloudWatch Logs rejected lines of ${name} as too old or too new; check this host's clock`);
    if (slice.offset > sent)
      this.log('warn', `${slice.offset - sent} bytes of ${name} were rotated away before they reached CloudWatch Logs`);
    if (end === sent) return false;
    this.shipped.set(mark, end);
    await writeFile(mark, String(end)).catch(() => {});
    return end < slice.size;
  }
}

const markOf = ({ logs, stream }: Source): string => `${logs.directory}/${stream}.shipped`;

const isOfOneLog = (error: unknown): boolean =>
  error instanceof LogsRefusal ? error.type === 'InvalidParameterException' : error instanceof Error && 'path' in error;

function sourcesOf({ record, tasks, ended }: AllocationRunner): Source[] {
  const { namespace, jobId, allocId } = record.assignment;
  return tasks.flatMap((task) =>
    LogStream.options.map((stream) => ({
      name: streamName({ namespace, jobId, allocId, task: task.record.name, stream }),
      logs: logTarget(task.setup.directories),
      stream,
      isFinal: ended,
    })),
  );
}
