import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LogStream, MAX_ARCHIVE_BYTES } from '../../protocol/relay.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import type { TaskAddress } from '../deps.ts';
import { logTarget, taskDirectories } from '../host/layout.ts';
import { newestLogFile, readLog } from '../host/log-files.ts';
import { type Log, messageOf } from '../log.ts';
import { readText } from '../shim/processes.ts';
import type { Link } from '../sync/link.ts';
import { ControlPlaneError } from '../sync/link.ts';

/** Bounds the uploads at once. Each holds up to `MAX_ARCHIVE_BYTES`, several times over once encoded. */
const MAX_UPLOADS = 4;

/** How much of a log to send. `rotated` leaves out the file that is still being written. */
type Extent = 'all' | 'rotated';

/** Sends logs to the control plane, so that they outlast the node. `STREAM.sent` holds how far it has come. */
export class Archive {
  /** The uploads of each task are chained, so that they go in order. */
  private readonly lanes: Promise<unknown>[] = [];
  /** Marks that a full disk refused, without which the same stretch would be sent for ever. */
  private readonly unwritten = new Map<string, number>();
  private readonly finished = new WeakSet<object>();

  constructor(
    private readonly link: Pick<Link, 'call'>,
    private readonly dataDir: string,
    private readonly log: Log,
  ) {}

  /** Sends a task's logs, and says whether everything got through. */
  send(task: TaskAddress, extent: Extent): Promise<boolean> {
    const lane = Number.parseInt(task.allocId.slice(0, 2), 16) % MAX_UPLOADS;
    const sending = Promise.resolve(this.lanes[lane]).then(async () => {
      try {
        for (const stream of LogStream.options) await this.upload(task, stream, extent);
        return true;
      } catch (error) {
        if (!(error instanceof ControlPlaneError) || error.status >= 500 || error.status === 429) return false;
        this.log('warn', `the logs of allocation ${task.allocId} were refused: ${messageOf(error)}`);
        return true;
      }
    });
    this.lanes[lane] = sending;
    return sending;
  }

  /** Sends what running tasks have logged, and what an outage kept from being sent at a task's exit. */
  async catchUp(allocations: Iterable<AllocationRunner>, ofRunning: Extent): Promise<void> {
    for (const { record, tasks } of [...allocations]) {
      const { namespace, jobId, allocId } = record.assignment;
      for (const task of tasks.filter((each) => !each.isDead || !this.finished.has(each))) {
        const { isDead } = task;
        if (!(await this.send({ namespace, jobId, allocId, task: task.record.name }, task.run ? ofRunning : 'all')))
          return;
        if (isDead) this.finished.add(task);
        else this.finished.delete(task);
      }
    }
  }

  private async upload(task: TaskAddress, stream: LogStream, extent: Extent): Promise<void> {
    const logs = logTarget(taskDirectories(this.dataDir, task.allocId, task.task));
    const end = extent === 'all' ? Number.POSITIVE_INFINITY : newestLogFile(logs, stream).offset;
    if (end === 0) return;
    const mark = join(logs.directory, `${stream}.sent`);
    let sent = this.unwritten.get(mark) ?? (Number(readText(mark)) || 0);
    while (sent < end) {
      const { data, offset } = await readLog(
        logs,
        stream,
        { origin: 'start', offset: sent },
        Math.min(MAX_ARCHIVE_BYTES, end - sent),
      );
      if (data.length === 0) return;
      await this.link.call('archive', { ...task, stream, offset, data: data.toString('base64') });
      sent = offset + data.length;
      await writeFile(mark, String(sent)).then(
        () => this.unwritten.delete(mark),
        () => this.unwritten.set(mark, sent),
      );
    }
  }
}
