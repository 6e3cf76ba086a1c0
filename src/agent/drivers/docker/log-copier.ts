import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { LogStream } from '../../../protocol/relay.ts';
import { readLog } from '../../host/log-files.ts';
import { loadRecord, trySaveRecord } from '../../host/records.ts';
import { openLogWriter } from '../../shim/shim.ts';
import type { LogTarget, RunSpec } from '../driver.ts';
import { runName } from './containers.ts';
import { type Engine, EngineError } from './engine.ts';
import { frames, terminalMessages } from './frames.ts';

/** Each message starts with its time, such as `2026-01-02T03:04:05.123456789Z`, and a space. */
const TIME_BYTES = 30;
const SAVE_EVERY_MS = 1000;
const RETRY_MS = 500;
/** How long a log must keep its size before an earlier agent's writer is taken to have finished. */
const SETTLE_MS = 100;

/** Ties the engine's log to ours: the first message of that time starts at that offset of ours. */
const Mark = z.object({ version: z.literal(1), runId: z.string(), time: z.string(), offset: z.int() });
type Mark = z.infer<typeof Mark>;

export interface LogSource {
  engine: Engine;
  spec: RunSpec;
  terminal: boolean;
  /** Aborted when the container has stopped. */
  stopped: AbortSignal;
  detached: AbortSignal;
}

/**
 * Copies one stream from the engine's log to the task's. After any break it asks again from its mark and drops as many
 * bytes as our log has gained since, so nothing is lost or doubled however stale the mark.
 */
export class LogCopier {
  private readonly markPath: string;
  private mark: Mark | undefined;
  private savedAt = 0;
  private size = 0;

  constructor(
    private readonly source: LogSource,
    private readonly logs: LogTarget,
    private readonly stream: LogStream,
  ) {
    this.markPath = join(source.spec.directories.state, `docker-${stream}.json`);
    const saved = loadRecord(this.markPath, Mark);
    this.mark = saved?.runId === source.spec.runId ? saved : undefined;
  }

  /** Copies until the log is complete, or the agent lets go. */
  async run(): Promise<void> {
    const { stopped, detached } = this.source;
    const interrupted = AbortSignal.any([stopped, detached]);
    await this.measure();
    const { input, closed } = openLogWriter(this.logs, this.stream);
    // A writer that has been killed costs the log, and must not cost the agent.
    input.on('error', () => {});
    const write = (bytes: Buffer) => new Promise<unknown>((resolve) => input.write(bytes, resolve));
    while (!detached.aborted) {
      // A followed log can lose its last lines as the container stops, so the final pass does not follow.
      const final = stopped.aborted;
      const failure = await this.copy(write, final ? detached : interrupted, !final).catch((error: unknown) => error);
      // The container is gone, or its logging driver cannot be read.
      if (failure instanceof EngineError && (final || failure.status !== 500)) break;
      if (final && !failure) break;
      await sleep(RETRY_MS, undefined, { signal: final ? detached : interrupted }).catch(() => undefined);
    }
    input.end();
    await closed;
  }

  private async measure(): Promise<void> {
    for (let before = -1; before !== this.size; ) {
      before = this.size;
      this.size = (await readLog(this.logs, this.stream, { origin: 'end', offset: 0 }, 0)).size;
      if (!this.mark) return;
      await sleep(SETTLE_MS);
    }
  }

  private async copy(write: (bytes: Buffer) => Promise<unknown>, signal: AbortSignal, follow: boolean): Promise<void> {
    const { engine, spec, terminal } = this.source;
    const start = this.mark;
    const since = start ? String(Math.floor(Date.parse(start.time) / 1000)) : '0';
    const query = { [this.stream]: '1', timestamps: '1', follow: follow ? '1' : '0', since };
    const reply = await engine.open('GET', `/containers/${runName(spec)}/logs`, { query, signal });
    let offset: number | undefined;
    for await (const messages of terminal ? terminalMessages(reply, TIME_BYTES + 1) : frames(reply)) {
      const fresh: Buffer[] = [];
      for (const message of messages) {
        const time = message.toString('latin1', 0, TIME_BYTES);
        if (offset === undefined && start && time < start.time) continue;
        // If the engine has rotated the marked message away, all that it still has is new.
        offset ??= time === start?.time ? start.offset : this.size;
        if (time !== this.mark?.time) this.setMark(time, offset);
        const text = message.subarray(TIME_BYTES + 1);
        fresh.push(text.subarray(Math.max(this.size - offset, 0)));
        offset += text.length;
      }
      this.size = Math.max(this.size, offset ?? 0);
      await write(Buffer.concat(fresh));
      // The mark is saved only now, since it must never be ahead of what the writer has.
      if (Date.now() - this.savedAt >= SAVE_EVERY_MS) this.save();
    }
  }

  private setMark(time: string, offset: number): void {
    const first = this.mark === undefined;
    this.mark = { version: 1, runId: this.source.spec.runId, time, offset };
    if (first) this.save();
  }

  private save(): void {
    if (this.mark) trySaveRecord(this.markPath, this.mark);
    this.savedAt = Date.now();
  }
}
