import { shortId } from '../../../src/model/short-id.ts';
import { timeOfIndex } from '../../../src/model/stamp.ts';

/** What an operator who forces a job, or pauses its schedule, is promised. */

export function* checkForced(head, before, after) {
  if (before?.incarnation === head.incarnation && before.version < head.forced && after.version >= head.forced)
    yield ['a forced version replaces', `${shortId(after.id)} took on version ${after.version} in place`];
}

export function* checkResumed(before, after) {
  if (!before?.paused || after.paused || before.incarnation !== after.incarnation) return;
  if (after.version !== before.version) yield ['a pause is kept', `version ${after.version} resumed ${after.jobId}`];
  // An index may run a little ahead of the clock.
  else if (after.launchedUpTo < timeOfIndex(after.modifyIndex) - 1000)
    yield ['a pause is kept', `${after.jobId} owes launches for the time that it was paused`];
}
