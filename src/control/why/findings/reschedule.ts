import { isDone, isEnded } from '../../../model/allocation.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import { shortId } from '../../../model/short-id.ts';
import { mayBeExcused } from '../../../scheduler/gang/formation.ts';
import { isRetried, nextAttempt } from '../../../scheduler/reconcile/reschedule.ts';
import type { Finder } from '../finding.ts';
import { command, lasting, type Sighting, toldOnce } from '../phrases.ts';

export const reschedule: Finder = ({ allocations, current, group, view: { head }, now }) => {
  const again = command(head, isBatchType(head.type) ? 'job retry' : 'job eval --force-reschedule', head.jobId);
  const over = current.filter((each) => isEnded(each) && !(isBatchType(head.type) && isDone(each)));
  const isExcused = group.Gang && mayBeExcused(allocations);
  const sightings = over.flatMap((allocation): Sighting[] => {
    const { rescheduleAt, id } = allocation;
    const subject = `Allocation ${shortId(id)} ${isDone(allocation) ? 'ended, which a service should not,' : 'failed,'}`;
    if (isRetried(head, allocation)) return [];
    if (rescheduleAt !== undefined) {
      if (rescheduleAt <= now) return [];
      const summary = `${subject} and will be replaced in ${lasting(rescheduleAt - now)}, after its reschedule delay.`;
      return [
        {
          allocation,
          likeness: 'later',
          finding: { kind: 'reschedule', summary, fix: `To replace it now: ${again}.` },
        },
      ];
    }
    const policy = group.ReschedulePolicy;
    if (head.type === 'system' || isExcused || (policy && nextAttempt(policy, allocation))) return [];
    const cause = policy?.Attempts ? 'its reschedule attempts are used up' : 'the group does not reschedule';
    const summary = `${subject} and will not be replaced: ${cause}.`;
    return [
      { allocation, likeness: 'never', finding: { kind: 'reschedule', summary, fix: `To try again: ${again}.` } },
    ];
  });
  return toldOnce(sightings.sort((a, b) => (a.allocation.rescheduleAt ?? 0) - (b.allocation.rescheduleAt ?? 0)));
};
