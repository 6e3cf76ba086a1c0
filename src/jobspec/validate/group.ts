import { DISK_LIMITS } from '../../model/disk.ts';
import type { JobLocation } from '../../model/job/findings.ts';
import { excessOfVariables } from '../../model/job/variable-count.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { barToOverlap } from '../../model/overlap.ts';
import { validateGang } from './gang.ts';
import { checkName, checkNoNul, uniqueNames } from './names.ts';
import { validateNetworks } from './networks.ts';
import { validatePlacement } from './placement.ts';
import { validatePolicies } from './policies.ts';
import { validateServices } from './services.ts';
import { validateTask } from './task.ts';
import { validateVolumes } from './volumes.ts';

export function validateGroup(group: TaskGroup, job: Job, place: JobLocation): void {
  checkName(group.Name, place.at('Name'));
  checkNoNul(group.Meta, place.at('Meta'));
  const excess = excessOfVariables(job, group);
  if (excess) place.problem(excess);
  checkCount(group, job, place);
  if (group.MaxRunDuration !== null && !job.Type.endsWith('batch')) {
    place.at('MaxRunDuration').problem('needs type "batch" or "sysbatch"');
  }
  checkDisk(group, job, place);
  checkOverlap(group, job, place);
  validateGang(group, job, place);
  validatePlacement(group, job, place);
  validatePolicies(group, job, place);
  validateNetworks(group, place);
  validateServices(group, place);
  validateVolumes(group, job, place);
  checkTasks(group, job, place);
}

function checkCount({ Count, Scaling }: TaskGroup, job: Job, place: JobLocation): void {
  if (job.Type.startsWith('sys') && Count > 1) {
    place.at('Count').problem(`cannot be over 1: a ${job.Type} job runs once on each node`);
  }
  if (!Scaling) return;
  if (Scaling.Max < Scaling.Min)
    place.at('Scaling', 'Max').problem(`cannot be less than the minimum of ${Scaling.Min}`);
  else if (Count < Scaling.Min || Count > Scaling.Max) {
    place.at('Count').problem(`must be within the scaling block's ${Scaling.Min} to ${Scaling.Max}`);
  }
  if (Object.keys(Scaling.Policy).length > 0) {
    place.at('Scaling', 'Policy').warn('nothing acts on a scaling policy; change the count with drover job scale');
  }
}

function checkDisk({ EphemeralDisk, Update }: TaskGroup, job: Job, place: JobLocation): void {
  // A system job's replacement is on the same node, and its canaries replace allocations as any update does.
  if (!EphemeralDisk.Migrate || job.Type.startsWith('sys')) return;
  if (EphemeralDisk.SizeMB > DISK_LIMITS.megabytes) {
    place
      .at('EphemeralDisk', 'SizeMB')
      .warn(
        `at most ${DISK_LIMITS.megabytes} MB can migrate; with more data, a replacement on another node starts empty`,
      );
  }
  if (Update && Update.Canary > 0) {
    place
      .at('EphemeralDisk', 'Migrate')
      .warn('a canary runs beside the allocation that it takes over from, so it starts with an empty disk');
  }
}

function checkOverlap(group: TaskGroup, job: Job, place: JobLocation): void {
  const bar = group.Overlap ? barToOverlap(group) : undefined;
  if (!bar) return;
  const where =
    bar === 'not-a-service'
      ? `in a ${job.Type} job`
      : bar === 'gang'
        ? 'on a gang, which is replaced whole'
        : 'on a group with a volume, a sticky disk, replace = false or stop_on_client_after, which always stops first';
  const at = Object.hasOwn(group.Meta, 'drover_overlap') ? place.at('Meta', 'drover_overlap') : place;
  at.warn(`drover_overlap has no effect ${where}`);
}

function checkTasks(group: TaskGroup, job: Job, place: JobLocation): void {
  if (group.Tasks.every((task) => task.Lifecycle)) {
    place.at('Tasks').problem(`a group needs at least one task${group.Tasks.length ? ' with no lifecycle block' : ''}`);
  }
  const unique = uniqueNames('task named');
  const leader = group.Tasks.find((task) => task.Leader);
  place.each(group, 'Tasks', (task, at) => {
    unique(task.Name, at.at('Name'));
    if (task.Leader && task !== leader) at.at('Leader').problem('only one task of a group can be the leader');
    validateTask(task, group, job, at);
  });
}
