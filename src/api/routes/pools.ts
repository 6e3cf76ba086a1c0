import { z } from 'zod';
import { denied } from '../../control/access/tokens.ts';
import {
  applyPool,
  deletePool,
  getPool,
  POOL_NAME,
  readPools,
  replaceJoinToken,
} from '../../control/settings/pools.ts';
import { HOUR } from '../../model/job/duration.ts';
import { ALL_POOLS } from '../../model/node.ts';
import type { Pool } from '../../model/pool.ts';
import type { Indexes } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import type { JoinToken } from '../../wire/node.ts';
import { bodyOf, checked, description, duration, fields, invalid, meta, unsupported } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, found, json, withIndex } from '../reply.ts';
import { A_TOKEN, MANAGEMENT, type Requirement } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';
import { listJobs } from './job-reads.ts';
import { listNodeStubs } from './nodes.ts';

const onPool = (capability: 'read' | 'write' | 'delete'): Requirement => ({
  name: `${capability} on the node pool`,
  scope: 'cluster',
  allows: (held, _, id) => held.onPool(id || undefined, capability),
});

const POOL_AND_NODES: Requirement = {
  name: 'read on the node pool, and node:read',
  scope: 'cluster',
  allows: (held, _, id) => held.onPool(id, 'read') && held.inArea('node', 'read'),
};

export const poolShape = (pool: Pool) =>
  ({
    Name: pool.name,
    Description: pool.description,
    Meta: Object.fromEntries(pool.meta),
    SchedulerConfiguration: null,
    ...indexesOf(pool),
  }) satisfies wire.Sent<typeof wire.NodePool>;

const requirePool = async ({ platform, id }: Call): Promise<Pool> => found(await getPool(platform, id), 'node pool');

/** What Nomad prints for a pool that never asked for a lifetime. */
const NOMADS_IDENTITY_TTL = 24 * HOUR;

const Body = fields({
  Name: z.string().optional(),
  Description: description,
  Meta: meta,
  SchedulerConfiguration: unsupported("a pool has no scheduler settings of its own; set the cluster's"),
  NodeIdentityTTL: duration
    .refine((ttl) => ttl === 0 || ttl === NOMADS_IDENTITY_TTL, "a node's secret does not expire; revoke it instead")
    .optional(),
});

/** A pool from Nomad's JSON. `id` is its name in the path, if it has one. */
export function readPoolBody(json: unknown, id = ''): Omit<Pool, keyof Indexes> {
  const { Name: name = id, Description, Meta } = checked(Body, json);
  if (!POOL_NAME.test(name)) throw invalid('Name: expected 1 to 128 letters, digits, dashes and underscores');
  if (id && id !== name) throw invalid('Name: it differs from the one in the path');
  return { name, description: Description, meta: Meta };
}

async function apply(call: Call) {
  const pool = readPoolBody(bodyOf(call.request, z.unknown()), call.id);
  if (!call.permissions.onPool(pool.name, 'write')) throw denied(`this needs write on node pool "${pool.name}"`);
  return withIndex(empty(), (await applyPool(call, pool)).modifyIndex);
}

export const POOLS = [
  route('GET /v1/node/pools', A_TOKEN, async (call) => {
    const seen = (await readPools(call.platform)).filter(({ name }) => call.permissions.onPool(name, 'read'));
    return pageOf(call, seen, { token: ({ name }) => name, row: poolShape });
  }),

  route('GET /v1/node/pool/:id', onPool('read'), async (call) => {
    const pool = await requirePool(call);
    return json(poolShape(pool), pool.modifyIndex);
  }),

  route('GET /v1/node/pool/:id/nodes', POOL_AND_NODES, async (call) => {
    const { name } = await requirePool(call);
    return listNodeStubs(call, ({ fingerprint }) => name === ALL_POOLS || fingerprint.pool === name);
  }),

  route('GET /v1/node/pool/:id/jobs', onPool('read'), async (call) => {
    const { name } = await requirePool(call);
    const namespace = call.request.query.get('namespace') || ALL_NAMESPACES;
    return listJobs(call, namespace, (head) => head.pool === name && call.permissions.onJob(head, 'list-jobs'));
  }),

  route('PUT /v1/node/pools', onPool('write'), apply),
  route('PUT /v1/node/pool/:id', onPool('write'), apply),
  // Whoever holds the token draws the pool's jobs and their variables, which is more than `write` on a pool grants.
  route('PUT /drover/v1/node/pool/:id/join-token', MANAGEMENT, async (call) => {
    if (!POOL_NAME.test(call.id)) throw invalid("a pool's name is 1 to 128 letters, digits, dashes and underscores");
    return json({ JoinToken: await replaceJoinToken(call, call.id) } satisfies wire.Sent<typeof JoinToken>);
  }),
  route('DELETE /v1/node/pool/:id', onPool('delete'), (call) => deletePool(call, call.id).then(empty)),
];
