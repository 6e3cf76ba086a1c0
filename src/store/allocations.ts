import { Allocation, Placement, type Reported } from '../model/allocation.ts';
import type { JobRef } from '../model/head.ts';
import type { Span } from '../model/span.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Key, Operation } from '../platform/table.ts';
import { get } from './core/access.ts';
import { listByAge } from './core/by-age.ts';
import { jobPartition, nodePartition, segment } from './core/keys.ts';
import { findById, listById, listedById, listOwned, ownedBy } from './core/listing.ts';
import { exists, openRecord } from './core/record.ts';
import { allocationFromFormat1 } from './upgrades/format-1.ts';

export const allocationRecord = openRecord('allocation', Allocation, [allocationFromFormat1]);
const PLACEMENT_FIELDS = Placement.keyof().options;

export const allocationKey = (job: JobRef, id: string): Key => ({ pk: jobPartition(job), sk: `alloc#${segment(id)}` });

export const getAllocation = (platform: Platform, job: JobRef, id: string) =>
  get(platform, allocationRecord, allocationKey(job, id));
export const findAllocation = (platform: Platform, id: string) => findById(platform, allocationRecord, id);
export const listAllocations = (platform: Platform, span?: Span) => listById(platform, allocationRecord, span);
export const listAllocationsByAge = (platform: Platform, span: Span) => listByAge(platform, allocationRecord, span);
export const listNodeAllocations = (platform: Platform, nodeId: string) =>
  listOwned(platform, allocationRecord, nodePartition(nodeId));

export const putAllocation = (allocation: Allocation, fence: number): Operation => ({
  kind: 'put',
  item: allocationRecord.item(allocationKey(allocation, allocation.id), allocation, {
    ...listedById(allocationRecord.kind, allocation.id, allocation.createIndex),
    ...ownedBy(nodePartition(allocation.nodeId), allocation.id.slice(0, 8)),
    fence,
  }),
});

/** Sets only the scheduler's fields that differ, so it cannot undo a report. */
export function updatePlacement(before: Allocation, after: Allocation, fence: number): Operation {
  const changed = PLACEMENT_FIELDS.filter((field) => before[field] !== after[field]);
  const set = { ...Object.fromEntries(changed.map((field) => [field, after[field]])), fence };
  const conditions = [exists('not collected since')];
  // An allocation's node is read after the allocation. Work that finished in between, before the node went, must not be
  // replaced.
  if (after.disconnectedAt !== undefined && before.endedAt === undefined)
    conditions.push({ name: 'not ended since', attribute: 'endedAt', is: 'absent' });
  // For the same reason, one that came up just before its node's drain began must not be stopped without a handover.
  if (before.desired === 'run' && after.stopReason === 'drained' && before.report?.status !== 'running')
    conditions.push({ name: 'not reported since', attribute: 'sequence', is: 'atMost', value: before.sequence ?? 0 });
  return { kind: 'update', key: allocationKey(after, after.id), set, conditions };
}

export const ENDED_IS_FINAL = 'ended is final';
export const NEWEST_REPORT = 'an older report is ignored';

/** Records a report. Without a sequence, as when a node is retired, it overrides whatever the agent has said. */
export function updateReported(job: JobRef, id: string, reported: Reported): Operation {
  const conditions: Condition[] = [
    exists(ENDED_IS_FINAL),
    { name: ENDED_IS_FINAL, attribute: 'endedAt', is: 'absent' },
  ];
  if (reported.sequence !== undefined && reported.endedAt === undefined) {
    // A second copy of a sync is ignored too, or it could change the allocation and die before that was counted.
    conditions.push({ name: NEWEST_REPORT, attribute: 'sequence', is: 'atMost', value: reported.sequence - 1 });
  }
  return { kind: 'update', key: allocationKey(job, id), set: reported, conditions };
}

export const deleteAllocation = (allocation: Allocation): Operation => ({
  kind: 'delete',
  key: allocationKey(allocation, allocation.id),
});

/** Where the allocation's archived logs are kept in Blobs. They go when it does. */
export const logBlobs = (allocId: string): string => `logs/${segment(allocId)}/`;
