import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { CAPABILITIES } from '../../src/model/capabilities.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const ns = (ms) => ms * 1e6;

export const NO_ROLLOUT = { Update: { MaxParallel: 0 } };
export const staticPort = (Value) => ({ Networks: [{ ReservedPorts: [{ Label: 'http', Value }] }] });
export const DYNAMIC_PORT = { Networks: [{ DynamicPorts: [{ Label: 'http' }] }] };
export const constraint = (LTarget, Operand, RTarget = '') => ({ Constraints: [{ LTarget, Operand, RTarget }] });

/** Changing `image` calls for new allocations. */
export function groupOf({ Name = 'g', image = 'one', cpu = 100, memory = 100, task = {}, ...group } = {}) {
  const Resources = { CPU: cpu, MemoryMB: memory };
  return {
    Name,
    EphemeralDisk: { SizeMB: 10 },
    Tasks: [
      {
        Name: 't',
        Driver: 'raw_exec',
        Config: { command: image },
        LogConfig: { MaxFiles: 1, MaxFileSizeMB: 1 },
        Resources,
        ...task,
      },
    ],
    ...group,
  };
}

/** A stored job of one group. */
export function jobOf(ID, group = {}, job = {}) {
  const prepared = prepareJob({ ID, TaskGroups: [groupOf(group)], ...job });
  if (!prepared.ok) throw new Error(prepared.problems.join('\n'));
  return prepared.job;
}

export function fingerprintOf(name, { cpu = 10_000, memory = 10_000, disk = 100_000, ports = {}, ...rest } = {}) {
  return {
    name,
    datacenter: 'dc1',
    pool: 'default',
    nodeClass: '',
    agentVersion: 'test',
    capabilities: Object.keys(CAPABILITIES),
    attributes: { 'kernel.name': 'linux' },
    meta: {},
    drivers: [{ name: 'raw_exec', healthy: true, description: '' }],
    hostVolumes: [],
    networks: [{ name: 'default', address: '127.0.0.1', device: 'lo' }],
    total: { cpu, memory, disk, cores: 4 },
    reserved: { cpu: 0, memory: 0, disk: 0 },
    ports: { dynamic: [20000, 32000], reserved: [], ephemeral: [[32768, 60999]], ...ports },
    warnings: [],
    ...rest,
  };
}
