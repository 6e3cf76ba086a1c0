import { Frame } from '../../wire/frame.ts';
import { LOGS_PER_CALL, LogParts } from '../../wire/job-logs.ts';
import type { Client } from '../client.ts';
import { ApiError } from '../errors.ts';
import { fromBase64 } from '../frames.ts';
import { RETRY } from '../retry.ts';
import { route } from '../route.ts';
import type { Log, Part } from './log.ts';

/** The two ways to read a part of a log: with others from their node, or alone. */

/** How much of a log's end is searched for its last lines, when it is read alone. */
const TAIL_BYTES = 1024 * 1024;
const NEWLINE = 0x0a;

/** Where the logs that exist at the first look are read from. With both, it is the later. */
export interface Start {
  since?: number | undefined;
  lines?: number | undefined;
}

const nameOf = ({ allocation, stream, offset, task, isNew }: Log): string =>
  [allocation.ID, stream, offset ?? (isNew ? 0 : ''), task].join('.');

/** Groups logs, in order, into as few calls as hold them. */
export function inCalls(logs: Iterable<Log>): Log[][] {
  const calls: Log[][] = [];
  const open = new Map<string, { logs: Log[]; characters: number }>();
  for (const log of logs) {
    const characters = `&${new URLSearchParams({ log: nameOf(log) })}`.length;
    const last = log.isReadAlone ? undefined : open.get(log.allocation.NodeID);
    const fits =
      last && last.logs.length < LOGS_PER_CALL.count && last.characters + characters <= LOGS_PER_CALL.characters;
    const call = fits ? last : { logs: [], characters: 0 };
    if (!fits) calls.push(call.logs);
    if (!log.isReadAlone) open.set(log.allocation.NodeID, call);
    call.logs.push(log);
    call.characters += characters;
  }
  return calls;
}

export interface FromNode extends Pick<LogParts, 'Fault' | 'Reason' | 'Crowded'> {
  /** Undefined for a log that the node does not have. */
  parts: (Part | undefined)[];
}

export async function readTogether(
  client: Client,
  jobId: string,
  logs: readonly Log[],
  { since, lines, follow, patient }: Start & { follow: boolean; patient: boolean },
): Promise<FromNode> {
  const query = {
    node_id: logs[0]?.allocation.NodeID,
    log: logs.map(nameOf),
    since: since === undefined ? undefined : new Date(since).toISOString(),
    lines,
    follow,
  };
  const retry = patient ? RETRY.following : RETRY.queued;
  const { Parts, ...rest } = await client.read(route`/drover/v1/job/${jobId}/log-parts`, LogParts, { query, retry });
  const parts = Parts.map((part) =>
    part ? { data: fromBase64(part.Data), end: part.Offset, left: part.Left, final: part.Final } : undefined,
  );
  return { ...rest, parts };
}

/** The data from the start of its last lines. Data that begins in the middle of the log may begin in that of a line. */
function lastLines(data: Uint8Array, count: number, isWhole: boolean): Uint8Array {
  let start = data.length;
  for (let line = 0; line < count && start > 0; line++)
    start = start < 2 ? 0 : data.lastIndexOf(NEWLINE, start - 2) + 1;
  return data.subarray(start > 0 || isWhole ? start : data.indexOf(NEWLINE) + 1);
}

/** The API's ways of saying that neither the node nor the archive has such a log, as when a task printed nothing. */
const isAbsent = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.status === 404 || /the archive has nothing|has its logs disabled/.test(error.reason));

/** Undefined if there is nothing to read. */
export async function readAlone(client: Client, log: Log, { lines }: Start): Promise<Part | undefined> {
  const { allocation, task, stream: type } = log;
  // The end is noted before the read, or what a task wrote between the two would be lost.
  const final = allocation.EndedAt > 0;
  const read = async (origin: 'start' | 'end', offset: number): Promise<Part> => {
    const call = { query: { task, type, origin, offset, part: true }, retry: RETRY.queued };
    const { Data, Offset, Left = 0 } = await client.read(route`/v1/client/fs/logs/${allocation.ID}`, Frame, call);
    const data = fromBase64(Data);
    return { data, end: Offset, left: data.length > 0 ? Left : 0, final };
  };
  try {
    if (log.offset !== undefined || log.isNew || lines === undefined) return await read('start', log.offset ?? 0);
    let tail = await read('end', TAIL_BYTES);
    const isWhole = tail.end === tail.data.length;
    while (tail.left > 0 && tail.data.length < TAIL_BYTES) {
      const next = await read('start', tail.end);
      const data = new Uint8Array(tail.data.length + next.data.length);
      data.set(tail.data);
      data.set(next.data, tail.data.length);
      tail = { ...next, data };
    }
    return { ...tail, data: lastLines(tail.data, lines, isWhole) };
  } catch (error) {
    if (isAbsent(error)) return undefined;
    throw error;
  }
}
