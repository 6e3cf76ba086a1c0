import { createHash } from 'node:crypto';
import { checkAtRest } from '../../src/control/scheduling/check.ts';
import { DEFAULT_SCHEDULER_CONFIG } from '../../src/model/scheduler-config.ts';
import { silentLog } from '../../src/platform/embedded/platform.ts';
import { putSchedulerConfig } from '../../src/store/scheduler-config.ts';
import { FINGERPRINT } from '../agent/memory-host.ts';
import { Cloud } from './cloud/cloud.ts';
import { Timeline } from './cloud/timeline.ts';
import { Weather } from './cloud/weather.ts';
import { EVENTS, submit } from './events.ts';
import { Host } from './host.ts';
import { MUTANTS } from './mutants.ts';
import { problemsAtRest } from './rest.ts';
import { describeChange } from './trace.ts';
import { Witness } from './witness.ts';

const START = Date.UTC(2026, 0, 1);
const LOOK_EVERY_MS = 5000;
/** Longer than a heartbeat, a tick and the latest that a sync or a write can arrive. */
const QUIET_MS = 45_000;
/** A failed system allocation can wait for most of this. */
const MAX_CONVERGENCE_MS = 90 * 60_000;
const MAX_COMMITS = 20_000;

/** One seed: a storm of faults and events, and then calm, in which the cluster must converge and go quiet. */
class Simulation {
  witness = new Witness();
  mirror = this.witness.mirror;
  hosts = this.witness.hosts;
  timeline = new Timeline(START);
  jobs = new Map();
  storedIndexes = new Set();
  repairs = new Set();
  happened = {};
  commits = 0;
  #lastCommitAt = START;
  #history = createHash('sha256');

  constructor(seed, { mutant, trace }) {
    const { timeline, witness } = this;
    const weather = new Weather(String(seed));
    const { write, reply: tamper } = MUTANTS[mutant] ?? {};
    Object.assign(this, { weather, trace });
    this.cloud = new Cloud({
      timeline,
      weather,
      streamShards: 3,
      latencyMs: (call) => (call === 'stream' ? weather.span(1, 250) : weather.span(1, 12)),
      log: { ...silentLog, error: (_, fields) => witness.workerFailed(fields.error) },
      intercept:
        write &&
        ((table) => ({
          get: (key) => table.get(key),
          getMany: (keys) => table.getMany(keys),
          query: (query) => table.query(query),
          write: (all) => table.write(write(all)),
        })),
      onCommit: (changes) => this.#committed(changes),
      onRing: (nodeId) =>
        timeline.after(weather.span(1, 50), () => this.hosts.find((host) => host.nodeId === nodeId)?.ring()),
    });
    weather.brew();
    this.jobIds = ['a', 'b', 'c', 'd'].slice(0, weather.pick([1, 2, 3, 4]));
    for (let left = weather.pick([1, 2, 2, 3]); left > 0; left--) {
      const total = { ...FINGERPRINT.total, memory: weather.pick([700, 1000, 2000]) };
      // So few that placements meet on them.
      const ports = { ...FINGERPRINT.ports, dynamic: [20_000, 20_011] };
      this.hosts.push(
        new Host(this.cloud, { ...FINGERPRINT, name: `host${left}`, total, ports }, { observer: witness, tamper }),
      );
    }
  }

  /** Nothing, if no reply came. */
  async call(method, url, body) {
    const reply = await this.cloud.request(method, url, body).catch(() => undefined);
    this.#note(() => `${method} ${url} -> ${reply?.status} ${reply?.status === 200 ? '' : reply?.body}`);
    return reply;
  }

  async run() {
    const { weather, cloud } = this;
    const preempts = weather.odds(0.5);
    const preemption = { system: true, sysbatch: preempts, service: preempts, batch: preempts };
    await cloud.table
      .write([
        putSchedulerConfig(DEFAULT_SCHEDULER_CONFIG, { ...DEFAULT_SCHEDULER_CONFIG, preemption, modifyIndex: 1 }),
      ])
      .catch(() => {});
    for (const host of this.hosts) await host.startAgent();
    await this.#storm();
    weather.chances = {};
    this.#note(() => 'the storm ends');
    for (const mend of this.repairs) await mend();
    this.repairs.clear();
    await this.#converge();
    return {
      violations: this.witness.violations,
      history: this.#history.digest('hex'),
      commits: this.commits,
      faults: weather.struck,
      events: this.happened,
    };
  }

  #isOver() {
    return this.witness.violations.length > 0;
  }

  #pass(ms) {
    return this.timeline.run(ms, () => this.#isOver());
  }

  async #storm() {
    const { weather } = this;
    const share = weather.between(0.2, 0.9);
    const chosen = Object.entries(EVENTS).filter(([name]) => name === 'submit' || weather.odds(share));
    const lots = chosen.flatMap(([name, [weight]]) => Array(weight).fill(name));
    await this.#pass(weather.span(10, 2000));
    for (const jobId of this.jobIds) if (weather.odds(0.7)) void submit(this, jobId);
    // Events come in bursts, since most races need two things to happen at once.
    for (let left = weather.span(2, 24); left > 0 && !this.#isOver(); left--) {
      await this.#pass(weather.odds(0.5) ? weather.span(1, 500) : weather.span(500, 30_000));
      const name = weather.pick(lots);
      this.happened[name] = (this.happened[name] ?? 0) + 1;
      this.#note(() => `>> ${name}`);
      void EVENTS[name][1](this);
    }
    await this.#pass(weather.span(100, 60_000));
  }

  async #converge() {
    const { timeline, cloud, witness } = this;
    const calmAt = timeline.now;
    let problems = ['the cluster never went quiet'];
    let judgedAt = 0;
    while (timeline.now < calmAt + MAX_CONVERGENCE_MS) {
      if (await this.#pass(LOOK_EVERY_MS)) return;
      const lastChange = Math.max(calmAt, this.#lastCommitAt);
      if (!cloud.isIdle || timeline.now < lastChange + QUIET_MS || judgedAt > lastChange) continue;
      judgedAt = timeline.now;
      const { violations } = await checkAtRest(cloud.embedded);
      problems = [...violations.map(({ detail }) => detail), ...problemsAtRest(this.mirror, this.hosts)];
      if (problems.length === 0) return;
      // With nothing lost on the way, a blocked job may not need its slow backstop.
      const stuck = violations.find(({ detail }) => detail.includes('fits'));
      if (stuck && cloud.losses === 0 && this.mirror.all('prompt').length === 0)
        return witness.found('work', stuck.detail);
    }
    for (const problem of problems) witness.found('convergence', problem);
  }

  #committed(changes) {
    this.#lastCommitAt = this.timeline.now;
    if (++this.commits === MAX_COMMITS) this.witness.found('convergence', 'the control plane writes without end');
    this.#history.update(`${this.timeline.now}${changes.map(({ key }) => key.pk + key.sk)}`);
    const records = this.witness.committed(changes);
    for (const { kind, after } of records) if (kind === 'job' && after) this.storedIndexes.add(after.jobModifyIndex);
    if (records.length > 0)
      this.#note(() => records.map((record) => describeChange(record, this.mirror)).join('\n           '));
  }

  #note(line) {
    this.trace?.(`${((this.timeline.now - START) / 1000).toFixed(3).padStart(10)} ${line()}`);
  }
}

/** The same seed gives the same run. `trace` is given a line for each event, reply and commit. */
export const simulate = (seed, options = {}) => new Simulation(seed, options).run();
