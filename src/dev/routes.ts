import { pipeline } from 'node:stream/promises';
import type { HttpEvent, HttpResult, StreamedResult } from '../../functions/middleware/http.ts';
import { DOORBELL_PATH } from '../platform/embedded/doorbells.ts';
import type { EmbeddedPlatform } from '../platform/embedded/platform.ts';
import { DOORBELL_HOLD_SECONDS, FOLLOW_CORS, FUNCTIONS, GATEWAY } from '../platform/topology.ts';
import { GatewayError, type Route } from './gateway.ts';
import { type Handler, invocation } from './invocation.ts';

const NODE_ID = /^[\da-f-]{36}$/i;

/** The HTTP API's routes, and the held request that stands in for a node's queue. `fault` tells of a failing disk. */
export const apiRoute =
  (
    platform: EmbeddedPlatform,
    handlers: Record<'api' | 'sync', Handler<HttpEvent, HttpResult>>,
    fault: () => string | undefined = () => undefined,
  ): Route =>
  async (event, response, signal) => {
    const { method, path } = event.requestContext.http;
    if (method === 'GET' && path.startsWith(DOORBELL_PATH)) {
      const nodeId = path.slice(DOORBELL_PATH.length);
      if (!NODE_ID.test(nodeId) || !platform.doorbells.isInstalled(nodeId))
        throw new GatewayError(404, 'no such doorbell');
      const rang = await platform.doorbells.listen(nodeId, DOORBELL_HOLD_SECONDS * 1000, signal);
      response.statusCode = rang ? 200 : 204;
      response.end();
      return;
    }
    const name = path.startsWith(GATEWAY.agentPrefix) ? 'sync' : 'api';
    const result = await handlers[name](event, invocation(name, platform, signal));
    const cause = result.statusCode === 500 ? fault() : undefined;
    if (cause) throw new GatewayError(507, cause);
    response.statusCode = result.statusCode;
    for (const [header, value] of Object.entries(result.headers)) response.setHeader(header, value);
    response.end(Buffer.from(result.body, result.isBase64Encoded ? 'base64' : 'utf8'));
  };

/** The streaming function URL. */
export const followRoute =
  (platform: EmbeddedPlatform, handler: Handler<HttpEvent, StreamedResult>): Route =>
  async (event, response, left) => {
    if (event.headers?.origin) {
      response.setHeader('access-control-allow-origin', event.headers.origin);
      response.setHeader('access-control-allow-headers', FOLLOW_CORS.headers.join(','));
    }
    if (event.requestContext.http.method === 'OPTIONS') return void response.end();
    const timeout = setTimeout(() => response.destroy(), FUNCTIONS.follow.timeoutSeconds * 1000);
    try {
      const { statusCode, headers, body } = await handler(event, invocation('follow', platform, left));
      response.writeHead(statusCode, headers).flushHeaders();
      await pipeline(body, response);
    } finally {
      clearTimeout(timeout);
    }
  };
