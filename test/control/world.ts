import { expect, onTestFinished } from 'vitest';
import { recordEvents } from '../../src/control/history/record.ts';
import { readJobView } from '../../src/control/jobs/job-view.ts';
import { stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { checkAtRest } from '../../src/control/scheduling/check.ts';
import { routeChanges } from '../../src/control/triggers/dispatch.ts';
import { alarm, minute } from '../../src/control/triggers/timers.ts';
import { work } from '../../src/control/triggers/work.ts';
import { isLive } from '../../src/model/allocation.ts';
import { embeddedPlatform } from '../../src/platform/embedded/platform.ts';
import { seeded } from '../../src/scheduler/seeded.ts';
import { isLogged } from '../../src/store/kinds.ts';
import { getNode } from '../../src/store/nodes.ts';
import { getSchedulerConfig, putSchedulerConfig } from '../../src/store/scheduler-config.ts';
import { wordReason } from '../../src/wording/placement.ts';
import { FakeAgent } from './fake-agent.ts';
import { fingerprintOf, MINUTE, SECOND } from './fixtures.ts';

const MAX_ROUNDS = 2000;
const SYNC_EVERY = 10 * SECOND;

export const ref = (jobId) => ({ namespace: 'default', jobId });

export function seededRandom(seed) {
  const fraction = seeded(seed);
  const hex = (digits) => Array.from({ length: digits }, () => Math.floor(fraction() * 16).toString(16)).join('');
  return { fraction, uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(12)}` };
}

/** The real control plane in memory, with fake agents and a clock that moves only when told to. */
class World {
  agents = [];
  #now;
  #syncAt;
  #minuteAt;

  constructor({
    seed = 'world',
    startAt = Date.UTC(2026, 0, 1),
    store = undefined,
    indexLagMs = undefined,
    logsEvents = false,
    volumeMedia = undefined,
  }) {
    this.#now = this.#syncAt = this.#minuteAt = startAt;
    const sleep = async (ms) => {
      this.#now += ms;
    };
    this.syncAnswers = true;
    const probeSync = async () => this.syncAnswers;
    this.platform = embeddedPlatform({
      clock: { now: () => this.#now, sleep },
      random: seededRandom(seed),
      store,
      indexLagMs,
      probeSync,
      volumeMedia,
      logged: logsEvents ? isLogged : undefined,
    });
  }

  get now() {
    return this.#now;
  }

  async addNodes(count, options = () => ({})) {
    const added = [];
    for (let at = 0; at < count; at++) {
      const agent = new FakeAgent(this.platform, fingerprintOf(`n${this.agents.length}`, options(at)));
      added.push(agent);
      this.agents.push(await agent.join());
    }
    await this.settle();
    return added;
  }

  async addNode(options = {}) {
    return (await this.addNodes(1, () => options))[0];
  }

  async configure(patch) {
    const read = await getSchedulerConfig(this.platform);
    const preemption = { ...read.preemption, ...patch.preemption };
    await this.platform.table.write([
      putSchedulerConfig(read, { ...read, ...patch, preemption, modifyIndex: read.modifyIndex + 1 }),
    ]);
  }

  /** Waits for a use case, and then for all that follows from it. */
  async after(call) {
    const result = await call;
    await this.settle();
    return result;
  }

  run(job) {
    return this.after(submitJob(this, job));
  }

  stop(jobId, options) {
    return this.after(stopJob(this, ref(jobId), options));
  }

  view(jobId) {
    return readJobView(this.platform, ref(jobId));
  }

  node(agent) {
    return getNode(this.platform, agent.id);
  }

  agentOf({ nodeId }) {
    return this.agents.find((agent) => agent.id === nodeId);
  }

  /** By index, then version. */
  async live(jobId) {
    return (await this.view(jobId)).allocations
      .filter(isLive)
      .sort((a, b) => a.index - b.index || a.version - b.version);
  }

  async reasons(jobId) {
    return (await this.view(jobId)).failures.flatMap((failure) => failure.reasons.map(wordReason));
  }

  async deployment(jobId) {
    return (await this.view(jobId)).deployments.at(-1);
  }

  /** What the hosts really run of a job. */
  running(jobId) {
    const all = this.agents.flatMap((agent) => agent.running.map((each) => ({ ...each, nodeId: agent.id })));
    return all.filter((each) => each.jobId === jobId).sort((a, b) => a.index - b.index || a.version - b.version);
  }

  /** A task ends by itself. */
  end(allocation, status) {
    this.agentOf(allocation).report(allocation.id ?? allocation.allocId, { status });
    return this.settle();
  }

  async pumpStream() {
    const records = this.platform.stream.take(1000);
    await routeChanges(
      this.platform,
      records.map((record) => record.change),
    );
    await this.platform.stream.acknowledge(records);
    return records.length;
  }

  async pumpEvents() {
    const { eventStream } = this.platform;
    while (eventStream.hasMore) {
      const records = eventStream.take(1000);
      await recordEvents(
        this.platform,
        records.map((record) => record.change),
      );
      await eventStream.acknowledge(records);
    }
  }

  async pumpQueue(name, max = 10) {
    const queue = this.platform[name];
    const deliveries = await queue.receive({ max, waitSeconds: 0 });
    for (const { body } of deliveries) await (name === 'work' ? work : alarm)(this.platform, body);
    await queue.acknowledge(deliveries.map((delivery) => delivery.receipt));
    return deliveries.length;
  }

  async pumpAgents() {
    let synced = 0;
    for (const agent of this.agents.filter((each) => !each.silent)) {
      if (!(await this.platform.doorbells.listen(agent.id, 0)) && !agent.hasNews) continue;
      await agent.sync();
      synced++;
    }
    return synced;
  }

  /** Delivers all that is due. A control plane that never goes quiet fails here. */
  async settle() {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const control = (await this.pumpStream()) + (await this.pumpQueue('work')) + (await this.pumpQueue('alarms'));
      if (control === 0 && (await this.pumpAgents()) === 0) return this.pumpEvents();
    }
    throw new Error('the cluster never went quiet');
  }

  /** Lets time pass, with heartbeats, ticks and timers. */
  async pass(ms) {
    const end = this.#now + ms;
    for (;;) {
      if (this.#now >= this.#minuteAt) {
        this.#minuteAt = this.#now + MINUTE;
        await minute(this.platform);
      }
      await this.settle();
      if (this.#now >= this.#syncAt) {
        this.#syncAt = this.#now + SYNC_EVERY;
        for (const agent of this.agents) await agent.sync();
        await this.settle();
      }
      if (this.#now >= end) return;
      const next = Math.min(end, this.#minuteAt, this.#syncAt, this.platform.alarms.nextDueAt() ?? end);
      this.#now = Math.max(this.#now + 1, next);
    }
  }

  /** Time passes with the whole control plane away. */
  async outage(ms) {
    this.#now += ms;
    await this.pass(0);
  }

  /** Cuts an agent off until its node is down. */
  async cutOff(agent) {
    agent.silent = true;
    for (let tick = 0; tick < 12 && (await this.node(agent)).status !== 'down'; tick++) await this.pass(SYNC_EVERY);
    expect((await this.node(agent)).status).toBe('down');
  }

  async reconnect(agent) {
    agent.silent = false;
    await this.after(agent.sync());
  }

  async violations() {
    await this.settle();
    return (await checkAtRest(this.platform)).violations;
  }
}

/** Every test that takes one ends with the promise checker. */
export function worldForTest(options = {}) {
  const world = new World(options);
  onTestFinished(async () => expect(await world.violations()).toEqual([]));
  return world;
}
