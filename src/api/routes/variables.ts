import { z } from 'zod';
import { withLiveLock } from '../../control/discovery/lock-state.ts';
import { revertVariable, variableHistory } from '../../control/discovery/variable-versions.ts';
import {
  deleteVariable,
  type Expecting,
  getVariable,
  patchVariable,
  putVariable,
  variablesOf,
} from '../../control/discovery/variables.ts';
import { isNomadsIndex } from '../../model/stamp.ts';
import type { VariableHeader } from '../../model/variable.ts';
import { isPrintedByNomad } from '../exports.ts';
import { bodyOf, entries, fields, queryCount, queryOf } from '../input.ts';
import { page, spanOf, splitToken } from '../page.ts';
import { empty, found, json } from '../reply.ts';
import type { Requirement } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { outcome, variableHeader, versionField, wholeVariable } from '../shapes/variable.ts';
import { namespacesOf } from './namespaces.ts';
import { answerForLock, namedLock } from './variable-locks.ts';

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

const Patch = fields({
  Items: entries(z.string().nullable()).refine((items) => items.length > 0, 'name at least one item'),
});
const Revert = fields({ Version: z.int().min(1).optional() });
const Body = fields({ Items: entries(z.string()) });

const expectedIndex = ({ request }: Call) => queryOf(request, z.object({ cas: queryCount.optional() })).cas;
const expecting = (call: Call): Expecting => ({
  index: expectedIndex(call),
  lock: namedLock(call),
});

/** The stock command sends a file's index and lock along. Nomad's stand for nothing here, so they ask for a new variable. */
function expectingOfExport(call: Call): Expecting {
  const index = expectedIndex(call);
  return { index: index !== undefined && isNomadsIndex(index) ? 0 : index };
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
      async row(each) {
        if (!call.permissions.onVariable(each.namespace, each.path, 'list')) return undefined;
        return variableHeader(call, call.permissions.management ? await withLiveLock(call.platform, each) : each);
      },
    });
  }),

  route('GET /v1/var/*id', onPath('read'), async (call) => {
    const variable = found(await getVariable(call.platform, { namespace: call.namespace, path: call.id }), 'variable');
    return json(wholeVariable(call, variable), variable.modifyIndex);
  }),

  route('PUT /v1/var/*id', onPath('write'), async (call) => {
    const { namespace, id: path } = call;
    const ofLock = answerForLock(call);
    if (ofLock) return ofLock;
    const expected = isPrintedByNomad(call) ? expectingOfExport(call) : expecting(call);
    const checked = await putVariable(call, { namespace, path }, bodyOf(call.request, Body).Items, expected);
    return outcome(call, checked, { toHolder: expected.lock !== undefined });
  }),

  route('DELETE /v1/var/*id', onPath('destroy'), async (call) => {
    const checked = await deleteVariable(call, { namespace: call.namespace, path: call.id }, expectedIndex(call));
    return checked.done ? { ...empty(), status: 204 } : outcome(call, checked);
  }),

  route('PUT /drover/v1/var/items/*id', onPath('write'), async (call) => {
    const { namespace, id: path, request } = call;
    const checked = await patchVariable(call, { namespace, path }, bodyOf(request, Patch).Items, expecting(call));
    return outcome(call, checked, { withVersion: true });
  }),

  route('GET /drover/v1/var/versions/*id', onPath('read'), async (call) => {
    const versions = await variableHistory(call.platform, { namespace: call.namespace, path: call.id });
    return json(
      versions.map((each) => ({ ...wholeVariable(call, { ...each, lock: undefined }), ...versionField(each) })),
      versions[0]?.modifyIndex,
    );
  }),

  route('PUT /drover/v1/var/revert/*id', onPath('write'), async (call) => {
    const { namespace, id: path, request } = call;
    const checked = await revertVariable(call, { namespace, path }, bodyOf(request, Revert).Version, expecting(call));
    return outcome(call, checked, { withVersion: true });
  }),
];
