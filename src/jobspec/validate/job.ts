import { cronProblem, cronWarnings, everFires, isLocalZone } from '../../model/cron.ts';
import { type JobLocation, quote } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Job, Parameterized, Periodic } from '../../model/job.ts';
import { nextLaunch } from '../../model/periodic.ts';
import { validateDependencies } from './dependencies.ts';
import { validateGroup } from './group.ts';
import { checkNoNul, isPrintable, uniqueNames } from './names.ts';
import { validatePatterns } from './patterns.ts';
import { validatePlacement } from './placement.ts';
import { validateQueue } from './queue.ts';
import { warnOfConsul } from './services.ts';

const SIMPLE_NAME = /^[\w-]{1,128}$/;
const MOST_SCHEDULES = 100;
const LONGEST_SCHEDULE = 512;

/** The rules that involve more than one field. Each field by itself has been checked against the schema. */
export function validateJob(job: Job, place: JobLocation, now?: number): void {
  checkId(job, place.at('ID'));
  const { Name, ID } = job;
  if (Name !== ID && (!isPrintable(Name) || Name.length > JOB_LIMITS.idCharacters + JOB_LIMITS.childSuffix)) {
    place.at('Name').problem(`must be at most ${JOB_LIMITS.idCharacters} characters, with no control characters`);
  }
  for (const field of ['Namespace', 'NodePool'] as const) {
    if (!SIMPLE_NAME.test(job[field])) place.at(field).problem('must be 1 to 128 letters, digits, "-" and "_"');
  }
  if (job.Region !== 'global') place.at('Region').warn('Drover has no regions: the job runs where it is submitted');
  if (job.Datacenters.includes('')) place.at('Datacenters').problem('cannot hold an empty name');
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(job.Payload)) place.at('Payload').problem('must be base64');

  for (const field of ['Periodic', 'ParameterizedJob'] as const) {
    if (job[field] && !job.Type.endsWith('batch')) place.at(field).problem('needs type "batch" or "sysbatch"');
  }
  if (job.Periodic) checkPeriodic(job.Periodic, place.at('Periodic'), now);
  if (job.ParameterizedJob) checkParameterized(job.ParameterizedJob, place.at('ParameterizedJob'));
  validateQueue(job, place);
  checkNoNul(job.Meta, place.at('Meta'));
  validatePlacement(job, job, place);
  validatePatterns(job, place);
  checkGroups(job, place);
  validateDependencies(job, place);
  warnOfConsul(job, place);
}

function checkId({ ID, ParentID }: Job, place: JobLocation): void {
  const suffix = ParentID ? JOB_LIMITS.childSuffix : 0;
  // The gateway cuts a path at "?" and decodes "%" twice, and clients fold "." and "..": each would address another job.
  if (!isPrintable(ID) || /[ ?%]/.test(ID)) place.problem('cannot hold a space, a "?", a "%" or a control character');
  else if (/(^|\/)\.\.?(\/|$)/.test(ID)) place.problem('cannot have "." or ".." as a whole part between slashes');
  else if (ID.length > JOB_LIMITS.idCharacters + suffix) {
    place.problem(`is over the limit of ${JOB_LIMITS.idCharacters} characters`);
  } else if (encodeURIComponent(ID).length > JOB_LIMITS.idEncodedBytes + suffix) {
    place.problem(`is over the limit of ${JOB_LIMITS.idEncodedBytes} bytes once percent-encoded`);
  }
}

function checkPeriodic(periodic: Periodic, place: JobLocation, now?: number): void {
  const { Enabled, Specs, TimeZone } = periodic;
  if ((Enabled && Specs.length === 0) || Specs.length > MOST_SCHEDULES) {
    place.at('Specs').problem(`needs 1 to ${MOST_SCHEDULES} schedules, such as crons = ["0 3 * * *"]`);
    return;
  }
  const zoneProblem = cronProblem('* * * * *', TimeZone.slice(0, LONGEST_SCHEDULE));
  if (zoneProblem) place.at('TimeZone').problem(zoneProblem);
  if (isLocalZone(TimeZone))
    place.at('TimeZone').warn(`${quote(TimeZone)} is UTC in Drover; name a zone, such as "Europe/London"`);
  let sound = !zoneProblem;
  for (const [index, spec] of Specs.entries()) {
    const problem =
      spec.length > LONGEST_SCHEDULE ? `is over ${LONGEST_SCHEDULE} characters long` : cronProblem(spec, 'UTC');
    sound &&= !problem;
    for (const warning of problem ? [] : cronWarnings(spec)) place.at('Specs', index).warn(warning);
    if (problem) place.at('Specs', index).problem(problem);
    else if (Enabled && !everFires(spec)) {
      const advice = 'for a job that is launched only by force, set enabled = false';
      place.at('Specs', index).problem(`${quote(spec)} fits no date, so it would never launch; ${advice}`);
      // The search for a date that does not exist is slow, so one is enough.
      return;
    }
  }
  // A schedule with a year in it can run out. That is no error, or the same file could not be run again afterwards.
  if (Enabled && sound && now !== undefined && nextLaunch(periodic, now) === undefined) {
    place.warn('the schedule has no time ahead, so the job will launch only by "job periodic force"');
  }
}

function checkParameterized({ MetaRequired, MetaOptional }: Parameterized, place: JobLocation): void {
  const required = new Set(MetaRequired);
  const both = MetaOptional.find((key) => required.has(key));
  if (both !== undefined) place.at('MetaOptional').problem(`${quote(both)} cannot be both required and optional`);
}

function checkGroups(job: Job, place: JobLocation): void {
  if (job.TaskGroups.length === 0) place.at('TaskGroups').problem('a job needs at least one group');
  if (job.TaskGroups.reduce((sum, group) => sum + group.Count, 0) > JOB_LIMITS.count) {
    place.at('TaskGroups').problem(`the counts add up to more than the limit of ${JOB_LIMITS.count}`);
  }
  const canaries = job.TaskGroups.reduce((sum, { Count, Update }) => sum + Math.min(Count, Update?.Canary ?? 0), 0);
  if (canaries > JOB_LIMITS.canaries) {
    place.at('TaskGroups').problem(`the canaries add up to more than the limit of ${JOB_LIMITS.canaries}`);
  }
  const unique = uniqueNames('group named');
  place.each(job, 'TaskGroups', (group, at) => {
    unique(group.Name, at.at('Name'));
    validateGroup(group, job, at);
  });
}
