import { formatDuration, SECOND } from '../../model/job/duration.ts';
import type { Finding, JobLocation } from '../../model/job/findings.ts';
import type {
  Disconnect,
  Job,
  MigrateStrategy,
  ReschedulePolicy,
  RestartPolicy,
  TaskGroup,
  UpdateStrategy,
} from '../../model/job.ts';

const SHORTEST_RESTART_INTERVAL = 5 * SECOND;
const SHORTEST_RESCHEDULE_DELAY = 5 * SECOND;
const SHORTEST_RESCHEDULE_INTERVAL = 15 * SECOND;

export function validatePolicies(group: TaskGroup, job: Job, place: JobLocation): void {
  checkRestart(group.RestartPolicy, 'problem', place.at('RestartPolicy'));
  if (group.ReschedulePolicy) checkReschedule(group.ReschedulePolicy, place.at('ReschedulePolicy'));
  if (group.Update) checkUpdate(group.Update, job, place.at('Update'));
  if (group.Migrate) checkHealthTimes(group.Migrate, place.at('Migrate'));
  if (group.Disconnect) checkDisconnect(group.Disconnect, place.at('Disconnect'));
}

export function checkRestart(policy: RestartPolicy, level: Finding['level'], place: JobLocation): void {
  const { Attempts, Delay, Interval, Mode } = policy;
  if (Mode === 'delay' && Attempts === 0) place.at('Attempts').note(level, 'should not be 0 when mode is "delay"');
  if (Interval < SHORTEST_RESTART_INTERVAL) place.at('Interval').note(level, 'should be at least 5s');
  else if (Attempts * Delay > Interval) {
    const asked = `${Attempts} attempts, ${formatDuration(Delay)} apart,`;
    place.at('Interval').note(level, `${asked} do not fit in ${formatDuration(Interval)}`);
  }
}

function checkReschedule(policy: ReschedulePolicy, place: JobLocation): void {
  const { Attempts, Interval, Delay, DelayFunction, MaxDelay, Unlimited } = policy;
  if (!Unlimited && Attempts === 0) return;
  if (Unlimited && Attempts > 0) {
    place.at('Attempts').problem('cannot be combined with unlimited = true; set unlimited = false');
  }
  if (Delay < SHORTEST_RESCHEDULE_DELAY) place.at('Delay').problem('must be at least 5s');
  if (DelayFunction !== 'constant' && MaxDelay < Delay) place.at('MaxDelay').problem('cannot be less than the delay');
  if (!Unlimited && Interval < SHORTEST_RESCHEDULE_INTERVAL) place.at('Interval').problem('must be at least 15s');
}

function checkUpdate(update: UpdateStrategy, job: Job, place: JobLocation): void {
  checkHealthTimes(update, place);
  if (update.MinHealthyTime === update.HealthyDeadline) {
    place.at('MinHealthyTime').problem('must be less than the healthy deadline, or nothing is ever healthy in time');
  }
  if (update.ProgressDeadline !== 0 && update.HealthyDeadline >= update.ProgressDeadline) {
    const limit = formatDuration(update.ProgressDeadline);
    place.at('HealthyDeadline').problem(`must be less than the progress deadline, which is ${limit}`);
  }
  if (update.AutoPromote && update.Canary === 0) place.at('AutoPromote').problem('needs at least one canary');
  if (job.Type === 'system' && update.Canary > 100) {
    place.at('Canary').problem('is a percentage of the nodes in a system job, so at most 100');
  }
}

function checkHealthTimes(
  { MinHealthyTime, HealthyDeadline }: MigrateStrategy | UpdateStrategy,
  place: JobLocation,
): void {
  if (MinHealthyTime <= HealthyDeadline) return;
  const limit = formatDuration(HealthyDeadline);
  place.at('MinHealthyTime').problem(`cannot be more than the healthy deadline, which is ${limit}`);
}

function checkDisconnect({ LostAfter, StopOnClientAfter }: Disconnect, place: JobLocation): void {
  if (LostAfter && StopOnClientAfter) place.at('StopOnClientAfter').problem('cannot be combined with lost_after');
}
