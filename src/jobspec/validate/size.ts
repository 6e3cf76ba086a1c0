import { isObject } from '../../model/job/field.ts';
import type { JobLocation } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Job, JobDraft } from '../../model/job.ts';

const TOO_LARGE = `is larger than the limit of ${JOB_LIMITS.bytes / 2 ** 20} MiB; fetch large files with an artifact`;

/** The limits that must hold before defaults are filled in, since filling them in multiplies what is there. */
export function fitsLimits(job: JobDraft, place: JobLocation): boolean {
  const groups = job.TaskGroups ?? [];
  const crowded = groups.findIndex((group) => (group.Tasks?.length ?? 0) > JOB_LIMITS.tasksPerGroup);
  if (groups.length > JOB_LIMITS.groups) {
    place.at('TaskGroups').problem(`has more than the limit of ${JOB_LIMITS.groups} groups`);
  } else if (crowded >= 0) {
    place.at('TaskGroups', crowded, 'Tasks').problem(`has more than the limit of ${JOB_LIMITS.tasksPerGroup} tasks`);
  } else if (countBlocks(job) > JOB_LIMITS.blocks) {
    place.problem(`has more than the limit of ${JOB_LIMITS.blocks} blocks`);
  } else if (groups.length * sharedRules(job) > JOB_LIMITS.inheritedRules) {
    const rules = `the job's ${sharedRules(job)} constraints, affinities, spreads and datacenters`;
    place.problem(
      `has ${groups.length} groups that each take ${rules}, which is more than the limit of ${JOB_LIMITS.inheritedRules} in all`,
    );
  } else if (JSON.stringify(job).length > JOB_LIMITS.bytes || inheritedNames(job) > JOB_LIMITS.bytes) {
    place.problem(TOO_LARGE);
  } else {
    return true;
  }
  return false;
}

function sharedRules({ Constraints, Affinities, Spreads, Datacenters }: JobDraft): number {
  const lists = [Constraints, Affinities, Spreads, Datacenters, ...(Spreads ?? []).map((each) => each.SpreadTarget)];
  return lists.reduce((sum, list) => sum + (list?.length ?? 0), 0);
}

function countBlocks(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((sum, inner) => sum + countBlocks(inner), isObject(value) ? 1 : 0);
}

/** At most how many characters services and their checks take from the names around them. */
function inheritedNames(job: JobDraft): number {
  let total = 0;
  for (const group of job.TaskGroups ?? []) {
    for (const owner of [group, ...(group.Tasks ?? [])]) {
      const base = (job.Name || job.ID || '').length + (group.Name ?? '').length + (owner.Name ?? '').length;
      for (const { Name = '', TaskName = '', Checks = [] } of owner.Services ?? []) {
        total += (Name.length + TaskName.length + base * Name.split('${').length) * (1 + Checks.length);
      }
    }
  }
  return total;
}

export function checkStoredSize(job: Job, place: JobLocation): void {
  if (Buffer.byteLength(JSON.stringify(job)) > JOB_LIMITS.bytes) place.problem(TOO_LARGE);
}
