import { createHash } from 'node:crypto';
import { checkAtRest } from '../../src/control/scheduling/check.ts';
import { DEFAULT_SCHEDULER_CONFIG } from '../../src/model/scheduler-config.ts';
import { silentLog } from '../../src/platform/embedded/platform.ts';
import { Contended } from '../../src/platform/table.ts';
import { putSchedulerConfig } from '../../src/store/scheduler-config.ts';
import { FINGERPRINT } from '../agent/memory-host.ts';
import { Cloud } from './cloud/cloud.ts';
import { Timeline } from './cloud/timeline.ts';
import { Weather } from './cloud/weather.ts';
import { putVariable } from './events.ts';
import { Host, ZONE_ATTRIBUTE } from './host.ts';
import { EventReader } from './invariants/event-log.ts';
import { staleTokens } from './invariants/identities.ts';
import { Notifications } from './invariants/notifications.ts';
import { expectDelivery } from './invariants/orders.ts';
import { problemsAtRest } from './invariants/rest.ts';
import { staleRoutes } from './invariants/traffic.ts';
import { MUTANTS } from './mutants.ts';
import { SCENARIOS, scenarioOf } from './scenarios.ts';
import { Scraper } from './scraper.ts';
import { describeChange } from './trace.ts';
import { Watcher } from './watcher.ts';
import { Witness } from './witness.ts';

const START = Date.UTC(2026, 0, 1);
const LOOK_EVERY_MS = 5000;
/** Longer than a heartbeat, a tick and the latest that a sync or a write can arrive. */
const QUIET_MS = 45_000;
/** A failed system allocation can wait for most of this. */
const MAX_CONVERGENCE_MS = 90 * 60_000;
const MAX_COMMITS = 20_000;
/** Longer than any outage lasts, or any order takes. */
const MAX_EVENT_MS = 20 * 60_000;

const isPlacement = ({ item }) => item?.kind === 'allocation';
/** Their sweep follows any work by a minute or two, and is no sign of unrest. */
const isSweptAddendum = ({ before, after }) => before?.kind === 'addendum' && !after;

/** One seed: a storm of faults and events, and then calm, in which the cluster must converge and go quiet. */
class Simulation {
  timeline = new Timeline(START);
  witness = new Witness(this.timeline);
  mirror = this.witness.mirror;
  hosts = this.witness.hosts;
  jobs = new Map();
  repairs = new Set();
  happened = {};
  commits = 0;
  #lastCommitAt = START;
  #history = createHash('sha256');

  constructor(seed, { mutant, trace }) {
    const { timeline, witness } = this;
    const weather = new Weather(String(seed));
    const scenario = SCENARIOS[scenarioOf(seed)];
    const { write = (all) => all, reply: tamper } = MUTANTS[mutant] ?? {};
    const busyTable = () => (weather.isCalm ? undefined : scenario.busyTable);
    Object.assign(this, { weather, trace, scenario });
    this.cloud = new Cloud({
      timeline,
      weather,
      streamShards: 3,
      latencyMs: (call) => {
        if (call === 'transaction' && busyTable()) return weather.span(...busyTable().transactionMs);
        return weather.span(1, call === 'stream' ? 250 : 12);
      },
      log: { ...silentLog, error: (_, fields) => witness.workerFailed(fields.error) },
      intercept: (table) => ({
        get: (key) => table.get(key),
        getMany: (keys) => table.getMany(keys),
        query: (query) => table.query(query),
        write: async (operations) => {
          // A large transaction meets another on a busy table, which teaches the workers to write small pieces.
          if (operations.length > busyTable()?.mostOperations && operations.some(isPlacement))
            throw new Contended('conflict');
          return table.write(write(operations));
        },
      }),
      onCommit: (changes) => this.#committed(changes),
      onRing: (nodeId) =>
        timeline.after(weather.span(1, 50), () => this.hosts.find((host) => host.nodeId === nodeId)?.ring()),
    });
    this.watcher = new Watcher(this.cloud);
    this.scraper = new Scraper(this);
    this.eventReader = new EventReader(this.cloud, witness);
    this.notifications = new Notifications(this.cloud, witness);
    weather.brew(scenario.faults);
    for (const [at, { memory, zone, address, hasVolumes }] of scenario.hosts(weather).entries()) {
      const fingerprint = {
        ...FINGERPRINT,
        name: `host${at}`,
        attributes: { [ZONE_ATTRIBUTE]: zone },
        networks: FINGERPRINT.networks.map((network) => ({ ...network, address: address ?? network.address })),
        total: { ...FINGERPRINT.total, memory },
        ...(hasVolumes && { volumeHost: { providers: ['ebs', 'efs'], zone, maxAttachments: 2 } }),
        // So few that placements meet on them.
        ports: { ...FINGERPRINT.ports, dynamic: [20_000, 20_011] },
      };
      this.hosts.push(new Host(this.cloud, fingerprint, { observer: witness, tamper, byToken: weather.odds(0.25) }));
    }
    witness.isMild = scenario.isMild;
    if (!scenario.isMild) witness.replaceable = new Set(this.hosts);
  }

  /** Nothing, if no reply came. */
  async call(method, url, body) {
    const reply = await this.cloud.request(method, url, body).catch(() => undefined);
    this.#note(() => `${method} ${url} -> ${reply?.status} ${reply?.status === 200 ? '' : reply?.body}`);
    this.witness.answered(`${method} ${url}`, reply);
    return reply;
  }

  async submit(Job, options = {}) {
    const { witness } = this;
    this.jobs.set(Job.ID, Job);
    const reply = await this.call('PUT', '/v1/jobs', { Job, ...options });
    if (reply?.status === 400 && !reply.body.includes('purge it first'))
      witness.found('a valid job is taken', reply.body);
    if (reply?.status === 200 && !witness.storedIndexes.has(JSON.parse(reply.body).JobModifyIndex))
      witness.found('work', `${Job.ID} was acknowledged and not stored`);
  }

  /** Begins an event, and resolves when it is over. */
  async happen(name, event) {
    if (this.#isOver()) return;
    this.happened[name] = (this.happened[name] ?? 0) + 1;
    this.#note(() => `>> ${name}`);
    this.scraper.eventHappened();
    await event(this);
  }

  /** Lets time pass, but not past a violation or the moment when the test passes. */
  pass(ms, test = () => false) {
    return this.timeline.run(ms, () => this.#isOver() || test());
  }

  async until(event) {
    let isDone = false;
    void event.then(() => {
      isDone = true;
    });
    if (!(await this.pass(MAX_EVENT_MS, () => isDone))) this.witness.found('convergence', 'an event never ended');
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
    void this.eventReader.follow();
    if (weather.odds(0.5)) void this.call('PUT', '/drover/v1/webhook', { URL: 'https://hooks.invalid/' });
    await this.scenario.play(this);
    weather.clear();
    this.#note(() => 'the storm ends');
    for (const mend of this.repairs) await mend();
    this.repairs.clear();
    if (this.witness.variableWrites === 0) void putVariable(this);
    await this.#converge();
    return {
      violations: this.witness.violations,
      history: this.#history.digest('hex'),
      commits: this.commits,
      seconds: Math.round((this.timeline.now - START) / 1000),
      faults: weather.struck,
      events: this.happened,
    };
  }

  #isOver() {
    return this.witness.violations.length > 0;
  }

  async #converge() {
    const { timeline, cloud, witness } = this;
    const calmAt = timeline.now;
    let problems = ['the cluster never went quiet'];
    let judgedAt = 0;
    while (timeline.now < calmAt + MAX_CONVERGENCE_MS) {
      if (await this.pass(LOOK_EVERY_MS)) return;
      await this.watcher.poll();
      const lastChange = Math.max(calmAt, this.#lastCommitAt);
      if (!cloud.isIdle || timeline.now < lastChange + QUIET_MS || judgedAt > lastChange) continue;
      judgedAt = timeline.now;
      const { violations } = await checkAtRest(cloud.embedded);
      // A later pass would mend a false summary, and time a stale poll, so neither is waited out.
      const miscounted = violations.find(({ detail }) => detail.includes('has a summary'));
      if (miscounted) return witness.found('numbers', miscounted.detail);
      const [stale] = cloud.losses === 0 ? await this.watcher.stale() : [];
      if (stale) return witness.found('numbers', `a poll of ${stale} is told that nothing has changed`);
      problems = [
        ...violations.map(({ detail }) => detail),
        ...problemsAtRest(this.mirror, this.hosts),
        ...staleRoutes(this.mirror, this.hosts),
        ...this.notifications.problemsAtRest(this.mirror),
        ...(await staleTokens(cloud.embedded, this.hosts, timeline.now)),
      ];
      problems.push(...(witness.balancing?.problemsAtRest() ?? []));
      if (problems.length === 0) {
        await this.eventReader.judge();
        return this.scraper.judge();
      }
      // With nothing lost on the way, a blocked job may not need its slow backstop.
      const stuck = violations.find(({ detail }) => detail.includes('fits'));
      if (stuck && cloud.losses === 0 && this.mirror.all('prompt').length === 0)
        return witness.found('work', stuck.detail);
    }
    for (const problem of problems) witness.found('convergence', problem);
  }

  #committed(changes) {
    if (!changes.every(isSweptAddendum)) this.#lastCommitAt = this.timeline.now;
    if (++this.commits === MAX_COMMITS) this.witness.found('convergence', 'the control plane writes without end');
    this.#history.update(`${this.timeline.now}${changes.map(({ key }) => key.pk + key.sk)}`);
    const records = this.witness.committed(changes);
    this.eventReader.committed(changes);
    this.notifications.committed(changes, records);
    if (this.scenario.isConnected) for (const record of records) expectDelivery(this, record);
    if (records.length > 0)
      this.#note(() => records.map((record) => describeChange(record, this.mirror)).join('\n           '));
  }

  #note(line) {
    this.trace?.(`${((this.timeline.now - START) / 1000).toFixed(3).padStart(10)} ${line()}`);
  }
}

/** The same seed gives the same run. `trace` is given a line for each event, reply and commit. */
export const simulate = (seed, options = {}) => new Simulation(seed, options).run();
