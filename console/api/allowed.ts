import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Client } from '../../src/client/client.ts';
import { type ActionName, Allowed } from '../../src/wire/overview.ts';
import { ONCE } from './session.ts';

export const ANY_NAMESPACE = '*';

/** The server judges the token's policies. The console only offers what it is told. */
export const readAllowed = async (client: Client, namespace: string): Promise<string[]> =>
  (await client.in(namespace).read('/drover/v1/overview/allowed', Allowed, ONCE)).Actions;

/** What the token may do to the subject of the page. */
export const AllowedHere = createContext<string[]>([]);

export const useMay = (action: ActionName): boolean => useContext(AllowedHere).includes(action);
