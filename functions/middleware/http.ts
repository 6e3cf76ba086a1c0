import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import middy from '@middy/core';
import type { APIGatewayEventRequestContextV2 } from 'aws-lambda';
import { acceptsGzip, type HttpRequest, type HttpResponse } from '../../src/api/http.ts';
import type { Platform } from '../../src/platform/platform.ts';
import { GATEWAY } from '../../src/platform/topology.ts';
import { type Invocation, withPlatform } from './platform.ts';

/** The part of payload format 2.0 that is read. Function URLs send the same. */
export interface HttpEvent {
  rawQueryString?: string;
  headers?: Record<string, string | undefined>;
  body?: string;
  isBase64Encoded?: boolean;
  requestContext: {
    http: Pick<APIGatewayEventRequestContextV2['http'], 'method' | 'path'>;
    authorizer?: { iam?: { userArn?: string; userId?: string } };
  };
}

export interface HttpResult {
  statusCode: number;
  headers: Record<string, string>;
  body: string;
  isBase64Encoded: boolean;
}

export interface StreamedResult extends Pick<HttpResult, 'statusCode' | 'headers'> {
  body: AsyncIterable<HttpResponse['body']> | Iterable<HttpResponse['body']>;
}

/** Anything smaller fits one packet as it is. */
const MIN_GZIP_BYTES = 1400;
/** JSON shrinks almost as much at the quickest level. */
const GZIP_LEVEL = 1;
/** Leaves room for the headers. */
const MAX_BODY_BYTES = GATEWAY.payloadBytes - 16 * 1024;

const compress = promisify(gzip);

export const toRequest = (event: HttpEvent, { signal }: Invocation): HttpRequest => ({
  method: event.requestContext.http.method,
  path: event.requestContext.http.path,
  // The parsed parameters join repeated keys with commas.
  query: new URLSearchParams(event.rawQueryString),
  headers: event.headers ?? {},
  body: Buffer.from(event.body ?? '', event.isBase64Encoded ? 'base64' : 'utf8'),
  callerArn: event.requestContext.authorizer?.iam?.userArn,
  callerId: event.requestContext.authorizer?.iam?.userId,
  signal,
});

const failure = (message: string): HttpResult => ({
  statusCode: 500,
  headers: { 'content-type': 'text/plain; charset=utf-8' },
  body: message,
  isBase64Encoded: false,
});

async function toResult(request: HttpRequest, response: HttpResponse): Promise<HttpResult> {
  let { headers, body } = response;
  if (body.length >= MIN_GZIP_BYTES && acceptsGzip(request) && !headers['content-encoding']) {
    body = await compress(body, { level: GZIP_LEVEL });
    headers = { ...headers, 'content-encoding': 'gzip', vary: 'Accept-Encoding' };
  }
  const text = typeof body === 'string' ? body : Buffer.from(body).toString('base64');
  // The limit is on the result as JSON, where one character can take six bytes.
  if (text.length * 6 > MAX_BODY_BYTES && Buffer.byteLength(JSON.stringify(text)) > MAX_BODY_BYTES) {
    return failure('the reply is larger than 6 MB: send Accept-Encoding: gzip, or ask for less with per_page');
  }
  return { statusCode: response.status, headers, body: text, isBase64Encoded: typeof body !== 'string' };
}

/** A function behind the gateway. A fault is logged, and its details are kept from the caller. */
export const httpFunction = (handle: (platform: Platform, request: HttpRequest) => Promise<HttpResponse>) =>
  middy<HttpEvent, HttpResult, Error, Invocation>()
    .use(withPlatform())
    .onError(({ event, context, error }) => {
      const { method, path } = event.requestContext.http;
      context.platform.log.error('request failed', { method, path, requestId: context.awsRequestId, error });
      return failure(`internal error; the log has the cause under request ${context.awsRequestId}`);
    })
    .handler(async (event, context) => {
      const request = toRequest(event, context);
      return toResult(request, await handle(context.platform, request));
    });
