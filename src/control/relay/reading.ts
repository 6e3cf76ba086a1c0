import { isEnded } from '../../model/allocation.ts';
import type { JobRef } from '../../model/head.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Action, Chunk } from '../../protocol/relay.ts';
import { getAllocation } from '../../store/allocations.ts';
import { findRun } from '../history/runs.ts';
import { Rejection } from '../rejection.ts';
import { readArchive } from './log-archives.ts';
import { type Asking, askNode, Unreachable } from './relay.ts';

/** Reading an allocation's logs and files, from its node or else from the archive. */

export type Read = Extract<Action, { kind: 'logs' | 'read' }>;

export interface Reading extends JobRef {
  read: Read;
  /** Whether to go on past the present end, until the allocation ends. */
  follow: boolean;
  /** The most bytes to give. */
  limit?: number;
}

export interface ReadPart {
  data: Buffer;
  /** The offset of the byte after the data. */
  end: number;
  /** How much more there is to read now. */
  left: number;
  file: string;
}

/** How long an agent holds a followed read that has nothing new. */
export const FOLLOW_WAIT_MS = 5_000;
/** A log that has ended is all in the archive, so a silent node is not worth a long wait. */
const ARCHIVED_PATIENCE_MS = 3_000;

/** The log of an allocation that has been collected. A task that wrote nothing has nothing in the archive. */
async function collectedLog(platform: Platform, read: Read): Promise<Chunk> {
  const run = await findRun(platform, read.allocId);
  const nodeId = run?.allocation?.nodeId;
  if (nodeId === undefined || read.kind !== 'logs') throw new Rejection('notFound', 'alloc not found');
  const nothing = { data: '', offset: 0, size: 0, file: `alloc/logs/${read.task}.${read.stream}` };
  return run?.logsDeleted ? nothing : ((await readArchive(platform, nodeId, read)) ?? nothing);
}

/** Each call gives one chunk, and says whether more can ever follow the end that it names. */
function chunkReader(platform: Platform, reading: Reading) {
  let archived = false;
  return async (read: Read, { waitMs, signal }: Asking): Promise<Chunk & { final: boolean }> => {
    const allocation = await getAllocation(platform, reading, read.allocId);
    if (!allocation) return { ...(await collectedLog(platform, read)), final: true };
    const ended = isEnded(allocation);
    const fromArchive = () => (read.kind === 'logs' ? readArchive(platform, allocation.nodeId, read) : undefined);
    const spare = ended || archived ? await fromArchive() : undefined;
    if (spare && archived) return { ...spare, final: true };
    try {
      const asking = { signal, waitMs: ended ? undefined : waitMs, patienceMs: spare && ARCHIVED_PATIENCE_MS };
      return { ...(await askNode(platform, allocation.nodeId, read, asking)), final: ended };
    } catch (error) {
      const lost = error instanceof Unreachable || (ended && error instanceof Rejection && error.kind === 'notFound');
      if (!lost || read.kind !== 'logs') throw error;
      // The archive of a live task is behind, and must not pass for its present.
      const stored = ended ? spare : reading.follow ? undefined : await fromArchive();
      if (!stored) throw new Rejection(error.kind, `${error.message}, and the archive has nothing more of this log`);
      archived = true;
      return { ...stored, final: true };
    }
  };
}

function partOf(chunk: Chunk, stop = Infinity): ReadPart {
  const data = Buffer.from(chunk.data, 'base64').subarray(0, Math.max(0, stop - chunk.offset));
  const end = chunk.offset + data.length;
  return { data, end, left: Math.max(0, Math.min(stop, chunk.size) - end), file: chunk.file };
}

/** Reads one part. With `waits`, the agent holds the read for a few seconds if nothing is new. */
export async function readPart(
  platform: Platform,
  reading: Reading,
  { waits, signal }: { waits: boolean; signal?: AbortSignal },
): Promise<ReadPart> {
  const waitMs = waits ? FOLLOW_WAIT_MS : undefined;
  return partOf(await chunkReader(platform, reading)(reading.read, { signal, waitMs }));
}

/**
 * Reads a log or file in parts. The first always comes, and at once. While following, an empty part says that nothing
 * is new.
 */
export async function* readParts(platform: Platform, reading: Reading, signal?: AbortSignal): AsyncGenerator<ReadPart> {
  const next = chunkReader(platform, reading);
  let chunk = await next(reading.read, { signal });
  const stop = Math.min(reading.follow ? Infinity : chunk.size, chunk.offset + (reading.limit ?? Infinity));
  while (!signal?.aborted) {
    const part = partOf(chunk, stop);
    yield part;
    const { data, end } = part;
    const drained = data.length === 0 || end >= chunk.size;
    if (end >= stop || (drained && (chunk.final || !reading.follow))) return;
    const waitMs = reading.follow ? FOLLOW_WAIT_MS : undefined;
    chunk = await next({ ...reading.read, origin: 'start', offset: end }, { signal, waitMs });
  }
}
