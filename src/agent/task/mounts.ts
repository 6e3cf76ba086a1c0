import { posix } from 'node:path';
import type { Task } from '../../model/job.ts';
import { type Mount, PermanentError } from '../drivers/driver.ts';
import type { AllocationFacts } from './environment.ts';
import { interpolate, type Variables } from './interpolation.ts';

/** A mount is read-only if the host, the group or the task says so. */
export function mountsOf(
  { group, node, assignment, volumePaths }: AllocationFacts,
  task: Task,
  variables: Variables,
): Mount[] {
  return task.VolumeMounts.map((mount) => {
    const name = interpolate(mount.Volume, variables);
    const volume = Object.hasOwn(group.Volumes, name) ? group.Volumes[name] : undefined;
    const path = volumePaths?.get(name);
    const isOnHost = !volume?.Type || volume.Type === 'host';
    const onHost = isOnHost
      ? node.fingerprint.hostVolumes.find((each) => each.name === volume?.Source)
      : path && { path, readOnly: assignment.volumes?.find((each) => each.name === name)?.readOnly === true };
    if (!volume || !onHost)
      throw new PermanentError(`this node has no ${isOnHost ? 'host ' : ''}volume "${volume?.Source ?? name}"`);
    return {
      hostPath: onHost.path,
      taskPath: posix.resolve('/', interpolate(mount.Destination, variables)),
      readOnly: onHost.readOnly || volume.ReadOnly || mount.ReadOnly,
      propagation: mount.PropagationMode,
      selinuxLabel: mount.SELinuxLabel,
    };
  });
}
