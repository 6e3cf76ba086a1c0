import type { z } from 'zod';
import type { Platform } from '../../platform/platform.ts';
import type { Caller } from '../access/tokens.ts';
import type { Operator } from '../commit.ts';

/** What the operator has allowed a load to set going. */
export interface Terms {
  start: readonly ('services' | 'periodic' | 'batch')[];
  reviveTokens: boolean;
}

export interface Loading {
  operator: Operator & Caller;
  platform: Platform;
  terms: Terms;
  /** Set for a plan: the values that it will have written by now, by `ref`. */
  planned?: ReadonlyMap<string, unknown>;
}

/** What loading a value would do. Only a change has a `write`. */
export type Judgement = { notes?: string[] } & (
  | { action: 'keep' | 'hold' }
  | { action: 'create' | 'replace' | 'start'; index: number; write(): Promise<unknown> }
);

/** A thing to save. Only the ones that fit a page are read. */
export interface Found<T> {
  /** Where a page that starts with it starts, and what it is called if it cannot be read. */
  at: string;
  /** Its value, which is undefined if it is not worth saving or has just been deleted. */
  read(): Promise<T | undefined> | T | undefined;
}

/** One kind of thing that people make: how it is saved, and how it is loaded. */
export interface Kind<T = unknown> {
  name: string;
  /** The kinds of record that loading it brings back. */
  records: readonly string[];
  /** A saved value holds its secrets in the clear, and no index or key of the cluster that it came from. */
  schema: z.ZodType<T>;
  nameOf(value: T): string;
  /** Each as `ref` names it: what must be there first, what it can wait for, and the job that it belongs to. */
  links?(value: T): { needs?: string[] | undefined; uses?: string[] | undefined; of?: string | undefined };
  list(platform: Platform, from: string): AsyncIterable<Found<T>> | Iterable<Found<T>>;
  /** For a kind that others need. */
  has?(platform: Platform, name: string): Promise<unknown>;
  /** Throws a `Rejection` if the value cannot be loaded. It writes nothing. */
  judge(loading: Loading, value: T): Promise<Judgement>;
}

export const within = (namespace: string, name: string): string => `${namespace}/${name}`;

/** A namespace holds no slash, so the first one ends it. */
export function parted(name: string): [namespace: string, name: string] {
  const [namespace = '', ...rest] = name.split('/');
  return [namespace, rest.join('/')];
}

export const ref = (kind: string, name: string): string => `${kind} ${name}`;

export const hold = (note: string): Judgement => ({ action: 'hold', notes: [note] });
