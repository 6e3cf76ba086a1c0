import * as z from 'zod';
import { blocksIn, labelledBlocksIn } from '../jobspec/document.ts';
import type { Json, JsonObject } from '../model/job/field.ts';
import type { Session } from './session.ts';
import { block, read } from './specifications.ts';

/** Reads Nomad's quota files, and what `quota inspect` prints. */

const amount = (what: string) => z.int(`${what}: 0 for no limit, or -1 to allow none`).optional();

const isEmpty = (value: unknown): boolean =>
  !value || (typeof value === 'object' && Object.values(value).every(isEmpty));
const notEnforced = (key: string) =>
  z
    .unknown()
    .refine(isEmpty, `Drover does not enforce ${key} in a quota; remove it`)
    .transform(() => undefined)
    .optional();

const RegionLimit = block(
  {
    CPU: amount('cpu must be a whole number of MHz'),
    Cores: amount('cores must be a whole number'),
    MemoryMB: amount('memory must be a whole number of MiB'),
    MemoryMaxMB: amount('memory_max must be a whole number of MiB'),
    Devices: notEnforced('device'),
    Storage: notEnforced('storage'),
    NodePools: notEnforced('node_pool'),
    Networks: notEnforced('network'),
    DiskMB: notEnforced('disk'),
    SecretsMB: notEnforced('secrets'),
    NUMA: notEnforced('numa'),
    IOPS: notEnforced('iops'),
  },
  {
    memory: 'MemoryMB',
    memorymax: 'MemoryMaxMB',
    device: 'Devices',
    nodepool: 'NodePools',
    network: 'Networks',
    disk: 'DiskMB',
    secrets: 'SecretsMB',
  },
);

const Limit = block({
  Region: z.string('a limit needs region = "global"'),
  RegionLimit: RegionLimit.optional(),
  VariablesLimit: notEnforced('variables_limit'),
});

const Quota = block(
  {
    Name: z.string('it is missing').min(1),
    Description: z.string().optional(),
    Limits: z.preprocess((value: Json) => blocksIn(value) ?? value, z.array(Limit)).optional(),
  },
  { limit: 'Limits' },
);

function unwrap(data: JsonObject): JsonObject {
  const [spec] = blocksIn(data.Spec) ?? [];
  const [labelled, ...others] = labelledBlocksIn(data.quota) ?? [];
  const isAlone = Object.keys(data).length === 1 && others.length === 0;
  return spec ?? (labelled && isAlone ? { ...labelled[1], Name: labelled[0] } : data);
}

export const readQuota = (session: Session, path: string) => read(session, path, Quota, unwrap);
