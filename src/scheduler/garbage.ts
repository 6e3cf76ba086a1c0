import { type Allocation, hasOwnDisk, isDone, isEnded } from '../model/allocation.ts';
import { type Deployment, isActive } from '../model/deployment.ts';
import { beginsRelease, type Version } from '../model/head.ts';
import { isSystemType } from '../model/job-kind.ts';
import { timeOfIndex } from '../model/stamp.ts';
import { PORT_TAKEN_MS } from './place/sites.ts';
import type { JobState } from './state.ts';

/** How long finished allocations, deployments, evaluations and jobs stay readable. */
export const RETENTION_MS = 4 * 60 * 60_000;
/**
 * Bounds the superseded allocations that are kept: every pass reads them, so a crash loop may not pile them up for
 * hours.
 */
const MAX_SUPERSEDED = 1000;
const KEPT_VERSIONS = 6;
/** Releases are counted apart from versions, so that an autoscaler cannot push out what a user would go back to. */
const KEPT_RELEASES = 6;

export interface Garbage {
  allocations: Allocation[];
  deployments: Deployment[];
  versions: Version[];
  /** When there will be more garbage. */
  wakeAt: number | undefined;
}

export const isForced = ({ causes }: JobState): boolean => causes.some((cause) => cause.kind === 'collect');

/**
 * The versions that history keeps: the latest few, the tagged, the last stable one, and of each recent release its first
 * version, its last stable one and its last. With that last one kept, the next release's difference is only its own.
 */
export function historyOf(versions: readonly Version[]): Version[] {
  const releases: Version[][] = [];
  for (const version of versions) {
    if (beginsRelease(version) || releases.length === 0) releases.push([]);
    releases.at(-1)?.push(version);
  }
  const lastStable = (some: readonly Version[]) => some.filter((each) => each.stable).slice(-1);
  const landmarks = releases
    .slice(-KEPT_RELEASES)
    .flatMap((release) => [...release.slice(0, 1), ...lastStable(release), ...release.slice(-1)]);
  return [
    ...versions.slice(-KEPT_VERSIONS),
    ...versions.filter(({ tag }) => tag),
    ...lastStable(versions),
    ...landmarks,
  ];
}

/**
 * The allocations whose disks a replacement has yet to get, however long that is blocked, and those that lead from it
 * back to them.
 */
function awaitedForDisks({ head, job, allocations }: JobState): Set<Allocation> {
  const awaited = new Set<Allocation>();
  const donors = allocations.filter(({ transfer }) => transfer === 'ordered' || transfer === 'stored');
  if (head.stop || donors.length === 0) return awaited;
  const byId = new Map(allocations.map((each) => [each.id, each]));
  for (const donor of donors) {
    const group = job.TaskGroups.find(({ Name }) => Name === donor.group);
    if (donor.incarnation !== head.incarnation || !group?.EphemeralDisk.Migrate || donor.index >= group.Count) continue;
    const line = new Set<Allocation>();
    let next: Allocation | undefined = donor;
    for (; next && !line.has(next) && (next === donor || !hasOwnDisk(next)); next = byId.get(next.next ?? ''))
      line.add(next);
    if (!next) for (const each of line) awaited.add(each);
  }
  return awaited;
}

/**
 * Garbage is collected by a pass, under the fence, from the same reading as the plan. So it cannot take a record from
 * under an evaluation, and it never takes one that a later evaluation would decide differently without.
 */
export function findGarbage(state: JobState, now: number): Garbage {
  const { head } = state;
  const isCurrent = (each: { incarnation: string; version: number }) =>
    each.incarnation === head.incarnation && each.version === head.version;
  let wakeAt: number | undefined;
  const expired = (since: number) => {
    const due = isForced(state) ? now : since + RETENTION_MS;
    if (due > now) wakeAt = Math.min(wakeAt ?? due, due);
    return due <= now;
  };

  // Until a deployment succeeds, the last allocation in a place says whether it is filled, and with which version.
  const unsettled =
    !isSystemType(head.type) && state.deployments.some((each) => isCurrent(each) && each.status !== 'successful');
  const counts = new Map(unsettled ? state.job.TaskGroups.map((group) => [group.Name, group.Count]) : []);
  const marksPlace = ({ incarnation, next, canary, group, index }: Allocation) =>
    incarnation === head.incarnation && next === undefined && !canary && index < (counts.get(group) ?? 0);

  // These allocations are kept, or finished work would run again, spent attempts be given back and taken ports be tried
  // again.
  const decides = (each: Allocation) =>
    marksPlace(each) ||
    // Whether a gang runs again turns on how each of its last members ended.
    (isCurrent(each) && each.gang !== undefined && each.next === undefined) ||
    (each.report?.portsTaken !== undefined && now - (each.endedAt ?? 0) < PORT_TAKEN_MS) ||
    (isCurrent(each) && isDone(each) && head.type.endsWith('batch')) ||
    (isCurrent(each) && each.next === undefined && each.desired === 'run' && each.report?.status !== 'lost');
  const spent = state.allocations.filter((each) => isEnded(each) && (head.stop || !decides(each)));
  const superseded = spent
    .filter((each) => each.next !== undefined)
    .sort((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0));
  const surplus = new Set(superseded.slice(MAX_SUPERSEDED));
  const awaited = awaitedForDisks(state);
  const allocations = spent.filter((each) => (surplus.has(each) || expired(each.endedAt ?? 0)) && !awaited.has(each));

  const gone = new Set(allocations);
  const remaining = state.allocations.filter((each) => !gone.has(each));
  const inUse = new Set(remaining.map((each) => each.deploymentId));
  const deployments = state.deployments.filter(
    (each) =>
      !isActive(each) &&
      !inUse.has(each.id) &&
      (head.purged || !isCurrent(each)) &&
      expired(timeOfIndex(each.modifyIndex)),
  );

  const name = (each: { incarnation: string; version: number }) => `${each.incarnation}/${each.version}`;
  const ours = state.versions.filter((each) => each.incarnation === head.incarnation);
  const recent = head.purged ? ours.slice(-1) : historyOf(ours);
  const bases = state.deployments
    .filter(isCurrent)
    .flatMap((each) => each.groups.flatMap((group) => group.baseVersion ?? []));
  const kept = new Set(
    [...remaining, ...recent, ...[head.version, ...bases].map((version) => ({ ...head, version }))].map(name),
  );
  return { allocations, deployments, versions: state.versions.filter((each) => !kept.has(name(each))), wakeAt };
}
