import { isDeepStrictEqual } from 'node:util';
import { type Allocation, type Claim, holdsOf, isEnded, isLive } from './allocation.ts';
import { isExclusive, total } from './amounts.ts';
import type { Evaluation } from './evaluation.ts';
import { checkMember, checkReservations, type GangRecords } from './gang-promises.ts';
import type { Head } from './head.ts';
import { isSystemType } from './job-kind.ts';
import { capacityOf, isSchedulable, type Ledger, type Node } from './node.ts';
import type { Blocked, Prompt } from './prompt.ts';
import { checkQuotas, type QuotaRecords } from './quota-promises.ts';
import { shortId } from './short-id.ts';
import { type Stray, strayHolds } from './stray.ts';
import { checkVolumes, type VolumeRecords } from './volume-promises.ts';

/** The promises, as one check over the stored records. It shares no logic with the scheduler that it checks. */

export const PROMISES = {
  booking: 'no double booking',
  overlap: 'no overlap',
  writer: 'one writer per job',
  work: 'no lost work',
  kill: 'no needless kill',
  numbers: 'true numbers',
  reason: 'every wait has a reason',
} as const;

export interface Violation {
  promise: string;
  detail: string;
}

export interface JobRecords {
  head: Head;
  allocations: Allocation[];
  prompts: Prompt[];
}

export interface NodeRecords {
  node: Node;
  ledger: Ledger | undefined;
  claims: Claim[];
  strays?: Stray[];
}

export interface Records {
  jobs: JobRecords[];
  nodes: NodeRecords[];
  blocked: Blocked[];
  /** The evaluations that are pending or blocked. */
  evaluations: Evaluation[];
  volumes: VolumeRecords[];
  quotas?: QuotaRecords;
  gangs?: GangRecords;
}

type Found = Generator<[keyof typeof PROMISES, string]>;

function* checkNode({ node, ledger, claims, strays = [] }: NodeRecords, allocations: Map<string, Allocation>): Found {
  const name = `node ${shortId(node.id)}`;
  const sum = total([...claims.map((claim) => claim.holds), ...strays.map(strayHolds)]);
  const used = Object.fromEntries(Object.entries(sum).filter(([, amount]) => amount !== 0));
  if (!isDeepStrictEqual(ledger?.usage ?? {}, used)) {
    yield [
      'numbers',
      `${name} has a ledger of ${JSON.stringify(ledger?.usage)} and claims for ${JSON.stringify(used)}`,
    ];
  }
  if (ledger && (ledger.revision !== node.revision || ledger.schedulable !== isSchedulable(node))) {
    yield ['booking', `${name} and its ledger disagree on its state`];
  }

  for (const { allocId, jobId } of strays) {
    const stray = `allocation ${shortId(allocId)} of job ${jobId}`;
    yield ['numbers', `${name} runs ${stray}, which no job counts; see "drover operator strays list"`];
  }

  const claimed = new Set(claims.map((claim) => claim.allocId));
  const waits = (claim: Claim) => claim.follows?.some((id) => claimed.has(id)) ?? false;
  const mayRun = claims.filter((claim) => !waits(claim));
  // An operator may reserve more than is free. That is a fault only if something was placed afterwards.
  const placedSince = mayRun.filter((claim) => (allocations.get(claim.allocId)?.createIndex ?? 0) > node.revision);
  const capacity: Record<string, number> = capacityOf(node.fingerprint);
  for (const [resource, amount] of Object.entries(total(mayRun.map((claim) => claim.holds)))) {
    const limit = isExclusive(resource) ? 1 : placedSince.some((claim) => claim.holds[resource]) && capacity[resource];
    if (typeof limit === 'number' && amount > limit)
      yield ['booking', `${name} may run ${amount} of ${resource}, over ${limit}`];
  }

  for (const claim of claims) {
    const allocation = allocations.get(claim.allocId);
    const id = `allocation ${shortId(claim.allocId)}`;
    if (!allocation || isEnded(allocation))
      yield ['numbers', `${name} has a claim for ${id}, which has ended or is gone`];
    else if (!isDeepStrictEqual(claim.holds, holdsOf(allocation)))
      yield ['booking', `${id} and its claim hold different things`];
    const running = claims.find((other) => claim.follows?.includes(other.allocId) && other.desired === 'run');
    if (running) yield ['overlap', `${id} follows ${shortId(running.allocId)}, which is not ordered to stop`];
  }
}

function* checkJob({ head, allocations, prompts }: JobRecords, claims: Map<string, Claim>): Found {
  const places = new Set<string>();
  const preempted = new Set(prompts.flatMap(({ cause }) => (cause.kind === 'preempted' ? cause.allocId : [])));
  for (const allocation of allocations) {
    const id = `allocation ${shortId(allocation.id)} of job ${head.jobId}`;
    const claim = claims.get(allocation.id);
    if (!isEnded(allocation) && !claim) yield ['overlap', `${id} has not ended, and what it holds is free`];
    if (claim?.desired === 'stop' && allocation.desired === 'run' && !preempted.has(allocation.id)) {
      yield ['kill', `${id} is being stopped, and nothing ordered that`];
    }
    if (claim?.desired === 'run' && allocation.desired !== 'run')
      yield ['work', `the agent was not told to stop ${id}`];
    for (const problem of checkMember(allocation, claim)) yield ['writer', problem];
    if (!isLive(allocation)) continue;
    const { incarnation, group, version, index, nodeId } = allocation;
    const place = JSON.stringify([incarnation, group, version, isSystemType(head.type) ? nodeId : index]);
    if (incarnation === head.incarnation && places.has(place))
      yield ['writer', `${id} shares index ${index} with another`];
    places.add(place);
  }
}

function* checkWaits({ jobs, blocked, evaluations }: Records): Found {
  const awaited = new Set(
    jobs.flatMap(({ prompts }) => prompts.flatMap(({ cause }) => ('evalId' in cause ? cause.evalId : []))),
  );
  for (const { id, jobId, status, failures } of evaluations) {
    const name = `evaluation ${shortId(id)} of job ${jobId}`;
    if (status === 'pending' && !awaited.has(id)) yield ['work', `${name} is pending, and nothing will run it`];
    const explained = failures.length > 0 && failures.every((failure) => failure.reasons.length > 0);
    if (status === 'blocked' && !explained) yield ['reason', `${name} is blocked and does not say why`];
  }
  const lists = {
    heads: jobs.flatMap(({ head }) => head.blocked?.evalId ?? []),
    records: blocked.map((record) => record.evalId),
    evaluations: evaluations.filter((each) => each.status === 'blocked').map((each) => each.id),
  };
  if (new Set(Object.values(lists).map((ids) => ids.toSorted().join())).size > 1) {
    const counts = Object.entries(lists).map(([name, ids]) => `${ids.length} ${name}`);
    yield ['numbers', `what is blocked differs between ${counts.join(', ')}`];
  }
}

function* checkGangs({ gangs, jobs }: Records): Found {
  if (!gangs) return;
  const heads = jobs.map(({ head }) => head);
  for (const problem of checkReservations(gangs, heads)) yield ['numbers', problem];
}

/** The nodes and jobs that a write has changed. */
export interface Touched {
  nodeIds: ReadonlySet<string>;
  jobIds: ReadonlySet<string>;
}

/** Checks the promises that hold between any two writes. With `touched`, it passes over the other nodes and jobs. */
export function checkRecords(records: Records, touched?: Touched): Violation[] {
  const nodes = records.nodes.filter(({ node }) => touched?.nodeIds.has(node.id) ?? true);
  const jobs = records.jobs.filter(({ head }) => touched?.jobIds.has(head.jobId) ?? true);
  const allocations = new Map(records.jobs.flatMap((job) => job.allocations).map((each) => [each.id, each]));
  const claims = new Map(records.nodes.flatMap((node) => node.claims).map((each) => [each.allocId, each]));
  return [
    ...nodes.flatMap((node) => [...checkNode(node, allocations)]),
    ...jobs.flatMap((job) => [...checkJob(job, claims)]),
    ...checkWaits(records),
    ...checkGangs(records),
    ...checkVolumes(records.volumes, claims),
    ...(records.quotas ? [...checkQuotas(records.quotas, records.jobs, claims)] : []).map(
      (each) => ['numbers', each] as const,
    ),
  ].map(([promise, detail]) => ({ promise: PROMISES[promise], detail }));
}
