import type { JobLocation } from '../../model/job/findings.ts';
import type { Job } from '../../model/job.ts';
import { MAX_RUNNING_KEY } from '../../model/queue.ts';

/** A limit that has no effect would let everything run at once, so each such use is refused. */
export function validateQueue(job: Job, place: JobLocation): void {
  const { MaxRunning, Periodic, ParameterizedJob, ParentID } = job;
  const misplaced = ({ Meta }: { Meta: Record<string, string> }, at: JobLocation) => {
    if (Object.hasOwn(Meta, MAX_RUNNING_KEY))
      at.at('Meta', MAX_RUNNING_KEY).problem('limits whole launches; set it in the meta of the job');
  };
  place.each(job, 'TaskGroups', (group, at) => {
    misplaced(group, at);
    at.each(group, 'Tasks', misplaced);
  });
  // Each dispatch of a job that is also periodic has a queue of its own, and so may set its limit.
  for (const field of Periodic ? [] : (['MetaRequired', 'MetaOptional'] as const)) {
    if (ParameterizedJob?.[field].includes(MAX_RUNNING_KEY))
      place.at('ParameterizedJob', field).problem(`cannot name ${MAX_RUNNING_KEY}: a dispatch cannot change the limit`);
  }
  // A launch has a copy of its parent's meta.
  if (MaxRunning === null || ParentID) return;
  const at = place.at('Meta', MAX_RUNNING_KEY);
  if (!Periodic && !ParameterizedJob)
    at.problem('limits the launches of a periodic or parameterized job, and this job is neither');
  else if (Periodic?.ProhibitOverlap)
    at.warn('holds only forced launches: prohibit_overlap skips a scheduled one while another is held or running');
}
