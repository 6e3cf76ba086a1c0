import { sha256 } from '../../model/digest.ts';
import { ALL_POOLS } from '../../model/node.ts';
import { DEFAULT_POOL, type Pool } from '../../model/pool.ts';
import type { Indexes } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { tryWrite } from '../../store/core/access.ts';
import { collect } from '../../store/core/listing.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { pools } from '../../store/registries.ts';
import { commit, type Operator } from '../commit.ts';
import { findLiveJob } from '../jobs/live-jobs.ts';
import { Rejection } from '../rejection.ts';

export const POOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;

const BUILT_IN: Pool[] = [
  { name: ALL_POOLS, description: 'Every node of the cluster' },
  { name: DEFAULT_POOL, description: 'The pool of nodes and jobs that name no other' },
].map((pool) => ({ ...pool, meta: [], createIndex: 1, modifyIndex: 1 }));

const builtIn = (name: string): Pool | undefined => BUILT_IN.find((pool) => pool.name === name);

function checkChangeable(name: string): void {
  if (builtIn(name)) throw new Rejection('invalid', `node pool "${name}" is built in, and cannot be changed`);
}

export const getPool = async (platform: Platform, name: string): Promise<Pool | undefined> =>
  builtIn(name) ?? (POOL_NAME.test(name) ? pools.get(platform, name) : undefined);

export const readPools = async (platform: Platform): Promise<Pool[]> => [
  ...BUILT_IN,
  ...(await collect(pools.list(platform))),
];

/** Makes a pool's record if need be: a pool exists once a node has named it. */
export async function ensurePool(platform: Platform, name: string): Promise<void> {
  if (await getPool(platform, name)) return;
  const pool = { name, description: '', meta: [], ...indexesAfter(platform, undefined) };
  await tryWrite(platform, [pools.put(undefined, pool)]);
}

export function applyPool(operator: Operator, settings: Omit<Pool, keyof Indexes>): Promise<Pool> {
  const { platform } = operator;
  return commit(operator, { code: 'pool.apply', name: settings.name }, async () => {
    checkChangeable(settings.name);
    const read = await pools.get(platform, settings.name);
    const pool = { ...read, ...settings, ...indexesAfter(platform, read) };
    return { operations: [pools.put(read, pool)], result: pool };
  });
}

/** Makes a pool's join token in place of its last, and the pool if need be. Only the token's hash is stored. */
export function replaceJoinToken(operator: Operator, name: string): Promise<string> {
  const { platform } = operator;
  const token = platform.random.uuid();
  return commit(operator, { code: 'pool.join-token', name }, async () => {
    if (name === DEFAULT_POOL) throw new Rejection('invalid', `the pool "${name}" takes the cluster's own join token`);
    checkChangeable(name);
    const read = await pools.get(platform, name);
    const pool = {
      name,
      description: '',
      meta: [],
      ...read,
      joinTokenHash: sha256(token),
      ...indexesAfter(platform, read),
    };
    return { operations: [pools.put(read, pool)], result: token };
  });
}

export function deletePool(operator: Operator, name: string): Promise<void> {
  const { platform } = operator;
  return commit(operator, { code: 'pool.delete', name }, async () => {
    checkChangeable(name);
    const read = await pools.get(platform, name);
    if (!read) throw new Rejection('notFound', 'node pool not found');
    const node = (await readAllLedgers(platform)).find(({ pool, status }) => pool === name && status !== 'retired');
    if (node) throw new Rejection('invalid', `node pool "${name}" still has node ${node.nodeId}`);
    const job = await findLiveJob(platform, { pool: name });
    if (job) throw new Rejection('invalid', `node pool "${name}" still has job "${job.jobId}"; stop it first`);
    return { operations: [pools.delete(read)], result: undefined };
  });
}
