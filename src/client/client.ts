import * as z from 'zod/mini';
import { ApiError, ConnectionError } from './errors.ts';
import { backOff, RETRY, type RetryPolicy, sleep } from './retry.ts';
import type { HttpResponse, Transport } from './transport.ts';

export type Query = Record<string, string | string[] | number | boolean | undefined>;
export type Schema<T> = z.ZodMiniType<T>;

export interface Connection {
  address: URL;
  token?: string | undefined;
  namespace?: string | undefined;
  signal?: AbortSignal | undefined;
  transport: Transport;
}

export interface RequestOptions {
  query?: Query;
  body?: unknown;
  retry?: RetryPolicy;
}

export interface Reply<T> {
  value: T;
  /** The reply as it was sent. It has every field, and the nanosecond times that a JavaScript number rounds. */
  json: string;
  index: string | undefined;
  nextToken: string | undefined;
  /** The cluster had no room to hold a blocking query, and answered it at once. */
  crowded?: boolean;
}

/** The wait is under the 25 s that the server holds a query at most. */
const WAIT_SECONDS = 10;
const MAX_REDIRECTS = 3;
/** Far more pages than any real list has. The bound ends a server's cycle of page tokens. */
const MAX_PAGES = 10_000;
/** Keeps a watch from spinning on a server that answers blocking queries at once. */
const MIN_WATCH_INTERVAL_MS = 100;
const CROWDED_WATCH_INTERVAL_MS = 1000;

/** One request, in all of its tries. */
interface Sending extends RequestOptions {
  /** Lets the server tell a write that is tried again from a new one. */
  idempotencyKey?: string | undefined;
}

/** Nomad's HTTP API, with every reply checked against a schema. */
export class Client {
  constructor(readonly connection: Connection) {}

  /** A client of the same server, for an object that is known to be in another namespace. */
  in(namespace: string): Client {
    return namespace ? new Client({ ...this.connection, namespace }) : this;
  }

  get<T>(path: string, schema: Schema<T>, call: RequestOptions = {}): Promise<Reply<T>> {
    return this.exchange('GET', path, schema, { retry: RETRY.repeatable, ...call });
  }

  async read<T>(path: string, schema: Schema<T>, call: RequestOptions = {}): Promise<T> {
    return (await this.get(path, schema, call)).value;
  }

  async write<T>(
    method: 'PUT' | 'POST' | 'DELETE',
    path: string,
    schema: Schema<T>,
    call: RequestOptions = {},
  ): Promise<T> {
    return (await this.exchange(method, path, schema, call)).value;
  }

  /**
   * Every page of a list, or its first `most` rows. The index is the first page's, which is the one that a blocking query
   * waits on.
   */
  async list<T>(
    path: string,
    item: Schema<T>,
    { most, ...call }: RequestOptions & { most?: number } = {},
  ): Promise<Reply<T[]>> {
    const pages: Reply<T[] | null>[] = [];
    // An empty token asks for the first page. Without one, the server gives the list whole or refuses it.
    let query: Query = { next_token: '', per_page: most, ...call.query };
    let left = most;
    while (pages.length < MAX_PAGES) {
      const page = await this.get(path, z.nullable(z.array(item)), { ...call, query });
      pages.push(page);
      left &&= left - (page.value?.length ?? 0);
      if (!page.nextToken || left === 0) return joinPages(pages);
      query = {
        ...query,
        ...(left && { per_page: left }),
        next_token: page.nextToken,
        index: undefined,
        wait: undefined,
      };
    }
    throw new Error(`The list at ${path} did not end after ${MAX_PAGES} pages`);
  }

  /** Repeats a read as a blocking query, yielding each answer: at once, on a change, or after the wait. */
  async *watch<T>(
    read: (call: RequestOptions) => Promise<Reply<T>>,
    waitSeconds = WAIT_SECONDS,
  ): AsyncGenerator<T, never> {
    let query: Query = {};
    for (;;) {
      const asked = Date.now();
      const reply = await read({ query, retry: RETRY.patient });
      yield reply.value;
      const intervalMs = reply.crowded ? CROWDED_WATCH_INTERVAL_MS : MIN_WATCH_INTERVAL_MS;
      if ('index' in query) await sleep(asked + intervalMs - Date.now(), this.connection.signal);
      query = { index: reply.index, wait: `${waitSeconds}s` };
    }
  }

  /** A reply's bytes as they arrive. One attempt: only the caller knows where to resume. */
  async *stream(path: string, query: Query): AsyncGenerator<Uint8Array> {
    yield* (await this.open('GET', path, { query })).body;
  }

  async text(path: string, query: Query = {}): Promise<string> {
    return (await this.receive('GET', path, { query, retry: RETRY.repeatable })).text;
  }

  async exchange<T>(method: string, path: string, schema: Schema<T>, call: RequestOptions): Promise<Reply<T>> {
    const { response, text } = await this.receive(method, path, call);
    const json = text.trim() || 'null';
    return {
      value: decode(json, schema, `${this.connection.address.origin}${path}`),
      json,
      index: response.header('x-nomad-index'),
      nextToken: response.header('x-nomad-nexttoken'),
      crowded: response.header('retry-after') !== undefined,
    };
  }

  private async receive(method: string, path: string, call: RequestOptions) {
    const sending = { ...call, idempotencyKey: method === 'GET' ? undefined : crypto.randomUUID() };
    for (let attempt = 1; ; attempt++) {
      try {
        const response = await this.open(method, path, sending);
        return { response, text: await readText(response) };
      } catch (error) {
        await backOff(call.retry ?? RETRY.once, attempt, error, this.connection.signal);
      }
    }
  }

  private async open(method: string, path: string, call: Sending): Promise<HttpResponse> {
    let url = new URL(path, this.connection.address);
    for (const [name, value] of Object.entries({ namespace: this.connection.namespace, ...call.query })) {
      for (const each of [value ?? []].flat()) url.searchParams.append(name, String(each));
    }
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await this.send(method, url, call);
      if (response.status < 300) return response;
      const body = await readText(response);
      const location = response.header('location');
      // A write is not sent on, since its body may hold secrets.
      if (response.status >= 400 || !location || method !== 'GET') {
        throw new ApiError(response.status, body, response.header('retry-after') !== undefined);
      }
      url = new URL(location, url);
    }
    throw new Error(`${this.connection.address.origin}${path} redirected more than ${MAX_REDIRECTS} times`);
  }

  private async send(method: string, url: URL, { body, idempotencyKey }: Sending): Promise<HttpResponse> {
    const { address, token, signal, transport } = this.connection;
    const headers: Record<string, string> = {};
    // A redirect to another origin carries a ticket of its own, and the token stays here.
    if (token && url.origin === address.origin) headers['x-nomad-token'] = token;
    if (body !== undefined) headers['content-type'] = 'application/json';
    if (idempotencyKey) headers['idempotency-key'] = idempotencyKey;
    const lost = (error: unknown): never => {
      signal?.throwIfAborted();
      throw new ConnectionError(url.origin, error);
    };
    const response = await transport({ method, url, headers, body: JSON.stringify(body), signal }).catch(lost);
    async function* guarded() {
      try {
        yield* response.body;
      } catch (error) {
        lost(error);
      }
    }
    return { ...response, body: guarded() };
  }
}

async function readText(response: HttpResponse): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  for await (const chunk of response.body) text += decoder.decode(chunk, { stream: true });
  return text + decoder.decode();
}

export function decode<T>(json: string, schema: Schema<T>, source: string): T {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new Error(`The reply from ${source} is not JSON. Is that the address of a Drover cluster?`);
  }
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join('.') || 'its top level';
  throw new Error(`The reply from ${source} has an unexpected shape at ${field}`);
}

function joinPages<T>(pages: Reply<T[] | null>[]): Reply<T[]> {
  const items = pages.filter((page) => page.value?.length).map((page) => page.json.slice(1, -1));
  return {
    value: pages.flatMap((page) => page.value ?? []),
    json: `[${items.join(',')}]`,
    index: pages[0]?.index,
    nextToken: pages.at(-1)?.nextToken,
    crowded: pages[0]?.crowded,
  };
}
