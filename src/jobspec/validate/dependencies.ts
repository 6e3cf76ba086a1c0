import { AFTER_KEY, findCycle, MAX_JOB_DEPENDENCIES } from '../../model/dependencies.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import type { Job } from '../../model/job.ts';
import { isPrintable } from './names.ts';

const USE_COMMAS = '; put commas between names';

const couldBeId = (name: string): boolean =>
  isPrintable(name) &&
  !/[ ?%]/.test(name) &&
  name.length <= JOB_LIMITS.idCharacters + JOB_LIMITS.childSuffix &&
  encodeURIComponent(name).length <= JOB_LIMITS.idEncodedBytes + JOB_LIMITS.childSuffix;

function checkJobs({ ID, After, TaskGroups }: Job, place: JobLocation): void {
  if (After.length > MAX_JOB_DEPENDENCIES) {
    place.problem(`names ${After.length} jobs, over the limit of ${MAX_JOB_DEPENDENCIES}`);
    return;
  }
  for (const name of After) {
    if (name === ID) place.problem(`job ${quote(ID)} cannot wait for itself`);
    else if (!couldBeId(name)) place.problem(`${quote(name)} cannot be a job's ID${/\s/.test(name) ? USE_COMMAS : ''}`);
    else if (TaskGroups.some(({ Name }) => Name === name))
      place.warn(`${quote(name)} is taken for another job; to wait for the group, put the key in a group's meta`);
  }
}

function checkGroups({ Type, TaskGroups }: Job, place: JobLocation): void {
  const after = new Map(TaskGroups.map((group) => [group.Name, group.After]));
  const keyOf = (index: number) => place.at('TaskGroups', index, 'Meta', AFTER_KEY);
  for (const [index, { After }] of TaskGroups.entries()) {
    if (After.length > 0 && Type !== 'batch') {
      keyOf(index).problem(`a group can wait for others only in a batch job; in the job's meta, the key names jobs`);
      continue;
    }
    const unknown = After.find((name) => !after.has(name));
    if (unknown === undefined) continue;
    const hint = didYouMean(unknown, after.keys()) || (/\s/.test(unknown) ? USE_COMMAS : '');
    keyOf(index).problem(`the job has no group ${quote(unknown)}${hint}`);
  }
  const cycle = findCycle(after);
  if (!cycle) return;
  const index = TaskGroups.findIndex(({ Name }) => Name === cycle[0]);
  keyOf(index).problem(`groups wait in a cycle: ${cycle.map(quote).join(' after ')}`);
}

export function validateDependencies(job: Job, place: JobLocation): void {
  checkJobs(job, place.at('Meta', AFTER_KEY));
  checkGroups(job, place);
}
