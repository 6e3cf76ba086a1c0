import { type Action, type LogStream, MAX_CHUNK_BYTES, type Result } from '../../protocol/relay.ts';
import type { AllocationRunner } from '../allocation/runner.ts';
import type { LogTarget } from '../drivers/driver.ts';
import { logTarget } from '../host/layout.ts';
import { readLog } from '../host/log-files.ts';
import { presentMark, sizeBefore } from '../host/log-times.ts';
import type { NodeAgent } from '../node.ts';

/** Reads many of one job's logs in one answer, so that a reader's calls go with nodes and not with tasks. */

type Request = Action & { kind: 'jobLogs' };

const POLL_MS = 200;
const NEWLINE = 0x0a;
const SCAN_BYTES = 64 * 1024;
/** Bounds the search backwards for the start of a line. */
const MAX_SCANNED_BYTES = 64 * 1024 * 1024;

interface Opened {
  allocation: AllocationRunner;
  logs: LogTarget;
  stream: LogStream;
  offset: number;
}

/** The offset just after the `count`th newline before `end`, or else that of the log's first byte. */
async function afterNewlines(logs: LogTarget, stream: LogStream, end: number, count: number): Promise<number> {
  let [left, to] = [count, end];
  while (to > 0 && end - to < MAX_SCANNED_BYTES) {
    const from = Math.max(0, to - SCAN_BYTES);
    const { data, offset } = await readLog(logs, stream, { origin: 'start', offset: from }, to - from);
    for (let at = Math.min(data.length, to - offset) - 1; at >= 0; at--)
      if (data[at] === NEWLINE && --left === 0) return offset + at + 1;
    // Rotation has dropped what came before.
    if (offset > from) return offset;
    to = from;
  }
  return to;
}

/** Where a first read starts, which is always at the start of a line. */
async function startOf(logs: LogTarget, stream: LogStream, { since, lines }: Request): Promise<number> {
  const { size } = presentMark(logs, stream);
  const starts = [0];
  if (since !== undefined) starts.push(await afterNewlines(logs, stream, sizeBefore(logs, stream, since), 1));
  // The last byte is left out, since a newline there ends the last line and starts none.
  if (lines !== undefined) starts.push(await afterNewlines(logs, stream, lines ? size - 1 : size, lines || 1));
  return Math.max(...starts);
}

async function open(agent: NodeAgent, request: Request, wanted: Request['logs'][number]): Promise<Opened | undefined> {
  const allocation = agent.find(wanted.allocId);
  const task = allocation?.tasks.find(({ record }) => record.name === wanted.task);
  if (!allocation || !task) return undefined;
  // The API has judged the caller's right to this job and to its launches, and to no other.
  const { namespace, jobId } = allocation.record.assignment;
  if (namespace !== request.namespace || ![jobId, allocation.record.job?.ParentID].includes(request.jobId))
    return undefined;
  const [logs, { stream }] = [logTarget(task.setup.directories), wanted];
  return { allocation, logs, stream, offset: wanted.offset ?? (await startOf(logs, stream, request)) };
}

const unread = ({ logs, stream, offset }: Opened): number => Math.max(0, presentMark(logs, stream).size - offset);

/** Shares an answer's room. The logs with least to say are served first, so that a chatty one starves none. */
function sharesOf(logs: readonly Opened[]): Map<Opened, number> {
  const wants = logs.map((log) => ({ log, bytes: unread(log) })).sort((a, b) => a.bytes - b.bytes);
  let room = MAX_CHUNK_BYTES;
  return new Map(
    wants.map(({ log, bytes }, position) => {
      const share = Math.min(bytes, Math.floor(room / (wants.length - position)));
      room -= share;
      return [log, share];
    }),
  );
}

export async function readJobLogs(agent: NodeAgent, request: Request, waitMs: number): Promise<Result<'jobLogs'>> {
  const all: (Opened | undefined)[] = [];
  for (const wanted of request.logs) all.push(await open(agent, request, wanted));
  const found = all.filter((each) => each !== undefined);
  const [first] = found;
  if (first) {
    const { waits, deps } = first.allocation;
    const until = deps.clock.now() + waitMs;
    const hasNews = (log: Opened) => log.allocation.ended || unread(log) > 0;
    while (deps.clock.now() < until && !found.some(hasNews)) await waits.sleep(POLL_MS);
  }
  const shares = sharesOf(found);
  const read = async (log: Opened | undefined) => {
    if (!log) return null;
    // The end is noted before the read, or what a task wrote between the two would be lost.
    const final = log.allocation.ended;
    const from = { origin: 'start', offset: log.offset } as const;
    const { data, offset, size } = await readLog(log.logs, log.stream, from, shares.get(log) ?? 0);
    return { data: data.toString('base64'), offset, size, final };
  };
  return Promise.all(all.map(read));
}
