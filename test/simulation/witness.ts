import { isDone } from '../../src/model/allocation.ts';
import { checkRecords, PROMISES } from '../../src/model/promises.ts';
import { shortId } from '../../src/model/short-id.ts';
import { Injected } from './cloud/weather.ts';
import { checkAudit } from './invariants/audit.ts';
import { Order } from './invariants/dependencies.ts';
import { checkMemberStart, hasLostPeer, noteMember } from './invariants/gangs.ts';
import { checkCompany, checkCount } from './invariants/handovers.ts';
import { checkVerdict } from './invariants/health.ts';
import { checkLaunch } from './invariants/launches.ts';
import { checkForced, checkResumed } from './invariants/operators.ts';
import { checkKill, checkStart } from './invariants/processes.ts';
import { Queues } from './invariants/queues.ts';
import { checkQuota } from './invariants/quotas.ts';
import { checkLoad } from './invariants/restores.ts';
import { Rolls } from './invariants/rolls.ts';
import { checkRuns } from './invariants/runs.ts';
import { checkTags } from './invariants/tags.ts';
import { Mirror } from './mirror.ts';

/** What a worker may meet and survive. Any other error is a bug. The root key's own error is logged, and judged, apart. */
const EXPECTED_ERRORS =
  /^(Contended|Refused|HalfVisible)|the queue did not accept|no piece of the plan|root key .* cannot be used just now/;

const LOST_RACE = /other writers/;

const placeOf = ({ incarnation, version, group, index, nodeId }, type) =>
  [incarnation, version, group, type.startsWith('sys') ? nodeId : index].join();

/** Checks the safety promises at every commit, every start of a process and every signal. */
export class Witness {
  mirror = new Mirror();
  violations = [];
  hosts = [];
  /** What the operator has asked for, whether or not a reply came. */
  stopsAsked = new Set();
  /** The hosts whose work may be replaced while they are silent. The silence of any other was the network's. */
  replaceable = new Set();
  /** Every job ID and job modify index that has been stored. */
  storedJobs = new Set();
  storedIndexes = new Set();
  launched = new Set();
  /** When each allocation's claim was ordered to stop. */
  orderedAt = new Map();
  variableWrites = 0;
  parameterWrites = 0;
  /** Whether a drain has no excuse for leaving a service short of its count. */
  keepsCount = false;
  /** Set in a scenario that has a target group. */
  balancing;
  /** Set in a scenario that has volumes. */
  volumes;
  #queues = new Queues();
  /** For each formation of a gang, the ranks that have said that they are ready. */
  readyRanks = new Map();
  /** The allocations that have been out of touch, in a group that gives such ones up. */
  takenForGone = new Set();
  #rolls = new Rolls();
  #order = new Order();
  #everDrained = new Set();
  #everAway = new Set();
  #finished = new Set();
  #finishedLaunches = new Set();

  constructor(readonly timeline) {}

  found(promise, detail) {
    this.violations.push({ promise: PROMISES[promise] ?? promise, detail });
  }

  committed(changes) {
    for (const [promise, what] of checkAudit(changes)) this.found(promise, what);
    for (const [promise, what] of checkRuns(changes)) this.found(promise, what);
    const records = this.mirror.apply(changes);
    this.#note(checkQuota(records));
    this.#note(this.#order.committed(this.mirror, records));
    this.#note(this.#queues.committed(this, records));
    this.#note(checkLoad(this.mirror, changes));
    this.#note(checkTags(this.mirror, changes));
    this.variableWrites += changes.filter(({ after }) => after?.kind === 'variable').length;
    for (const { kind, key, before, after } of records) {
      if (kind === 'fragment') this.found('numbers', `a write left a fragment at ${key.pk} ${key.sk}`);
      if (kind === 'node' && after.drain) this.#everDrained.add(after.id);
      if (kind === 'node' && after.status !== 'ready') this.#everAway.add(after.id);
      if (kind === 'claim') this.#claimChanged(key.pk.slice('node#'.length), before, after);
      if (kind === 'volume-use' && !after) this.volumes.freed(before.allocId);
      if (kind === 'service' && after) this.#listed(after);
      if (kind === 'job' && after) this.#headChanged(before, after, records);
      if (kind === 'allocation' && after) this.#changed(before, after);
    }
    // A new prompt cannot break anything.
    if (records.some(({ kind, after }) => kind !== 'prompt' || !after)) {
      this.violations.push(...checkRecords(this.mirror.records(), this.mirror.touchedBy(records)));
    }
    return records;
  }

  starting(host, spec) {
    this.#note(checkStart(this, host, spec));
    this.#note(checkMemberStart(this, host, spec));
    this.#note(this.volumes?.checkStart(host, spec) ?? []);
  }

  killing(host, spec) {
    if (this.volumes?.revoked.has(spec.allocation.allocId)) return;
    this.#note(checkKill(this, host, spec));
    this.#note(this.balancing?.checkKill(spec) ?? []);
    this.#note(this.#rolls.checkKill(this, host, spec, (nodeId) => !this.#everAway.has(nodeId)));
  }

  /** Any other refusal has a reason that the operator can act on. */
  answered(order, reply) {
    if (reply?.status === 503 && LOST_RACE.test(reply.body)) this.found('an order wins', `${order}: ${reply.body}`);
  }

  agentFailed(host, message) {
    this.found('no unexpected error', `${host.name}: ${message}`);
  }

  workerFailed(error) {
    if (!(error instanceof Injected) && !EXPECTED_ERRORS.test(String(error)))
      this.found('no unexpected error', error?.stack ?? String(error));
  }

  isRetired(nodeId) {
    return this.mirror.node(nodeId)?.status === 'retired';
  }

  #note(findings) {
    for (const [promise, detail] of findings) this.found(promise, detail);
  }

  #claimChanged(nodeId, before, after) {
    if (after?.desired === 'stop' && before?.desired !== 'stop') this.orderedAt.set(after.allocId, this.timeline.now);
    if (before?.desired === 'stop' && after?.desired === 'run') this.found('kill', 'a stop was taken back');
    if (after || this.isRetired(nodeId)) return;
    if (
      this.#hostOf(before.allocId)
        ?.programs.of(before.allocId)
        .some(({ process }) => process.endedAt === undefined)
    )
      this.found('overlap', `${shortId(before.allocId)} is released while its process runs`);
  }

  #listed(entries) {
    for (const { nodeId, allocId, id } of entries) {
      if (this.mirror.claim(nodeId, allocId)?.dismissed?.includes(id))
        this.found('a deleted instance stays deleted', `${shortId(allocId)} is listed again`);
    }
  }

  #headChanged(before, after, records) {
    this.#note(checkResumed(before, after));
    this.storedJobs.add(after.jobId);
    this.storedIndexes.add(after.jobModifyIndex);
    if (after.parent && after.type === 'sysbatch' && after.status === 'dead')
      this.#finishedLaunches.add(after.incarnation);
    const isParent = ({ kind, after: other }) => kind === 'job' && other?.jobId === after.parent.jobId;
    const isScheduled = after.parent && before?.incarnation !== after.incarnation && records.some(isParent);
    if (isScheduled) this.#note(checkLaunch(this, after));
  }

  /** The host on which an allocation has run. Its node may since have been retired. */
  #hostOf(allocId) {
    return this.hosts.find((host) => host.programs.of(allocId).length > 0);
  }

  #changed(before, after) {
    const head = this.mirror.head(after.jobId);
    const id = shortId(after.id);
    if (!head) return this.found('writer', `${id} has no job`);
    this.#rolls.changed(before, after);
    noteMember(this, after);
    this.#note(checkForced(head, before, after));
    const place = placeOf(after, head.type);
    if (!before && (this.#finished.has(place) || this.#finishedLaunches.has(after.incarnation)))
      this.found('writer', `${id} does finished work again`);
    if (!before) this.#note(checkCompany(this.mirror, after, ({ nodeId }) => this.#everAway.has(nodeId)));
    // One that was out of touch may rightly have been replaced by a plan that had not heard of its end.
    const wasInTouch = !this.#everAway.has(after.nodeId);
    if (head.type.endsWith('batch') && isDone(after) && after.next === undefined && wasInTouch && !after.gang)
      this.#finished.add(place);
    if (after.disconnectedAt !== undefined && !this.#everAway.has(after.nodeId))
      this.found('numbers', `${id} is unknown, on a node that was never down`);
    if (before?.endedAt !== undefined && before.report.status !== after.report.status)
      this.found('numbers', `${id} ended twice`);
    const { health } = after.report ?? {};
    if (health?.healthy && health.at !== before.report?.health?.at)
      this.#note(checkVerdict(this.#hostOf(after.id), after, this.mirror.group(after)));
    if (before?.desired === 'run' && after.desired === 'stop') this.#stopped(after, head);
  }

  #stopped(allocation, head) {
    const { id, stopReason } = allocation;
    if (!this.#isJustified(allocation, head))
      this.found('kill', `${shortId(id)} is stopped because "${stopReason}", which is not so`);
    const host = this.#hostOf(id);
    if (this.keepsCount && ['drained', 'duplicate'].includes(stopReason)) this.#note(checkCount(this, allocation));
    // A cancelled drain gives a replacement's place back to its original.
    const successor = this.mirror.allocations(head).find((each) => each.id === allocation.next);
    const gaveBack = this.#everDrained.has(successor?.nodeId);
    const wasReplaced = allocation.next !== undefined && !gaveBack && ['duplicate', 'lost'].includes(stopReason);
    if (wasReplaced && host && !this.replaceable.has(host))
      this.found('kill', `${shortId(id)} on ${host.name} is stopped for an outage that many hosts shared`);
  }

  #isJustified(allocation, head) {
    const { id, nodeId, group, index, version, incarnation } = allocation;
    const isRival = (each) =>
      each.id !== id &&
      each.incarnation === incarnation &&
      each.group === group &&
      (each.index === index || this.#isDistinct(head, group));
    const wouldGoAnyway =
      this.#everDrained.has(nodeId) ||
      allocation.report?.status !== 'running' ||
      this.mirror.group(allocation).Disconnect?.Reconcile === 'keep_replacement';
    const outlasts = (rival) =>
      rival.desired === 'run' || isDone(rival) || (rival.stopReason === 'drained' && wouldGoAnyway);
    const reasons = {
      // A hold that leaves no version in force has followed a stop.
      job: () => head.stop || (head.hold !== undefined && head.hold.serving === undefined),
      purged: () => head.purged || head.incarnation !== incarnation,
      unneeded: () => index >= (this.mirror.spec(head).TaskGroups.find(({ Name }) => Name === group)?.Count ?? 0),
      updated: () => version < head.version,
      asked: () => this.stopsAsked.has(id),
      drained: () => this.#everDrained.has(nodeId),
      unsuited: () => version < head.version,
      gang: () => hasLostPeer(this, allocation),
      unassembled: () => !allocation.gang.open,
      canary: () => allocation.canary,
      // Its rival may have ended since the plan was made.
      duplicate: () => this.mirror.allocations(head).some((each) => isRival(each) && outlasts(each)),
      lost: () => this.mirror.group(allocation).Disconnect?.LostAfter > 0,
    };
    return reasons[allocation.stopReason]?.() ?? false;
  }

  #isDistinct(head, group) {
    return this.mirror.spec(head).TaskGroups.find(({ Name }) => Name === group)?.Constraints.length > 0;
  }
}
