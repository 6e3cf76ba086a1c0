import { isEnded, isWanted } from '../../model/allocation.ts';
import type { Job } from '../../model/job.ts';
import type { Cause } from '../../model/prompt.ts';
import type { Platform } from '../../platform/platform.ts';
import { lastStable } from '../../scheduler/rollout.ts';
import type { JobState } from '../../scheduler/state.ts';
import { HalfVisible } from '../../store/core/access.ts';
import type { JobRows } from '../../store/job-rows.ts';
import { getSpec } from '../../store/specs.ts';
import { currentSpec } from '../jobs/job-view.ts';

type Rows = Omit<JobRows, 'prompts' | 'reports'>;

/** Adds the job's bodies to its rows. `proposed` stands in for a current version that is not stored. */
export async function stateOf(platform: Platform, rows: Rows, causes: Cause[], proposed?: Job): Promise<JobState> {
  const { head, allocations, deployments, versions } = rows;
  const ended = new Set(causes.flatMap((cause) => (cause.kind === 'ended' ? cause.allocIds : [])));
  if (allocations.some((allocation) => ended.has(allocation.id) && !isEnded(allocation))) {
    throw new HalfVisible(`an allocation of job ${head.jobId} has ended, and does not show it yet`);
  }

  const ours = ({ incarnation }: { incarnation: string }) => incarnation === head.incarnation;
  const older = new Set([
    ...allocations
      .filter((each) => ours(each) && (isWanted(each) || each.next === undefined))
      .map((each) => each.version),
    ...deployments.filter(ours).flatMap(({ groups }) => groups.flatMap((group) => group.baseVersion ?? [])),
  ]);
  const stable = lastStable(rows);
  const latest = deployments.findLast(ours);
  // A rollout that has not succeeded may fall back on the stable version, or hand its promotion on to the next.
  if (latest && latest.status !== 'successful') older.add(latest.version).add(stable?.version ?? latest.version);
  if (head.hold?.serving !== undefined) older.add(head.hold.serving);
  older.delete(head.version);
  const [job, bodies] = await Promise.all([
    proposed ?? currentSpec(platform, head),
    Promise.all([...older].map(async (version) => [version, await getSpec(platform, { ...head, version })] as const)),
  ]);
  const specs = new Map([[head.version, job]]);
  for (const [version, body] of bodies) if (body) specs.set(version, body);
  return { head, job, specs, versions, allocations, deployments, causes };
}
