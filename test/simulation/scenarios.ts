import { balancedHosts, playBalanced, playUnbalanced } from './balancing.ts';
import { FAULTS } from './cloud/weather.ts';
import { DEPENDENCY_EVENTS, openDependencies } from './dependencies.ts';
import { drainHosts, playDrains } from './drains.ts';
import { EVENTS, putVariable, submit } from './events.ts';
import { GANG_EVENTS, gangHosts, playStream, splitGang } from './gangs.ts';
import { briefJob, fleetJob, largeJob, randomJob, rebuilt } from './jobs.ts';
import { playLocks } from './locks.ts';
import { OUTAGES } from './outages.ts';
import { openQueue, QUEUE_EVENTS } from './queues.ts';
import { openQuotas, QUOTA_EVENTS } from './quotas.ts';
import { playRoll } from './rolls.ts';
import { MISHAPS, playTraffic } from './traffic.ts';
import { playVolumes, volumeHosts } from './volumes.ts';

/** The kinds of storm. Each says its share of the seeds, what hosts there are, which faults may strike, and what happens. */

const ZONES = ['a', 'b', 'c'];
/** None of these can cost a node its lease or an operator a reply, so neither has an excuse under them. */
const MILD_FAULTS = [
  'conflict',
  'shortPage',
  'indexLag',
  'duplicate',
  'twoWorkers',
  'reorder',
  'lostRing',
  'slowCleanUp',
];
/** Time for a fleet to join, or for its jobs to start. */
const SETTLE_MS = 8000;

const lotsOf = (events) => events.flatMap(([name, [weight]]) => Array(weight).fill(name));

const smallHosts = (weather) =>
  Array.from({ length: weather.pick([1, 2, 2, 3]) }, () => ({
    memory: weather.pick([700, 1000, 2000]),
    zone: weather.pick(ZONES),
  }));

/** Events come in bursts, since most races need two things to happen at once. */
async function burstsOf(run, names, most, events = EVENTS) {
  const { weather } = run;
  const lots = lotsOf(names.map((name) => [name, events[name]]));
  for (let left = weather.span(2, most); left > 0; left--) {
    await run.pass(weather.odds(0.5) ? weather.span(1, 500) : weather.span(500, 30_000));
    const name = weather.pick(lots);
    void run.happen(name, events[name][1]);
  }
  await run.pass(weather.span(100, 60_000));
}

/** A few jobs crowd a few small hosts, while anything at all goes wrong. */
const crowd = {
  seeds: 7,
  faults: Object.keys(FAULTS),
  hosts: smallHosts,
  async play(run) {
    const { weather } = run;
    const share = weather.between(0.2, 0.9);
    run.jobIds = ['a', 'b', 'c', 'd'].slice(0, weather.pick([1, 2, 3, 4]));
    if (weather.odds(0.8)) void putVariable(run);
    await run.pass(weather.span(10, 2000));
    for (const jobId of run.jobIds) if (weather.odds(0.7)) void submit(run, jobId);
    await burstsOf(
      run,
      Object.keys(EVENTS).filter((name) => name === 'submit' || weather.odds(share)),
      20,
    );
  },
};

/** The same crowd, on hosts that have more room than the quotas allow. */
const quotas = {
  seeds: 2,
  faults: Object.keys(FAULTS),
  hosts: (weather) => ZONES.slice(weather.pick([0, 1])).map((zone) => ({ memory: 2000, zone })),
  async play(run) {
    const { weather } = run;
    run.jobIds = ['a', 'b', 'c'];
    void putVariable(run);
    await run.pass(SETTLE_MS);
    await openQuotas(run);
    for (const jobId of run.jobIds) if (weather.odds(0.7)) void submit(run, jobId);
    const others = Object.keys(EVENTS).filter((name) => name === 'submit' || weather.odds(0.3));
    await burstsOf(run, [...Object.keys(QUOTA_EVENTS), ...others], 20, { ...EVENTS, ...QUOTA_EVENTS });
  },
};

const QUEUE_MISHAPS = [
  ...['stop', 'purge', 'revert', 'collect garbage', 'stop an allocation', 'crash a task', 'pause the scheduler'],
  ...['drain', 'purge a node', 'restart an agent', 'reboot', 'partition', 'outage'],
];

/** Launches wait for seats, on hosts that have room for more. */
const queues = {
  seeds: 1,
  faults: Object.keys(FAULTS),
  hosts: quotas.hosts,
  async play(run) {
    await run.pass(SETTLE_MS);
    await openQueue(run);
    const others = QUEUE_MISHAPS.filter(() => run.weather.odds(0.3));
    await burstsOf(run, [...Object.keys(QUEUE_EVENTS), ...others], 20, { ...EVENTS, ...QUEUE_EVENTS });
  },
};

/** Jobs and groups that wait for others are submitted, failed and retried, while anything at all goes wrong. */
const dependencies = {
  seeds: 1,
  faults: Object.keys(FAULTS),
  hosts: quotas.hosts,
  async play(run) {
    await run.pass(SETTLE_MS);
    openDependencies(run);
    await burstsOf(run, Object.keys(DEPENDENCY_EVENTS), 20, DEPENDENCY_EVENTS);
  },
};

const ROLLOUT_EVENTS = [
  'submit',
  'force',
  'scale',
  'promote',
  'fail a deployment',
  'crash a task',
  'fail a check',
  'change a variable',
  'drain',
];

/** One job goes from version to version, and some of the versions are flawed. */
const rollout = {
  seeds: 3,
  faults: Object.keys(FAULTS),
  hosts: smallHosts,
  async play(run) {
    const { weather } = run;
    run.jobIds = ['a'];
    void putVariable(run);
    await run.pass(weather.span(500, SETTLE_MS));
    weather.chances.slowCleanUp = 1;
    const job = randomJob(weather, 'a', { Type: weather.pick(['service', 'service', 'service', 'system']) });
    void run.submit(weather.odds(0.4) ? rebuilt(weather, job) : job);
    await burstsOf(run, ROLLOUT_EVENTS, 8);
  },
};

/** Jobs ask for room just as it comes free, on a table whose transactions take any time at all. */
const vacancy = {
  seeds: 2,
  faults: MILD_FAULTS,
  isMild: true,
  isConnected: true,
  busyTable: { transactionMs: [20, 3000] },
  hosts: () => [{ memory: 1000, zone: 'a' }],
  async play(run) {
    const {
      weather,
      hosts: [host],
    } = run;
    await run.pass(SETTLE_MS);
    void run.submit(briefJob('a', 600, 3));
    await run.pass(60_000, () => host.processes.length > 0);
    await run.pass(weather.between(2000, 3500));
    for (const jobId of ['b', 'c'].slice(0, weather.pick([1, 2]))) {
      const job = briefJob(jobId, 600, 1);
      void run.happen('submit as room comes free', () => run.submit(job));
    }
    await run.pass(SETTLE_MS);
  },
};

/** Up to 30 hosts run services, and then many of them fall silent together. */
const fleet = {
  seeds: 1,
  faults: MILD_FAULTS,
  isMild: true,
  hosts(weather) {
    const zones = weather.pick([1, 2, 3]);
    return Array.from({ length: Math.round(weather.span(9, 30)) }, (_, at) => ({
      memory: 1000,
      zone: ZONES[at % zones],
    }));
  },
  async play(run) {
    const { weather } = run;
    await run.pass(SETTLE_MS);
    void run.submit(fleetJob(weather, 'a', run.hosts.length));
    // No lease expires just after the control plane's first tick.
    await run.pass(weather.between(SETTLE_MS, 40_000));
    const name = weather.pick(lotsOf(Object.entries(OUTAGES)));
    await run.until(run.happen(name, OUTAGES[name][1]));
  },
};

/** The piece that beats an order, those that are under way before it can say so, its own, and the pass that obeys it. */
const MOST_COMMITS_PER_ORDER = 6;

/** Orders that end a large placement, so that the rest of it costs no time. */
const LAST_ORDERS = {
  stop: (run) => run.call('DELETE', '/v1/job/a'),
  purge: (run) => run.call('DELETE', '/v1/job/a?purge=true'),
  'scale down': (run) => run.call('PUT', '/v1/job/a/scale', { Target: { Group: 'g' }, Count: 2 }),
  'submit a smaller job': (run) => run.submit(largeJob('a', 2)),
};

/**
 * An operator gives an order while a job is being placed. A busy table makes the pieces small and slow, so that a few
 * dozen allocations hold the fence for as many commits as thousands would.
 */
const rush = {
  seeds: 1,
  faults: MILD_FAULTS,
  isMild: true,
  busyTable: { transactionMs: [200, 260], mostOperations: 10 },
  hosts: () => [{ memory: 4000, zone: 'a' }],
  async play(run) {
    const { weather, mirror } = run;
    await run.pass(SETTLE_MS);
    void run.submit(largeJob('a', Math.round(weather.between(40, 70))));
    await run.pass(60_000, () => mirror.all('allocation').length > 0);
    await run.pass(weather.span(1, 500));
    const name = weather.pick(Object.keys(LAST_ORDERS));
    const { fence } = mirror.head('a');
    await run.until(run.happen(`${name} in mid-placement`, LAST_ORDERS[name]));
    const commits = mirror.head('a').fence - fence;
    if (commits > MOST_COMMITS_PER_ORDER) run.witness.found('an order wins', `"${name}" waited for ${commits} commits`);
  },
};

const drains = {
  seeds: 2,
  faults: MILD_FAULTS,
  isMild: true,
  hosts: drainHosts,
  play: (run) => playDrains(run, SETTLE_MS),
};

const roll = {
  seeds: 2,
  faults: Object.keys(FAULTS),
  hosts: () => ZONES.map((zone) => ({ memory: 2000, zone })),
  play: playRoll,
};

const traffic = {
  seeds: 1,
  faults: MILD_FAULTS,
  isMild: true,
  hosts: roll.hosts,
  play: (run) => playTraffic(run, SETTLE_MS),
};

/** The same traffic, while anything at all goes wrong. */
const detours = {
  seeds: 1,
  faults: Object.keys(FAULTS),
  hosts: roll.hosts,
  play: (run) => playTraffic(run, SETTLE_MS, MISHAPS),
};

const balanced = { seeds: 1, faults: MILD_FAULTS, isMild: true, hosts: balancedHosts, play: playBalanced };
const unbalanced = { seeds: 1, faults: Object.keys(FAULTS), hosts: balancedHosts, play: playUnbalanced };

const locks = { seeds: 1, faults: Object.keys(FAULTS), hosts: () => [], play: playLocks };

const volumes = {
  seeds: 2,
  faults: Object.keys(FAULTS),
  hosts: volumeHosts,
  play: (run) => playVolumes(run, SETTLE_MS),
};

/** Gangs contend while anything at all goes wrong, on a table that takes even a small one in several pieces. */
const gangs = {
  seeds: 2,
  faults: Object.keys(FAULTS),
  busyTable: { transactionMs: [5, 300], mostOperations: 12 },
  hosts: gangHosts,
  async play(run) {
    await run.pass(SETTLE_MS);
    if (run.weather.odds(0.3)) await run.happen('split a gang', splitGang);
    void run.happen('submit two gangs at once', GANG_EVENTS['submit two gangs at once'][1]);
    const names = Object.keys(GANG_EVENTS).filter((name) => name === 'submit a gang' || run.weather.odds(0.5));
    await burstsOf(run, names, 14, GANG_EVENTS);
  },
};

const starvation = { seeds: 1, faults: Object.keys(FAULTS), hosts: gangHosts, play: playStream };

export const SCENARIOS = {
  crowd,
  rollout,
  vacancy,
  fleet,
  rush,
  drains,
  roll,
  traffic,
  detours,
  balanced,
  unbalanced,
  locks,
  volumes,
  quotas,
  dependencies,
  queues,
  gangs,
  starvation,
};

/** The scenarios take turns, so that any round of seeds has them all. */
export const ROUND = Object.entries(SCENARIOS).flatMap(([name, { seeds }]) => Array(seeds).fill(name));

export const scenarioOf = (seed) => ROUND[seed % ROUND.length];

/** The seeds in a range, or only those of one scenario. */
export const seedsOf = (scenario, from, count) =>
  Array.from({ length: count }, (_, at) => from + at).filter((seed) => !scenario || scenarioOf(seed) === scenario);
