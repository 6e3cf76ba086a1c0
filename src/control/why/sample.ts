import pMap from 'p-map';
import { type Allocation, healthOf, isDone, isEnded } from '../../model/allocation.ts';
import { declaredIdentities } from '../../model/identity.ts';
import { mayReadServices } from '../../model/job/template-calls.ts';
import type { TaskGroup } from '../../model/job.ts';
import { isBatchType } from '../../model/job-kind.ts';
import type { Platform } from '../../platform/platform.ts';
import { getDetails } from '../../store/details.ts';
import type { Evidence, Sampled } from './finding.ts';

/** Which allocations' events and checks are worth reading. */

const READS_AT_ONCE = 16;
/** A task that crashed this lately is likely to be between two crashes. */
export const RECENT_RESTART_MS = 60_000;
/** The latest few allocations of a failed rollout are enough to tell why it failed. */
const MAX_CULPRITS = 5;

type Known = Pick<Evidence, 'view' | 'group' | 'allocations' | 'current' | 'failed' | 'now'>;

const hasChecks = (group: TaskGroup): boolean =>
  [group, ...group.Tasks].some(({ Services }) => Services.some(({ Checks }) => Checks.length > 0));

const renewsTokens = (group: TaskGroup): boolean => group.Tasks.flatMap(declaredIdentities).some(({ TTL }) => TTL > 0);

const readsServices = (group: TaskGroup): boolean =>
  group.Tasks.some(({ Templates }) => Templates.some(mayReadServices));

export const looksWell = (allocation: Allocation, now: number): boolean =>
  allocation.report?.status === 'running' &&
  (allocation.deploymentId === undefined || healthOf(allocation) === true) &&
  allocation.report.tasks.every(
    (task) => task.state !== 'pending' && now - (task.lastRestartAt ?? 0) > RECENT_RESTART_MS,
  );

const isHeardOf = (each: Allocation): boolean =>
  each.report !== undefined && (isEnded(each) || each.disconnectedAt === undefined);

/** Only the details say whether a check passes, a token is renewed or a service is found, so such a group is sampled even when it looks well. */
export function suspectsOf({ view, group, current, now }: Known): Allocation[] {
  const open = current.filter((each) => isHeardOf(each) && !(isBatchType(view.head.type) && isDone(each)));
  return [
    ...new Set([
      ...open.filter((each) => !looksWell(each, now)),
      ...(hasChecks(group) || renewsTokens(group) || readsServices(group) ? open : []),
    ]),
  ];
}

/** The allocations that a failed deployment left behind, those that were judged unhealthy first, and then the latest. */
export function culpritsOf({ view, allocations, current, failed }: Known): Allocation[] {
  if (!failed) return [];
  const toldAsPresent = new Set(failed.version === view.head.version ? current : []);
  const judged = (each: Allocation) => Number(healthOf(each) === false);
  return allocations
    .filter((each) => each.deploymentId === failed.id && !healthOf(each) && isHeardOf(each) && !toldAsPresent.has(each))
    .sort((a, b) => judged(b) - judged(a) || b.createIndex - a.createIndex)
    .slice(0, MAX_CULPRITS);
}

export async function readSample(platform: Platform, allocations: Allocation[]): Promise<Map<Allocation, Sampled>> {
  const read = async (allocation: Allocation): Promise<[Allocation, Sampled]> => [
    allocation,
    { tasks: [], checks: [], ...(await getDetails(platform, allocation.id)), allocation },
  ];
  return new Map(await pMap(allocations, read, { concurrency: READS_AT_ONCE }));
}
