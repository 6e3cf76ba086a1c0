import { Client } from '../../src/client/client.ts';
import { ApiError } from '../../src/client/errors.ts';
import { RETRY } from '../../src/client/retry.ts';
import { Anything } from '../../src/wire/fields.ts';
import { Cell } from '../cell.ts';
import { plainTransport } from './transport.ts';

/** Kept for the tab only, so that a token does not outlive the visit. */
const TOKEN_KEY = 'drover.token';

export const storedToken = (): string | undefined => sessionStorage.getItem(TOKEN_KEY) ?? undefined;

export const connect = (signal?: AbortSignal, token = storedToken(), transport = plainTransport): Client =>
  new Client({ address: new URL(location.origin), token, signal, transport });

/** The console asks again by itself, and says meanwhile what is wrong. Only a throttle gets a few quick tries first. */
export const ONCE = { retry: RETRY.briefly };

/** For a list of all the namespaces that the token may see. */
export const EVERYWHERE = { ...ONCE, query: { namespace: '*' } };

export const isDenied = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 403;

export const isMissing = (error: unknown): boolean => error instanceof ApiError && error.status === 404;

export const messageOf = (error: unknown): string =>
  error instanceof ApiError && error.body ? error.reason : error instanceof Error ? error.message : `${error}`;

/** Set while the console asks for a token, with the reason if an earlier one has stopped working. */
export const lockedOut = new Cell<{ reason?: string } | undefined>(undefined);

/** Any valid token may list the regions. */
const tryToken = (token: string | undefined) => connect(undefined, token).read('/v1/regions', Anything, ONCE);

export async function signIn(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error('That is not a token: it should be one word of plain characters.');
  await tryToken(token);
  sessionStorage.setItem(TOKEN_KEY, token);
  lockedOut.set(undefined);
}

export function signOut(reason?: string): void {
  sessionStorage.removeItem(TOKEN_KEY);
  lockedOut.set({ reason });
}

/** After a refusal: tells a token that lacks one permission from one that is absent, expired or deleted. */
export async function checkToken(): Promise<void> {
  const token = storedToken();
  await tryToken(token).catch((error) => {
    if (isDenied(error) && token === storedToken()) signOut(token && messageOf(error));
  });
}
