import type { Allocation, StopReason } from '../model/allocation.ts';
import { shortId } from '../model/short-id.ts';

const STOP_REASONS: Record<Exclude<StopReason, 'preempted'>, string> = {
  job: 'the job was stopped',
  purged: 'the job was purged',
  unneeded: 'the job no longer needs it',
  updated: 'it is being replaced by a newer version',
  asked: 'an operator stopped it',
  drained: 'its node is draining',
  unsuited: "its node no longer meets the job's constraints",
  canary: 'its deployment ended without promoting it',
  duplicate: 'another allocation runs in its place',
  gang: 'its gang has lost a member',
  unassembled: 'its gang could not start whole, and gave its room back',
  lost: 'its node was down for longer than lost_after',
};

/** Why the scheduler has stopped an allocation. Empty while it has not. */
export function wordStopReason({
  stopReason,
  preemptedBy = '',
}: Pick<Allocation, 'stopReason' | 'preemptedBy'>): string {
  if (stopReason === 'preempted') return `allocation ${shortId(preemptedBy)}, of a higher priority, preempted it`;
  return stopReason ? STOP_REASONS[stopReason] : '';
}
