import type { JobLocation } from '../../model/job/findings.ts';
import type { GroupDraft, JobDraft } from '../../model/job.ts';
import { isZero } from '../prepare/decode.ts';
import { IS_DROPPED, isImpliedByNomad } from '../prepare/implied-constraints.ts';

/** What can be seen only in a job as submitted, because filling in defaults drops or folds it. */
export function validateDraft(job: JobDraft, place: JobLocation): void {
  const type = job.Type || 'service';
  const isBatch = type === 'batch' || type === 'sysbatch';
  const isSystem = type === 'system' || type === 'sysbatch';
  const idle = (block: object | undefined, at: JobLocation) => {
    if (block && !Object.values(block).every(isZero)) at.warn(`has no effect in a ${type} job; remove it`);
  };
  const checkPolicies = (
    owner: JobDraft | GroupDraft,
    at: JobLocation,
    reschedule: 'Reschedule' | 'ReschedulePolicy',
  ) => {
    if (isBatch) idle(owner.Update, at.at('Update'));
    if (isBatch || isSystem) idle(owner.Migrate, at.at('Migrate'));
    if (isSystem) idle(Reflect.get(owner, reschedule), at.at(reschedule));
  };

  checkPolicies(job, place, 'Reschedule');
  if (job.Periodic?.Spec && job.Periodic.Specs?.length) place.at('Periodic').problem('takes cron or crons, not both');
  place.each(job, 'TaskGroups', (group, at) => {
    checkPolicies(group, at, 'ReschedulePolicy');
    checkOldDisconnect(group, at);
    warnOfImplied(group, at);
    at.each(group, 'Tasks', (task, taskAt) => {
      warnOfImplied(task, taskAt);
      if (task.LogConfig?.Enabled !== false) return;
      taskAt.at('LogConfig', 'Enabled').warn('enabled = false is an old spelling; write disabled = true');
    });
  });
}

function warnOfImplied(owner: Pick<GroupDraft, 'Constraints'>, place: JobLocation): void {
  place.each(owner, 'Constraints', (constraint, at) => {
    if (isImpliedByNomad(constraint)) at.warn(`this constraint on ${constraint.LTarget} ${IS_DROPPED}`);
  });
}

function checkOldDisconnect(group: GroupDraft, place: JobLocation): void {
  const pairs = [
    ['MaxClientDisconnect', group.Disconnect?.LostAfter],
    ['StopAfterClientDisconnect', group.Disconnect?.StopOnClientAfter],
    ['PreventRescheduleOnLost', group.Disconnect?.Replace],
  ] as const;
  for (const [old, current] of pairs) {
    if (group[old] && current) place.at(old).problem('is also set in the disconnect block; keep only that one');
  }
}
