import { isDone } from '../../src/model/allocation.ts';
import { checkRecords, PROMISES } from '../../src/model/promises.ts';
import { shortId } from '../../src/model/short-id.ts';
import { Injected } from './cloud/weather.ts';
import { Mirror } from './mirror.ts';

/** What a worker may meet and survive. Any other error is a bug. */
const EXPECTED_ERRORS = /^(Contended|Refused|HalfVisible)|the queue did not accept|no piece of the plan/;

const placeOf = ({ incarnation, version, group, index, nodeId }, type) =>
  [incarnation, version, group, type.startsWith('sys') ? nodeId : index].join();

/** Checks the safety promises at every commit, every start of a process and every signal. */
export class Witness {
  mirror = new Mirror();
  violations = [];
  hosts = [];
  /** What the operator has asked for, whether or not a reply came. */
  stopsAsked = new Set();
  #everDrained = new Set();
  #everAway = new Set();
  #finished = new Set();

  found(promise, detail) {
    this.violations.push({ promise: PROMISES[promise] ?? promise, detail });
  }

  committed(changes) {
    const records = this.mirror.apply(changes);
    for (const { kind, key, before, after } of records) {
      if (kind === 'fragment') this.found('numbers', `a write left a fragment at ${key.pk} ${key.sk}`);
      if (kind === 'node' && after.drain) this.#everDrained.add(after.id);
      if (kind === 'node' && after.status !== 'ready') this.#everAway.add(after.id);
      if (kind === 'claim' && !after) this.#released(key.pk.slice('node#'.length), before);
      if (kind === 'claim' && before?.desired === 'stop' && after?.desired === 'run')
        this.found('kill', 'a stop was taken back');
      if (kind === 'allocation' && after) this.#changed(before, after);
    }
    // A new prompt cannot break anything.
    if (records.some(({ kind, after }) => kind !== 'prompt' || !after)) {
      this.violations.push(...checkRecords(this.mirror.records()));
    }
    return records;
  }

  starting(host, { allocation, resources }) {
    const id = shortId(allocation.allocId);
    const others = host.processes.map(({ spec }) => spec);
    const memory = others.reduce((sum, spec) => sum + spec.resources.memory, resources.memory);
    if (memory > host.memory) this.found('booking', `${host.name} runs ${memory} MiB of ${host.memory} with ${id}`);
    const held = new Set(others.flatMap((spec) => spec.allocation.ports.map(({ value }) => value)));
    const clash = allocation.ports.find(({ value }) => held.has(value));
    if (clash) this.found('overlap', `${id} starts on ${host.name} while port ${clash.value} is in use`);
    if (others.some((spec) => spec.allocation.allocId === allocation.allocId))
      this.found('overlap', `${id} runs twice`);
    if (!this.mirror.claim(host.nodeId, allocation.allocId) && !this.#isRetired(host.nodeId)) {
      this.found('overlap', `${id} starts on ${host.name} without a claim`);
    }
  }

  killing(host, { allocation: { allocId, group } }) {
    const ordered = this.mirror.claim(host.nodeId, allocId)?.desired === 'stop' || this.#isRetired(host.nodeId);
    if (!ordered && !group.Disconnect?.StopOnClientAfter)
      this.found('kill', `${host.name} stops ${shortId(allocId)} without an order`);
  }

  agentFailed(host, message) {
    this.found('no unexpected error', `${host.name}: ${message}`);
  }

  workerFailed(error) {
    if (!(error instanceof Injected) && !EXPECTED_ERRORS.test(String(error)))
      this.found('no unexpected error', error?.stack ?? String(error));
  }

  #isRetired(nodeId) {
    return this.mirror.node(nodeId)?.status === 'retired';
  }

  #released(nodeId, { allocId }) {
    const runs = this.hosts.some((host) => host.processes.some(({ spec }) => spec.allocation.allocId === allocId));
    if (runs && !this.#isRetired(nodeId))
      this.found('overlap', `${shortId(allocId)} is released while its process runs`);
  }

  #changed(before, after) {
    const head = this.mirror.head(after.jobId);
    const id = shortId(after.id);
    if (!head) return this.found('writer', `${id} has no job`);
    const place = placeOf(after, head.type);
    if (!before && this.#finished.has(place)) this.found('writer', `${id} does finished work again`);
    // One that was out of touch may rightly have been replaced by a plan that had not heard of its end.
    const wasInTouch = !this.#everAway.has(after.nodeId);
    if (head.type.endsWith('batch') && isDone(after) && after.next === undefined && wasInTouch)
      this.#finished.add(place);
    if (after.disconnectedAt !== undefined && !this.#everAway.has(after.nodeId))
      this.found('numbers', `${id} is unknown, on a node that was never down`);
    if (before?.endedAt !== undefined && before.report.status !== after.report.status)
      this.found('numbers', `${id} ended twice`);
    if (before?.desired === 'run' && after.desired === 'stop' && !this.#isJustified(after, head)) {
      this.found('kill', `${id} is stopped because "${after.stopReason}", which is not so`);
    }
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
      job: () => head.stop,
      purged: () => head.purged || head.incarnation !== incarnation,
      unneeded: () => index >= (this.mirror.spec(head).TaskGroups.find(({ Name }) => Name === group)?.Count ?? 0),
      updated: () => version < head.version,
      asked: () => this.stopsAsked.has(id),
      drained: () => this.#everDrained.has(nodeId),
      unsuited: () => version < head.version,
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
