import { type Client, decode } from '../../../src/client/client.ts';
import { ApiError } from '../../../src/client/errors.ts';
import { route, Segments } from '../../../src/client/route.ts';
import { VariableConflict } from '../../../src/wire/cluster.ts';
import { Anything } from '../../../src/wire/fields.ts';
import type { Ref } from '../../places.ts';
import type { Items } from './changes.ts';

/** Each write names the index of what the user was looking at, and 0 for a variable that must not exist. */

/** The body of a conflict is the variable that won, with its values, so it must never be shown as the error. */
const refusedAt = (cas: number) => (error: unknown) => {
  if (!(error instanceof ApiError && error.status === 409)) throw error;
  const lock = decode(error.body, VariableConflict, 'the cluster').Drover?.Reason;
  if (lock) throw new Error(`Nothing was done: ${lock}.`);
  throw new Error(
    cas === 0
      ? 'There is already a variable at this path, so nothing was done.'
      : 'Someone else has just changed this variable, so nothing was done.',
  );
};

const write = (client: Client, method: 'PUT' | 'DELETE', path: string, cas: number, body?: object) =>
  client.write(method, path, Anything, { body, query: { cas } }).catch(refusedAt(cas));

export const putVariable = (client: Client, { id, namespace }: Ref, cas: number, items: Items) =>
  write(client.in(namespace), 'PUT', route`/v1/var/${new Segments(id)}`, cas, { Items: Object.fromEntries(items) });

export const deleteVariable = (client: Client, { id, namespace }: Ref, cas: number) =>
  write(client.in(namespace), 'DELETE', route`/v1/var/${new Segments(id)}`, cas);

export const revertVariable = (client: Client, { id, namespace }: Ref, cas: number, Version: number) =>
  write(client.in(namespace), 'PUT', route`/drover/v1/var/revert/${new Segments(id)}`, cas, { Version });
