import type { Allocation, Claim } from '../../model/allocation.ts';
import type { TaskReport } from '../../model/report.ts';
import { runOfAllocation } from '../../model/run.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { allocationKey, allocationRecord } from '../../store/allocations.ts';
import { getItems, HalfVisible } from '../../store/core/access.ts';
import { getDetails } from '../../store/details.ts';
import { putRun } from '../../store/runs.ts';
import { getSpec } from '../../store/specs.ts';

export interface Ending {
  claim: Claim;
  report: NonNullable<Allocation['report']>;
  /** The tasks with their events, if the agent has just told of them. */
  told?: readonly TaskReport[];
}

/**
 * The records of allocations that end now. They go in the transaction that deletes the claims, which succeeds once, so
 * each allocation has exactly one.
 */
export async function runsOfEndings(
  platform: Platform,
  endings: readonly Ending[],
  endedAt: number,
): Promise<Operation[]> {
  const rows = await getItems(
    platform,
    endings.map(({ claim }) => allocationKey(claim, claim.allocId)),
  );
  const recordOf = async ({ claim, report, told }: Ending, at: number) => {
    const row = rows[at];
    if (!row) throw new HalfVisible(`allocation ${claim.allocId} is not visible yet, or has been collected`);
    const allocation = { ...allocationRecord.read(row), report, endedAt };
    // The job only adds detail to the record, so one that cannot be read must not keep a node's room from coming free.
    const job = await getSpec(platform, claim).catch(() => undefined);
    const tasks = told ?? (await getDetails(platform, claim.allocId))?.tasks;
    return putRun(
      runOfAllocation(
        allocation,
        tasks,
        job?.TaskGroups.find(({ Name }) => Name === claim.group),
      ),
    );
  };
  return Promise.all(endings.map(recordOf));
}
