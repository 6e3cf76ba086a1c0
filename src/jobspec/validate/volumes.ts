import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import { csiVolumesOf, type VolumeRequest, volumeIdFor } from '../../model/job/volumes.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { ACCESS_MODES, AccessMode, isReaderOnly, VOLUME_ID, VOLUME_ID_RULE } from '../../model/volume.ts';
import { FILE_SYSTEMS, mountFlagProblem } from '../../model/volume-mount.ts';
import { isSole } from '../../model/volume-use.ts';
import { uniqueNames } from './names.ts';

export function validateVolumes(group: TaskGroup, job: Job, place: JobLocation): void {
  if (csiVolumesOf(group).length > JOB_LIMITS.volumesPerGroup)
    place.at('Volumes').problem(`a group may have at most ${JOB_LIMITS.volumesPerGroup} volumes of type "csi"`);
  const unique = uniqueNames('volume block with the source');
  for (const [name, volume] of Object.entries(group.Volumes)) {
    const at = place.at('Volumes', name);
    if (volume.Type === 'host') {
      checkHostVolume(volume, at);
      continue;
    }
    if (VOLUME_ID.test(volumeIdFor(volume, 0))) unique(volumeIdFor(volume, 0), at.at('Source'));
    else if (volume.Source) at.at('Source').problem(`must be a volume's ID: ${VOLUME_ID_RULE}`);
    checkModes(volume, at);
    checkMountOptions(volume, at.at('MountOptions'));
    checkSharing(volume, group, job, at);
  }
}

function checkHostVolume({ PerAlloc, MountOptions, AccessMode, AttachmentMode }: VolumeRequest, at: JobLocation): void {
  if (PerAlloc) at.at('PerAlloc').problem('per_alloc host volumes are not supported; use a volume of type "csi"');
  if (MountOptions) at.at('MountOptions').problem('a host volume takes no mount_options');
  if (AccessMode) at.at('AccessMode').warn('access_mode has no effect on a host volume; use read_only');
  if (!['', 'file-system'].includes(AttachmentMode))
    at.at('AttachmentMode').warn('attachment_mode has no effect on a host volume');
}

function checkModes({ AccessMode: mode, AttachmentMode, ReadOnly }: VolumeRequest, at: JobLocation): void {
  if (!AccessMode.safeParse(mode).success) {
    const hint = didYouMean(mode, ACCESS_MODES);
    at.at('AccessMode').problem(`a volume of type "csi" needs one of ${ACCESS_MODES.join(', ')}${hint}`);
  } else if (isReaderOnly(mode) && !ReadOnly) at.at('AccessMode').problem(`${mode} needs read_only = true`);
  if (AttachmentMode === 'block-device')
    at.at('AttachmentMode').problem('block-device is not supported: a task is given a mounted "file-system"');
  else if (AttachmentMode !== 'file-system')
    at.at('AttachmentMode').problem('a volume of type "csi" needs attachment_mode = "file-system"');
}

function checkMountOptions({ MountOptions }: VolumeRequest, at: JobLocation): void {
  if (!MountOptions) return;
  const { FSType, MountFlags } = MountOptions;
  if (FSType && !FILE_SYSTEMS.some((each) => each === FSType))
    at.at('FSType').problem(`${quote(FSType)} is not supported; use ${FILE_SYSTEMS.join(', ')}`);
  for (const problem of MountFlags.flatMap((flag) => mountFlagProblem(flag) ?? []))
    at.at('MountFlags').problem(problem);
}

/** Nomad takes a group whose allocations would wait for each other's volume for ever, so that draws only a warning. */
function checkSharing(volume: VolumeRequest, { Count, Update }: TaskGroup, job: Job, at: JobLocation): void {
  const [isSystem, hasCanaries] = [job.Type.startsWith('sys'), (Update?.Canary ?? 0) > 0];
  if (volume.PerAlloc) {
    if (isSystem) at.at('PerAlloc').problem(`cannot be used in a ${job.Type} job, whose allocations have no index`);
    else if (hasCanaries) at.at('PerAlloc').problem('cannot be used with canaries, which would have no volume');
    return;
  }
  const accessMode = AccessMode.safeParse(volume.AccessMode).data;
  if (!accessMode || !isSole({ accessMode, readOnly: volume.ReadOnly })) return;
  const alone = `one allocation at a time can use a ${accessMode} volume`;
  if (isSystem) at.warn(`${alone}, so the job will run on one node only`);
  else if (Count > 1)
    at.warn(`${alone}, so ${Count - 1} of ${Count} will wait; set per_alloc = true to give each its own`);
  else if (hasCanaries) at.warn(`${alone}, so a canary cannot start and an update will stall; set canary = 0`);
}
