import { z } from 'zod';
import { applyNamespace, deleteNamespace, getNamespace, readNamespaces } from '../../control/settings/namespaces.ts';
import { POOL_NAME } from '../../control/settings/pools.ts';
import { matchesGlob } from '../../model/glob.ts';
import { NAMESPACE_NAME, type Namespace, type PoolLimits } from '../../model/namespace.ts';
import { DEFAULT_POOL } from '../../model/pool.ts';
import type { Indexes } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, checked, description, fields, invalid, meta, unsupported } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, found, json, withIndex } from '../reply.ts';
import { A_TOKEN, MANAGEMENT, type Requirement } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';

const SEES: Requirement = {
  name: 'a rule for the namespace',
  scope: 'cluster',
  allows: (held, _, id) => held.seesNamespace(id),
};

/** The namespaces that a request's `namespace` stands for. */
export async function namespacesOf(call: Call): Promise<string[]> {
  if (call.namespace !== ALL_NAMESPACES) return [call.namespace];
  return (await readNamespaces(call.platform)).map(({ name }) => name).filter(call.mayEnter);
}

function capabilitiesOf({ drivers, networkModes, hasCapabilities }: Namespace) {
  const capabilities = {
    EnabledTaskDrivers: drivers.enabled,
    DisabledTaskDrivers: drivers.disabled,
    EnabledNetworkModes: networkModes.enabled,
    DisabledNetworkModes: networkModes.disabled,
  };
  return hasCapabilities || Object.values(capabilities).some((names) => names.length > 0) ? capabilities : null;
}

const shape = (namespace: Namespace) =>
  ({
    Name: namespace.name,
    Description: namespace.description,
    Quota: namespace.quota ?? '',
    Meta: Object.fromEntries(namespace.meta),
    Capabilities: capabilitiesOf(namespace),
    NodePoolConfiguration: namespace.pools && {
      Default: namespace.pools.default,
      Allowed: namespace.pools.allowed,
      Denied: namespace.pools.denied,
    },
    ...indexesOf(namespace),
  }) satisfies wire.Sent<typeof wire.Namespace>;

const nameList = z.array(z.string().max(128)).max(100);
const names = nameList.default([]);

const PoolConfiguration = fields({ Default: z.string().optional(), Allowed: nameList.optional(), Denied: names });

function poolLimitsOf({ Default, Allowed: allowed, Denied: denied }: z.infer<typeof PoolConfiguration>): PoolLimits {
  const own = Default || DEFAULT_POOL;
  if (!POOL_NAME.test(own)) throw invalid("NodePoolConfiguration.Default: expected a node pool's name");
  if (allowed && denied.length > 0) throw invalid('NodePoolConfiguration: give Allowed or Denied, not both');
  if (denied.some((pattern) => matchesGlob(pattern, own))) {
    throw invalid(`NodePoolConfiguration: it denies its own default pool, "${own}"; set Default to another`);
  }
  return { default: own, allowed, denied };
}

const Body = fields({
  Name: z.string().optional(),
  Description: description,
  Meta: meta,
  Capabilities: fields({
    EnabledTaskDrivers: names,
    DisabledTaskDrivers: names,
    EnabledNetworkModes: names,
    DisabledNetworkModes: names,
  }).optional(),
  Quota: z.string().max(128).optional(),
  NodePoolConfiguration: PoolConfiguration.optional(),
  VaultConfiguration: unsupported("a namespace cannot limit Vault clusters; bind Vault's roles to nomad_namespace"),
  ConsulConfiguration: unsupported('Drover does not use Consul'),
});

/** A namespace from Nomad's JSON. `id` is its name in the path, if it has one. */
export function readNamespaceBody(json: unknown, id = ''): Omit<Namespace, keyof Indexes> {
  const { Name: name = id, Description, Quota, Meta, Capabilities: may, NodePoolConfiguration } = checked(Body, json);
  if (!NAMESPACE_NAME.test(name)) throw invalid('Name: expected 1 to 128 letters, digits and dashes');
  if (id && id !== name) throw invalid('Name: it differs from the one in the path');
  const drivers = { enabled: may?.EnabledTaskDrivers ?? [], disabled: may?.DisabledTaskDrivers ?? [] };
  const networkModes = { enabled: may?.EnabledNetworkModes ?? [], disabled: may?.DisabledNetworkModes ?? [] };
  const pools = NodePoolConfiguration && poolLimitsOf(NodePoolConfiguration);
  return {
    name,
    description: Description,
    meta: Meta,
    drivers,
    networkModes,
    hasCapabilities: may !== undefined,
    quota: Quota || undefined,
    pools,
  };
}

async function apply(call: Call) {
  const applied = await applyNamespace(call, readNamespaceBody(bodyOf(call.request, z.unknown()), call.id));
  return withIndex(empty(), applied.modifyIndex);
}

export const NAMESPACES = [
  route('GET /v1/namespaces', A_TOKEN, async (call) => {
    const seen = (await readNamespaces(call.platform)).filter(({ name }) => call.permissions.seesNamespace(name));
    return pageOf(call, seen, { token: ({ name }) => name, row: shape });
  }),

  route('GET /v1/namespace/:id', SEES, async ({ platform, id }) => {
    const namespace = found(await getNamespace(platform, id), 'namespace');
    return json(shape(namespace), namespace.modifyIndex);
  }),

  route('PUT /v1/namespace', MANAGEMENT, apply),
  route('PUT /v1/namespace/:id', MANAGEMENT, apply),
  route('DELETE /v1/namespace/:id', MANAGEMENT, (call) => deleteNamespace(call, call.id).then(empty)),
];
