import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Client } from '../../src/client/client.ts';
import { type ActionName, Allowed } from '../../src/wire/overview.ts';
import { ONCE } from './session.ts';

export const ANY_NAMESPACE = '*';

/** The server judges the token's policies, which may name jobs and variables. The console only offers what it is told. */
export const readAllowed = (client: Client, namespace: string, query: { job?: string; path?: string } = {}) =>
  client.in(namespace).read('/drover/v1/overview/allowed', Allowed, { ...ONCE, query });

/** What the token may do to the subject of the page. */
export const AllowedHere = createContext<Allowed>({ Actions: [], Needs: {} });

export const useMay = (action: ActionName): boolean => useContext(AllowedHere).Actions.includes(action);

/** Why the token may not take an action, or nothing if it may. */
export function useRefusal(action: ActionName): string | undefined {
  const { Actions, Needs } = useContext(AllowedHere);
  return Actions.includes(action) ? undefined : `This token may not do that. It needs ${Needs[action]}.`;
}
