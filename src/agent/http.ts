import type { RequestOptions } from 'node:https';

/** Larger than any reply of the control plane. */
const MAX_REPLY_BYTES = 8 * 1024 * 1024;

export interface HttpCall extends RequestOptions {
  body?: string;
  /** The timeout covers the whole exchange. */
  timeoutMs: number;
  /** The reply is cut off after this many bytes. */
  keepBytes?: number;
}

/** TLS costs memory, so it is loaded only if it is used. */
export const clientFor = (url: URL) => (url.protocol === 'https:' ? import('node:https') : import('node:http'));

/** Sends one request. `fetch` would cost the agent a sixth of its memory. */
export async function send(url: URL, call: HttpCall): Promise<{ status: number; body: string }> {
  const { body, timeoutMs, keepBytes = MAX_REPLY_BYTES, ...options } = call;
  const { request } = await clientFor(url);
  return new Promise((resolve, reject) => {
    const outgoing = request(url, options, (response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      const finish = () =>
        resolve({ status: response.statusCode ?? 0, body: Buffer.concat(chunks).toString('utf8', 0, keepBytes) });
      response.on('error', reject).on('end', finish);
      response.on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        if (size < keepBytes) return;
        finish();
        outgoing.destroy();
      });
    });
    const timer = setTimeout(
      () => outgoing.destroy(new Error(`no answer from ${url.origin} in ${Math.round(timeoutMs)} ms`)),
      timeoutMs,
    );
    outgoing.on('error', reject).on('close', () => {
      clearTimeout(timer);
      setImmediate(() => reject(new Error(`${url.origin} closed the connection`)));
    });
    if (body !== undefined) outgoing.setHeader('content-length', Buffer.byteLength(body));
    outgoing.end(body);
  });
}
