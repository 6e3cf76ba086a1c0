import { z } from 'zod';
import { type Placed, TooLongToReverse } from '../control/jobs/by-age.ts';
import type { Filter } from '../model/filter.ts';
import { NAMESPACE_NAME } from '../model/namespace.ts';
import type { Span } from '../model/span.ts';
import { parseFilter } from './filter.ts';
import { acceptsGzip, type HttpResponse } from './http.ts';
import { invalid, keyName, queryCount, queryFlag, queryOf } from './input.ts';
import { reply, withIndex } from './reply.ts';
import { ALL_NAMESPACES, type Call, type Owned } from './route.ts';

/** Lists: `prefix`, `filter`, `per_page` and `next_token`, and the bounds that cut a page short. */

/** Bounds a page, counted as Lambda counts its 6 MB: the body as a JSON string. */
export const MAX_PAGE_BYTES = 5 * 1024 * 1024;
/** Bounds a whole list that will be compressed. Lists shrink to under an eighth, and base64 adds a third to that. */
const MAX_COMPRESSIBLE_BYTES = 32 * 1024 * 1024;
/** A filter that matches little must not read on until the function times out. */
const MAX_PAGE_MS = 10_000;
const SHAPED_AT_ONCE = 25;
/** A page token is a namespace and a name, and must fit a sort key. */
const MAX_TOKEN_BYTES = 1009;

function decodeToken(token: string): string | undefined {
  try {
    return decodeURIComponent(token);
  } catch {
    return undefined;
  }
}

const Token = z
  .string('not a token of this list')
  .refine((text) => Buffer.byteLength(text) <= MAX_TOKEN_BYTES, 'too long');
const Paging = z.object({
  prefix: keyName.default(''),
  next_token: z.string().transform(decodeToken).pipe(Token).default(''),
  per_page: queryCount.default(0),
  filter: z.string().optional(),
  reverse: queryFlag,
});

export function spanOf(call: Call): Required<Span> {
  const { prefix, next_token, reverse } = queryOf(call.request, Paging);
  return { prefix, from: next_token, descending: reverse };
}

/** Splits a page token of the form `<namespace>.<name>`. A namespace holds no dot. */
export function splitToken(token: string): [namespace: string, name: string] {
  const [namespace = '', ...rest] = token.split('.');
  if (token && !NAMESPACE_NAME.test(namespace)) throw invalid('next_token: not a token of this list');
  return [namespace, rest.join('.')];
}

/** Whether a list that takes `namespace` shows this thing. */
export const isListed = (call: Call, thing: Owned): boolean =>
  (call.namespace === ALL_NAMESPACES || call.namespace === thing.namespace) && call.may(thing);

export interface Row {
  ModifyIndex?: number;
  CreateIndex?: number;
}

export interface Listing<T> {
  /** Where a page that starts with this item starts. */
  token(item: T): string;
  /** An item's row in the reply. Undefined leaves the item out. */
  row(item: T): Promise<object | undefined> | object | undefined;
  /** What `filter` reads, where that is more than the row. */
  subject?(item: T, row: object): unknown;
  /** In place of `subject`, where rows are dear: an item is filtered first, and no row past the page is made. */
  subjectFirst?(item: T): Promise<unknown>;
  /** Sorts each page, for a source that is in order of a random ID. */
  order?: 'oldest';
  /** The source runs backwards if `reverse` asks for that. Any other can be reversed only within one page. */
  reversible?: boolean;
  /** The least index of the reply. */
  index?: number;
  /** Ends a page, which may then be empty, once so many items have been read. Such a list is always paged. */
  maxExamined?: number;
}

async function* inBatches<T>(source: AsyncIterable<T> | Iterable<T>, size: number): AsyncGenerator<T[]> {
  let batch: T[] = [];
  for await (const item of source) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

type Entry = Row & { json: string };

/** A client that names neither parameter may never look for a next token, and would take a part for the whole. */
const wantsWhole = ({ request }: Call): boolean =>
  !request.query.has('next_token') && queryOf(request, Paging).per_page === 0;

const tooLong = (rows: number) =>
  invalid(
    `the list is too long to give whole: it goes on after ${rows} rows. Narrow it, or ask for pages with per_page ` +
      "(the stock CLI's -per-page) and next_token. The drover command does so by itself, and so does drover proxy for other clients",
  );

async function sift<T>(items: T[], subjectOf: (item: T) => Promise<unknown>, keeps: Filter): Promise<T[]> {
  const subjects = await Promise.all(items.map(subjectOf));
  return items.filter((_, at) => subjects[at] !== undefined && keeps(subjects[at]));
}

async function fill<T>(call: Call, source: AsyncIterable<T> | Iterable<T>, listing: Listing<T>) {
  const { per_page, filter } = queryOf(call.request, Paging);
  const keeps = filter === undefined ? undefined : parseFilter(filter);
  const deadline = call.platform.clock.now() + MAX_PAGE_MS;
  const maxBytes = wantsWhole(call) && acceptsGzip(call.request) ? MAX_COMPRESSIBLE_BYTES : MAX_PAGE_BYTES;
  const entries: Entry[] = [];
  let bytes = 0;
  let late = false;
  let examined = 0;
  for await (const batch of inBatches(source, Math.min(SHAPED_AT_ONCE, (per_page || SHAPED_AT_ONCE) + 1))) {
    if (late) return { entries, next: batch[0] };
    const { subjectFirst } = listing;
    const items = subjectFirst && keeps ? await sift(batch, subjectFirst, keeps) : batch;
    const beyond = subjectFirst && per_page ? items.splice(per_page - entries.length) : [];
    const shaped = await Promise.all(items.map(async (item) => ({ item, row: await listing.row(item) })));
    for (const { item, row } of shaped) {
      if (!row || (keeps && !subjectFirst && !keeps((await listing.subject?.(item, row)) ?? row))) continue;
      const json = JSON.stringify(row);
      bytes += Buffer.byteLength(JSON.stringify(json));
      if (entries.length > 0 && (entries.length === per_page || bytes > maxBytes)) return { entries, next: item };
      const { CreateIndex, ModifyIndex }: Row = row;
      entries.push({ json, CreateIndex, ModifyIndex });
    }
    if (beyond.length > 0) return { entries, next: beyond[0] };
    examined += batch.length;
    late = call.platform.clock.now() > deadline || examined >= (listing.maxExamined ?? Number.POSITIVE_INFINITY);
  }
  return { entries, next: undefined };
}

/** One page of a source that already starts at the request's `next_token`, and is read only as far as needed. */
export async function page<T>(call: Call, source: AsyncIterable<T> | Iterable<T>, listing: Listing<T>) {
  const { entries, next } = await fill(call, source, listing);
  if (next !== undefined && wantsWhole(call) && !listing.maxExamined) throw tooLong(entries.length);
  const { reverse, next_token } = queryOf(call.request, Paging);
  if (reverse && !listing.reversible) {
    if (next !== undefined || next_token) throw invalid('reverse: this list can be reversed only if it fits one page');
    entries.reverse();
  }
  if (listing.order) entries.sort((a, b) => (reverse ? -1 : 1) * ((a.CreateIndex ?? 0) - (b.CreateIndex ?? 0)));

  const index = entries.reduce((most, entry) => Math.max(most, entry.ModifyIndex ?? 0), listing.index ?? 0);
  const response = withIndex(reply(200, 'application/json', `[${entries.map(({ json }) => json).join(',')}]`), index);
  // A header holds only ASCII, and a job's ID may not.
  if (next !== undefined) response.headers['x-nomad-nexttoken'] = encodeURIComponent(listing.token(next));
  return response;
}

/** One page of a list that is all in hand. `prefix` applies to `name`, which is the token unless given. */
export function pageOf<T>(
  call: Call,
  items: readonly T[],
  listing: NoInfer<Listing<T> & { name?(item: T): string }>,
): Promise<HttpResponse> {
  const { prefix, from, descending } = spanOf(call);
  const { token, name: nameOf = token } = listing;
  const isAhead = (item: T) => !from || (descending ? token(item) <= from : token(item) >= from);
  const wanted = items.filter((item) => nameOf(item).startsWith(prefix) && isAhead(item));
  const sorted = wanted.map((item) => ({ item, at: token(item) })).sort((a, b) => (a.at < b.at ? -1 : 1));
  const inOrder = sorted.map(({ item }) => item);
  return page(call, descending ? inOrder.reverse() : inOrder, { ...listing, reversible: true });
}

/** One page of the cluster's allocations, evaluations or deployments, in the namespaces that the request may list. */
export async function pageByAge<T extends { namespace: string }>(
  call: Call,
  list: (platform: Call['platform'], span: Span) => AsyncIterable<Placed<T>>,
  row: Listing<T>['row'],
): Promise<HttpResponse> {
  try {
    return await page(call, list(call.platform, spanOf(call)), {
      token: ({ place }) => place,
      row: ({ record }) => (isListed(call, record) ? row(record) : undefined),
      order: 'oldest',
      reversible: true,
    });
  } catch (error) {
    throw error instanceof TooLongToReverse ? invalid(`reverse: ${error.message}; ask for one job's`) : error;
  }
}

/** For `pageOf`: records in the order of their making. Indexes all have the same number of digits. */
export const byAge = {
  token: ({ createIndex, id }: { createIndex: number; id: string }): string => `${createIndex}.${id}`,
  name: ({ id }: { id: string }): string => id,
};
