import { expect } from 'vitest';
import { api, eventually, submit, task } from './jobs.ts';
import { shell } from './rig/guest.ts';

/** Waits until an earlier file's volumes are unplugged, since the guest misses a device that is plugged in meanwhile. */
export const awaitNoDisks = () => eventually(async () => expect(await shell('ls /sys/class/nvme')).toBe('nvme0'));

/** Makes a volume, and gives the provider's ID for it. */
export async function createVolume(ID: string, more = {}): Promise<string> {
  const RequestedCapabilities = [{ AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }];
  const Volumes = [{ ID, PluginID: 'ebs', RequestedCapacityMin: 2 ** 30, RequestedCapabilities, ...more }];
  await api('PUT', `/v1/volume/csi/${ID}/create`, { Volumes });
  return (await api('GET', `/v1/volume/csi/${ID}`)).ExternalID;
}

/** Submits a job of one task, which has the volume at `/data`. Gives the task. */
export async function submitWithVolume(name: string, driver: string, Source: string, script: string, more = {}) {
  const VolumeMounts = driver === 'raw_exec' ? [] : [{ Volume: 'data', Destination: '/data' }];
  const mounting = task(name, driver, script, { VolumeMounts, ...more });
  const data = { Name: 'data', Type: 'csi', Source, AccessMode: 'single-node-writer', AttachmentMode: 'file-system' };
  await submit(name, [mounting], { group: { Volumes: { data } } });
  return mounting;
}
