import { Option } from '@commander-js/extra-typings';
import type { Client, Query, Schema } from '../client/client.ts';
import { positiveNumber } from './arguments.ts';
import type { Block } from './output/text.ts';
import type { Session } from './session.ts';

export const perPageOption = () =>
  new Option('--per-page <count>', 'only so many, the newest').argParser(positiveNumber);
export const pageTokenOption = () => new Option('--page-token <token>', 'go on from where an earlier page ended');

interface Paging {
  perPage?: number;
  pageToken?: string;
}

const noteMore = (session: Session, nextToken: string | undefined) =>
  nextToken && session.terminal.note(`There are more. For the next page, add --page-token ${nextToken}`);

/** Shows a list that comes newest first: `--per-page` rows of it, or else `usual` many, or else all. */
export async function showNewest<T>(
  session: Session,
  list: { client: Client; path: string; item: Schema<T>; query: Query; view(rows: T[]): Block },
  { perPage, pageToken = '' }: Paging,
  usual?: number,
): Promise<void> {
  const query = { ...list.query, next_token: pageToken };
  const reply = await list.client.list(list.path, list.item, { query, most: perPage ?? usual });
  await session.show(reply, (rows) => [list.view(rows)]);
  noteMore(session, reply.nextToken);
}

/** Shows a list: whole, or with `--per-page` its newest rows and how to get those before them. */
export async function showList<T>(
  session: Session,
  list: { path: string; item: Schema<T>; query: Query; view(rows: T[]): Block },
  { perPage, pageToken }: Paging,
): Promise<void> {
  const paged = perPage !== undefined || pageToken !== undefined;
  const query = { ...list.query, ...(paged && { reverse: true, next_token: pageToken ?? '' }) };
  const reply = await session.client.list(list.path, list.item, { query, most: perPage });
  await session.show(reply, (rows) => [list.view(rows)]);
  noteMore(session, reply.nextToken);
}
