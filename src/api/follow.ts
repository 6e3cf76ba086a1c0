import { type ReadPart, readParts } from '../control/relay/reading.ts';
import type { Platform } from '../platform/platform.ts';
import { FUNCTIONS } from '../platform/topology.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { errorReply, reply, text } from './reply.ts';
import { issueTicket, redeemTicket, type Streamed } from './ticket.ts';

/** Logs and files. What is short is answered by `api`, and what is long or endless by `follow`. */

/** The most that `api` answers by itself, which is a few trips to the node. */
const MAX_BUFFERED_BYTES = 1024 * 1024;
/** Leaves time for the read in hand to end before the function does. */
const MAX_STREAM_MS = (FUNCTIONS.follow.timeoutSeconds - 30) * 1000;
/** Lets the client read what has been sent before its connection is cut. */
const DRAIN_MS = 1000;

export interface StreamedResponse extends HttpResponse {
  /** Streamed in place of `body`. An error from it cuts the connection. */
  stream?: AsyncIterable<Uint8Array>;
}

/** An empty frame is a keep-alive. */
function encode({ data, end, file }: ReadPart, { framed }: Streamed): Buffer {
  if (!framed) return data;
  return Buffer.from(JSON.stringify(data.length > 0 ? { Data: data.toString('base64'), File: file, Offset: end } : {}));
}

const content = ({ framed }: Streamed, body: HttpResponse['body']): HttpResponse =>
  framed ? reply(200, 'application/json', body) : text(200, body);

async function redirect(platform: Platform, streamed: Streamed): Promise<HttpResponse> {
  const { followUrl } = platform.settings;
  if (!followUrl) return text(501, 'this control plane has no follow function, which a long or endless read needs');
  const location = new URL(`/?ticket=${await issueTicket(platform, streamed)}`, followUrl).href;
  return { status: 307, headers: { location, 'cache-control': 'no-store' }, body: '' };
}

export async function answerRead(platform: Platform, streamed: Streamed, signal?: AbortSignal): Promise<HttpResponse> {
  if (streamed.follow) return redirect(platform, streamed);
  const parts: Buffer[] = [];
  for await (const part of readParts(platform, streamed, signal)) {
    if (part.left > MAX_BUFFERED_BYTES || (part.left > 0 && part.data.length > MAX_BUFFERED_BYTES)) {
      return redirect(platform, streamed);
    }
    if (part.data.length > 0) parts.push(encode(part, streamed));
  }
  const body = Buffer.concat(parts);
  return content(streamed, streamed.framed ? body.toString() : body);
}

/** A body that just ends says "that was all", so a read that stops short cuts the connection instead. */
async function* streamOf(platform: Platform, streamed: Streamed, first: ReadPart, rest: AsyncIterable<ReadPart>) {
  const deadline = platform.clock.now() + MAX_STREAM_MS;
  yield encode(first, streamed);
  for await (const part of rest) {
    yield encode(part, streamed);
    if (platform.clock.now() > deadline) throw new Error('the stream has reached its time limit');
  }
  if (!streamed.cut) return;
  await platform.clock.sleep(DRAIN_MS);
  throw new Error('the allocation has ended');
}

/** The first part is read before the headers go, so that a missing file is a 404. */
export async function handleFollow(platform: Platform, request: HttpRequest): Promise<StreamedResponse> {
  try {
    const streamed = await redeemTicket(platform, request.query.get('ticket') ?? '');
    const reads = readParts(platform, streamed, request.signal);
    const first = await reads.next();
    const response = content(streamed, '');
    return first.done ? response : { ...response, stream: streamOf(platform, streamed, first.value, reads) };
  } catch (error) {
    return errorReply(error);
  }
}
