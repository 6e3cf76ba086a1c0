import { pipeline } from 'node:stream';
import type { ConnectionOptions } from 'node:tls';
import { createGunzip } from 'node:zlib';
import type { Connection } from '../client/client.ts';
import type { HttpRequest, HttpResponse, Transport } from '../client/transport.ts';

/** A blocking query answers within 25 s, and a stream sends keep-alives, so longer silence is a dead connection. */
const SILENCE_MS = 60_000;

export type Tls = Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;

async function send(
  { method, url, headers, body, signal }: HttpRequest,
  way: Tls & { socketPath?: string | undefined } = {},
): Promise<HttpResponse> {
  const { request } = await (url.protocol === 'https:' ? import('node:https') : import('node:http'));
  return new Promise((resolve, reject) => {
    const options = { method, headers: { ...headers, 'accept-encoding': 'gzip' }, timeout: SILENCE_MS, signal };
    const sent = request(url, { ...options, ...way }, (response) =>
      resolve({
        status: response.statusCode ?? 0,
        header: (name) => response.headers[name]?.toString(),
        // A failure destroys the last stream, so whoever reads it gets the error.
        body: response.headers['content-encoding'] === 'gzip' ? pipeline(response, createGunzip(), () => {}) : response,
      }),
    );
    sent.on('timeout', () => sent.destroy(new Error(`no answer for ${SILENCE_MS / 1000} s`)));
    sent.on('error', reject);
    // Node would send the body of a DELETE with no length.
    if (body !== undefined) sent.setHeader('content-length', Buffer.byteLength(body));
    sent.end(body);
  });
}

export const nodeTransport: Transport = (request) => send(request);

/** A transport with TLS settings of its own, which no other connection of the process shares. */
export const withTls =
  (tls: Tls): Transport =>
  (request) =>
    send(request, tls);

/** The way to a task's `api.sock`. */
export function throughSocket(path: string): Pick<Connection, 'address' | 'transport'> {
  const address = new URL('http://localhost');
  return {
    address,
    transport: (request) => send(request, request.url.origin === address.origin ? { socketPath: path } : {}),
  };
}

/** The way to a cluster whose address may have a path, as an agent's may behind a reverse proxy. */
export function belowAddress(base: string): Pick<Connection, 'address' | 'transport'> {
  const { origin } = new URL(base);
  const placed = (url: URL) => (url.origin === origin ? new URL(base + url.pathname + url.search) : url);
  return { address: new URL(origin), transport: (request) => send({ ...request, url: placed(request.url) }) };
}
