import { type Allocation, isDone, isEnded, type StopReason } from '../../model/allocation.ts';
import type { Membership, Roster } from '../../model/gang.ts';
import { toMs } from '../../model/job/duration.ts';
import type { TaskGroup } from '../../model/job.ts';
import { stoppingMs } from '../../model/overlap.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { Loads } from '../state.ts';

/** Long enough for a volume to be attached or a disk to move, and for a dead node to be found down. */
const ASSEMBLY_MS = 10 * 60_000;

/** A gang that has missed its deadline stands back this long. Placed anew at once, it would never let go of its room. */
export const STAND_BACK_MS = 30_000;

/** One try at running a gang. It is worked out from the allocations. */
export interface Formation extends Membership {
  /** By rank. Some may have yet to be placed, or have been collected. */
  members: [Allocation, ...Allocation[]];
}

/** The latest formation among a group's allocations. It is open from the first write that opens any member. */
export function latestFormation(allocations: readonly Allocation[]): Formation | undefined {
  const serial = allocations.reduce((most, { gang }) => Math.max(most, gang?.serial ?? 0), 0);
  const [first, ...rest] = allocations.filter(({ gang }) => gang?.serial === serial).sort((a, b) => a.index - b.index);
  if (!first?.gang) return undefined;
  return { ...first.gang, open: [first, ...rest].some(({ gang }) => gang?.open), members: [first, ...rest] };
}

export const hasSucceeded = ({ open, members, size }: Formation): boolean =>
  open === true && members.filter(isDone).length === size;

/** Stops that are no fault of the job's. Peers that crash for want of such a member cost the gang no attempt. */
const FROM_OUTSIDE: readonly (StopReason | undefined)[] = ['asked', 'drained', 'lost', 'preempted'];

export const wasTakenAway = ({ stopReason, givenUp, report }: Allocation): boolean =>
  FROM_OUTSIDE.includes(stopReason) || givenUp === true || report?.status === 'lost';

/** Whether an allocation may have processes. A member that is still held has none. */
export const mayRun = (allocation: Allocation): boolean =>
  !isEnded(allocation) && (!allocation.gang || allocation.gang.open === true);

/** Whether a member's failure costs the gang no attempt, or may not: a peer that has yet to exit may turn out to be lost. */
export const mayBeExcused = (allocations: readonly Allocation[]): boolean =>
  latestFormation(allocations)?.members.some((each) => wasTakenAway(each) || mayRun(each)) ?? false;

/** How long a group lets a member's node be down before it takes the member for gone. Absent if it never does. */
function patienceMs({ Disconnect }: TaskGroup): number | undefined {
  if (!Disconnect?.Replace) return undefined;
  return toMs(Math.max(Disconnect.LostAfter, Disconnect.StopOnClientAfter ?? 0)) || undefined;
}

/** When a member whose node is down is taken for gone. Absent if only its node's word or retirement will do. */
export function goneBy(group: TaskGroup, { disconnectedAt }: Pick<Allocation, 'disconnectedAt'>): number | undefined {
  const patience = patienceMs(group);
  if (disconnectedAt === undefined || patience === undefined) return undefined;
  return disconnectedAt + patience + stoppingMs(group);
}

/** When a formation that has not opened gives its room back. The one before it may take its time to stop. */
export const deadlineOf = (group: TaskGroup, { members: [first] }: Formation): number =>
  timeOfIndex(first.createIndex) + ASSEMBLY_MS + stoppingMs(group);

/** When the successor of a formation that missed its deadline may be placed. */
export const standsBackUntil = ([first]: readonly Allocation[]): number | undefined =>
  first?.stopReason === 'unassembled' ? first.rescheduleAt : undefined;

export const rosterOf = ({ id, members }: Formation, loads: Loads): Roster => ({
  id,
  members: members.map(({ nodeId, ports }) => ({
    address: loads.get(nodeId)?.node.fingerprint.networks[0]?.address ?? '',
    ports: ports.map(({ label, task, address, value }) => ({
      label: task ? `${task}_${label}` : label,
      address,
      value,
    })),
  })),
});
