import { request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';

/** A delivery holds an execution for as long as its slowest receiver takes. */
export const WEBHOOK_TIMEOUT_MS = 5000;

export interface WebhookRequest {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** The status of the reply, or why there was none: `timeout`, or the system's code. It never quotes the address. */
export type WebhookOutcome = { status: number } | { error: string };

/** Posts once. It follows no redirect and reads no body, so a receiver can neither steer it nor hold it up. */
export function postWebhook({ url, headers, body }: WebhookRequest): Promise<WebhookOutcome> {
  const signal = AbortSignal.timeout(WEBHOOK_TIMEOUT_MS);
  const all = { ...headers, 'content-type': 'application/json', 'user-agent': 'Drover' };
  return new Promise((resolve) => {
    const request = new URL(url).protocol === 'https:' ? secureRequest : plainRequest;
    // A connection is not kept, since Lambda freezes between requests and the server may close it meanwhile.
    const sent = request(url, { method: 'POST', headers: all, signal, agent: false }, (response) => {
      resolve({ status: response.statusCode ?? 0 });
      response.destroy();
    });
    sent.on('error', ({ code = 'unknown' }: NodeJS.ErrnoException) =>
      resolve({ error: signal.aborted ? 'timeout' : code }),
    );
    // A reply that switches protocols ends the request with neither a response nor an error.
    sent.on('close', () => resolve({ error: 'ECONNRESET' }));
    sent.end(body);
  });
}
