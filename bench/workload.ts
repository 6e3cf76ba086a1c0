import { CAPABILITIES } from '../src/model/capabilities.ts';
import type { Fingerprint } from '../src/model/fingerprint.ts';

/** The jobs and nodes of every benchmark. */

const TASK_MEMORY_MB = 32;
export const TASKS_PER_NODE = 20;

export interface Shape {
  count: number;
  type?: 'service' | 'batch';
  command?: [string, ...string[]];
  /** More of the group. */
  group?: object;
  task?: object;
}

export function jobOf(ID: string, { count, type = 'service', command = ['/bin/sleep', '3600'], group, task }: Shape) {
  const [program, ...args] = command;
  const Tasks = [
    {
      Name: 't',
      Driver: 'raw_exec',
      Config: { command: program, args },
      LogConfig: { MaxFiles: 1, MaxFileSizeMB: 1 },
      Resources: { CPU: 10, MemoryMB: TASK_MEMORY_MB },
      ...task,
    },
  ];
  const policies = {
    ...(type === 'service' && { Update: { MaxParallel: 0 } }),
    RestartPolicy: { Attempts: 0, Mode: 'fail' },
    ReschedulePolicy: { Attempts: 0, Unlimited: false },
  };
  const TaskGroups = [{ Name: 'g', Count: count, EphemeralDisk: { SizeMB: 10 }, ...policies, Tasks, ...group }];
  return { ID, Name: ID, Type: type, Datacenters: ['dc1'], TaskGroups };
}

const RACKS = 25;

export const fingerprintOf = (at: number): Fingerprint => ({
  name: `fake${at}`,
  datacenter: 'dc1',
  pool: 'default',
  nodeClass: '',
  agentVersion: '0',
  capabilities: Object.keys(CAPABILITIES),
  attributes: { 'kernel.name': 'linux', 'driver.raw_exec': '1' },
  meta: { rack: `r${at % RACKS}` },
  drivers: [{ name: 'raw_exec', healthy: true, description: '' }],
  hostVolumes: [],
  networks: [{ name: 'default', address: '127.0.0.1', device: 'lo' }],
  total: { cpu: 8000, memory: TASK_MEMORY_MB * TASKS_PER_NODE, disk: 100_000, cores: 4 },
  reserved: { cpu: 0, memory: 0, disk: 0 },
  ports: { dynamic: [20_000, 32_000], reserved: [], ephemeral: [[32_768, 60_999]] },
  warnings: [],
});
