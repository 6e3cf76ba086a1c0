import pMap from 'p-map';
import type { Permissions } from '../../model/acl.ts';
import { type Allocation, type Claim, hasOwnDisk, isLive, isWanted } from '../../model/allocation.ts';
import type { DiskFault } from '../../model/disk.ts';
import { hostVolumesOf } from '../../model/job/volumes.ts';
import { isBatchType, isSystemType } from '../../model/job-kind.ts';
import type { Node } from '../../model/node.ts';
import { barToOverlap } from '../../model/overlap.ts';
import type { Reason } from '../../model/placement-failure.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { inForce } from '../../scheduler/dependencies.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import type { Placed } from '../../scheduler/place/placer.ts';
import type { JobState } from '../../scheduler/state.ts';
import { untilFresh } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { readJobRows } from '../../store/job-rows.ts';
import { getSchedulerConfig } from '../../store/scheduler-config.ts';
import { wordDiskReason } from '../../wording/disks.ts';
import { wordOverlapBar } from '../../wording/overlap.ts';
import { wordReasons } from '../../wording/placement.ts';
import { counted, some } from '../../wording/text.ts';
import { stateOf } from '../scheduling/job-state.ts';
import { asTheyStand, readFleet } from '../scheduling/loads.ts';
import { measureDisks } from './drain-disks.ts';
import { DrainTrial } from './drain-trial.ts';
import type { Finding } from './finding.ts';

/** What a drain would cost if it began now: the work that has nowhere to go, and the data that stays behind. */

/** Bounds the jobs that are tried, since each is a read of a whole job. */
const MAX_JOBS = 200;
const JOBS_AT_ONCE = 8;
const NO_OTHER_NODE: Reason['code'][] = ['no-nodes', 'empty-pool', 'empty-datacenters'];

function readState(platform: Platform, claim: Claim): Promise<JobState | undefined> {
  return untilFresh(platform, async () => {
    const rows = await readJobRows(platform, claim, true);
    return rows && !rows.head.purged ? inForce(await stateOf(platform, rows, [])) : undefined;
  });
}

function nameOf({ head: { jobId, namespace } }: JobState, group: string): string {
  return `group "${group}" of job "${jobId}"${namespace === 'default' ? '' : ` in namespace "${namespace}"`}`;
}

function stranded(state: JobState, { asks, failure: { group, reasons } }: Unplaced): Finding {
  const isAlone = reasons.every(({ code }) => NO_OTHER_NODE.includes(code));
  const cause = isAlone ? 'no other node is in its pool and datacenters' : wordReasons(reasons);
  const batch = isBatchType(state.head.type) ? ["Batch work is left to finish until the drain's deadline."] : [];
  return {
    kind: 'stranded',
    summary: `${counted(asks.length, 'allocation')} of ${nameOf(state, group)} cannot be placed elsewhere: ${cause}.`,
    details: batch,
    fix: 'Add a node that can take the work, or make room on one, before the drain.',
    jobId: state.head.jobId,
  };
}

function preempted({ head }: JobState, victims: Claim[], permissions: Permissions): Finding[] {
  if (victims.length === 0) return [];
  const nameOfJob = ({ namespace, jobId }: Claim) =>
    permissions.onJob({ namespace, jobId }, 'read-job') ? `job "${jobId}"` : 'jobs that the token may not read';
  const whose = some(new Set(victims.map(nameOfJob)));
  return [
    {
      kind: 'preempts',
      summary: `Job "${head.jobId}" has room elsewhere only by preempting ${counted(victims.length, 'allocation')} of ${whose}.`,
      details: ['What is preempted may have nowhere to go itself.'],
      fix: 'Add a node before the drain, to spare that work.',
      jobId: head.jobId,
    },
  ];
}

/** A volume of the same name on another node is another directory, so even work that moves starts without its data. */
function dataLeft(state: JobState, leaving: Allocation[]): Finding[] {
  return [...groupBy(leaving, ({ group }) => group)].flatMap(([name, allocations]) => {
    const groups = allocations.flatMap(({ version }) => state.specs.get(version)?.TaskGroups ?? []);
    const volumes = groups.filter(({ Name }) => Name === name).flatMap(hostVolumesOf);
    const written = new Set(volumes.filter(({ ReadOnly }) => !ReadOnly).map(({ Source }) => `"${Source}"`));
    if (written.size === 0) return [];
    return {
      kind: 'host-volume',
      summary: `The data of ${nameOf(state, name)} does not move: it is in host volume ${some(written)}.`,
      fix: 'Copy the data to its next host, or keep this one.',
      jobId: state.head.jobId,
    };
  });
}

/** An agent of the first release cannot send a disk. */
function disksLeft(state: JobState, leaving: Allocation[], { fingerprint }: Node): Finding[] {
  if (fingerprint.capabilities.includes('disk-transfer') || isSystemType(state.head.type)) return [];
  return state.job.TaskGroups.filter(
    ({ Name, EphemeralDisk }) => EphemeralDisk.Migrate && leaving.some(({ group }) => group === Name),
  ).map(({ Name }) => ({
    kind: 'disk-lost',
    summary: `The ephemeral disk of ${nameOf(state, Name)} does not move: the node's agent is too old to send it.`,
    fix: "Upgrade the node's agent first. Its tasks keep running meanwhile.",
    jobId: state.head.jobId,
  }));
}

/** The allocations on a node whose disks its agent would be ordered to send. */
function withDisksToSend({ head, specs, allocations }: JobState, { id, fingerprint }: Node): Allocation[] {
  if (isSystemType(head.type) || !fingerprint.capabilities.includes('disk-transfer')) return [];
  const migrates = ({ version, group }: Allocation) =>
    specs.get(version)?.TaskGroups.find(({ Name }) => Name === group)?.EphemeralDisk.Migrate;
  return allocations.filter((each) => each.nodeId === id && isWanted(each) && hasOwnDisk(each) && migrates(each));
}

function disksTooLarge(state: JobState, leaving: Allocation[], faults: Map<string, DiskFault | null>): Finding[] {
  return leaving.flatMap(({ id, group }) => {
    const fault = faults.get(id);
    if (!fault) return [];
    return {
      kind: 'disk-lost',
      summary: `The ephemeral disk of allocation ${shortId(id)}, of ${nameOf(state, group)}, does not move: ${wordDiskReason(fault)}.`,
      fix: 'Delete what its replacement can do without, or copy the files yourself.',
      jobId: state.head.jobId,
      allocId: id,
    };
  });
}

/** A service's groups that will be short of their count while they move, each with the reason. */
function stoppingFirst(state: JobState, leaving: Allocation[], beside: Placed[]): string[] {
  if (state.head.type !== 'service') return [];
  const covered = new Set(beside.map(({ ask }) => ask.previous?.id));
  return state.job.TaskGroups.flatMap((group) => {
    const ours = leaving.filter((each) => each.group === group.Name && isLive(each) && !each.canary);
    const bar = barToOverlap(group);
    if (ours.every(({ id }) => !bar && covered.has(id))) return [];
    return `${nameOf(state, group.Name)} (${bar ? wordOverlapBar(bar) : 'there is no room for both'})`;
  });
}

/** Stands for findings about jobs that the token may not read. */
const unnamed = (jobs: number): Finding => ({
  kind: 'hidden',
  summary: `Work or data of ${counted(jobs, 'job')} that the token may not read would not move, or only by preempting.`,
});

const untried = (jobs: number): Finding => ({
  kind: 'untried',
  summary: `The node has ${counted(jobs, 'job')} more than the ${MAX_JOBS} that were tried.`,
});

function summaryOf(
  { fingerprint: { name, hostVolumes } }: Node,
  leaving: number,
  findings: Finding[],
  notes: (string | false)[],
): string {
  const volumes = hostVolumes.filter(({ readOnly }) => !readOnly).map((volume) => `"${volume.name}"`);
  const cost = findings.length > 0 ? ', at the cost of other work' : '';
  const verdict = findings.some(({ kind }) => kind !== 'preempts')
    ? 'Not everything would move.'
    : leaving > 0 && `All that has to move has somewhere to go${cost}.`;
  const kept = volumes.length > 0 && `Its disk holds host volume ${some(volumes)}.`;
  return [`A drain of node ${name} stops ${counted(leaving, 'allocation')}.`, verdict, ...notes, kept]
    .filter(Boolean)
    .join(' ');
}

export async function forecastDrain(
  platform: Platform,
  { node, claims }: { node: Node; claims: readonly Claim[] },
  permissions: Permissions,
  ignoreSystemJobs: boolean,
) {
  const leaving = claims.filter(({ desired, system }) => desired === 'run' && !(system && ignoreSystemJobs));
  const byPriority = leaving.toSorted((a, b) => b.priority - a.priority);
  const jobs = [...new Map(byPriority.map((claim) => [jobKey(claim), claim])).values()];
  const [loads, config, states] = await Promise.all([
    asTheyStand(readFleet(platform)),
    getSchedulerConfig(platform),
    pMap(jobs.slice(0, MAX_JOBS), (claim) => readState(platform, claim), { concurrency: JOBS_AT_ONCE }),
  ]);
  const disks = states.flatMap((state) => (state ? withDisksToSend(state, node) : []));
  const faults = await measureDisks(platform, disks);
  const trial = new DrainTrial(platform, node, loads, config);

  const findings: Finding[] = [];
  const first: string[] = [];
  let hidden = 0;
  for (const state of states.filter((each) => each !== undefined)) {
    const here = state.allocations.filter((each) => each.nodeId === node.id && isWanted(each));
    const { unplaced = [], victims = [], beside = [] } = isSystemType(state.head.type) ? {} : await trial.move(state);
    const found = [
      ...unplaced.map((each) => stranded(state, each)),
      ...preempted(state, victims, permissions),
      ...dataLeft(state, here),
      ...disksLeft(state, here, node),
      ...disksTooLarge(state, here, faults),
    ];
    if (permissions.onJob(state.head, 'read-job')) {
      findings.push(...found);
      first.push(...stoppingFirst(state, here, beside));
    } else if (found.length > 0) hidden++;
  }
  if (hidden > 0) findings.push(unnamed(hidden));
  if (jobs.length > MAX_JOBS) findings.push(untried(jobs.length - MAX_JOBS));
  const notes = [
    first.length > 0 && `Stopped before a replacement is healthy: ${some(first)}.`,
    disks.length > faults.size && `The size of ${counted(disks.length - faults.size, 'ephemeral disk')} is not known.`,
  ];
  return { summary: summaryOf(node, leaving.length, findings, notes), findings };
}
