import { z } from 'zod';
import {
  type Checked,
  deleteVariable,
  getVariable,
  putVariable,
  variablesOf,
} from '../../control/discovery/variables.ts';
import type { VariableHeader } from '../../model/variable.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, entries, fields, invalid, queryCount, queryOf, unsupported } from '../input.ts';
import { page, spanOf, splitToken } from '../page.ts';
import { empty, found, json } from '../reply.ts';
import type { Requirement } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { stampsOf } from '../shapes/stamps.ts';
import { namespacesOf } from './namespaces.ts';

const onPath = (capability: 'read' | 'write' | 'destroy'): Requirement => ({
  name: `${capability} on the variable`,
  scope: 'query',
  allows: (held, namespace = '', path) => held.onVariable(namespace, path, capability),
});

const TO_LIST: Requirement = {
  name: 'a rule',
  scope: 'list',
  allows: (held, namespace) => held.seesNamespace(namespace),
};

const header = (variable: VariableHeader) => ({
  Namespace: variable.namespace,
  Path: variable.path,
  ...stampsOf(variable),
});

/** A caller who may write but not read is not shown the items, least of all those that won a conflict. */
function shown({ permissions, namespace, id: path }: Call, variable: Checked['variable']) {
  if (!variable) return header({ namespace, path, createIndex: 0, modifyIndex: 0 });
  const items = permissions.onVariable(namespace, path, 'read') ? variable.items : undefined;
  return { ...header(variable), Items: items && Object.fromEntries(items) } satisfies wire.Sent<typeof wire.Variable>;
}

const outcome = (call: Call, { done, variable }: Checked) => ({
  ...json(shown(call, variable), variable?.modifyIndex ?? 0),
  status: done ? 200 : 409,
});

const NO_LOCKS = 'Drover has no variable locks; use check-and-set';
const Body = fields({ Items: entries(z.string()), Lock: unsupported(NO_LOCKS) });
const LOCKING = ['lock-acquire', 'lock-release', 'lock-renew'];

function expectedIndex({ request }: Call): number | undefined {
  if (LOCKING.some((name) => request.query.has(name))) throw invalid(NO_LOCKS);
  return queryOf(request, z.object({ cas: queryCount.optional() })).cas;
}

/** Lists variables by namespace and path, from the request's `next_token`. */
export async function* listVariables(call: Call, prefix: string, from = ''): AsyncGenerator<VariableHeader> {
  const [firstNamespace, firstPath] = splitToken(from);
  for (const namespace of await namespacesOf(call)) {
    if (namespace < firstNamespace) continue;
    yield* variablesOf(call.platform, namespace, { prefix, from: namespace === firstNamespace ? firstPath : '' });
  }
}

export const VARIABLES = [
  route('GET /v1/vars', TO_LIST, (call) => {
    const { prefix, from } = spanOf(call);
    return page(call, listVariables(call, prefix, from), {
      token: ({ namespace, path }) => `${namespace}.${path}`,
      row: (each) => (call.permissions.onVariable(each.namespace, each.path, 'list') ? header(each) : undefined),
    });
  }),

  route('GET /v1/var/*id', onPath('read'), async (call) => {
    const variable = found(await getVariable(call.platform, { namespace: call.namespace, path: call.id }), 'variable');
    return json(shown(call, variable), variable.modifyIndex);
  }),

  route('PUT /v1/var/*id', onPath('write'), async (call) => {
    const { namespace, id: path } = call;
    const expected = expectedIndex(call);
    return outcome(call, await putVariable(call, { namespace, path }, bodyOf(call.request, Body).Items, expected));
  }),

  route('DELETE /v1/var/*id', onPath('destroy'), async (call) => {
    const checked = await deleteVariable(call, { namespace: call.namespace, path: call.id }, expectedIndex(call));
    return checked.done ? { ...empty(), status: 204 } : outcome(call, checked);
  }),
];
