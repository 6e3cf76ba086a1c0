import { FAULTS } from './cloud/weather.ts';
import { EVENTS, putVariable, submit } from './events.ts';
import { fleetJob, largeJob } from './jobs.ts';
import { OUTAGES } from './outages.ts';

/** The kinds of storm. Each says what hosts there are, which faults may strike, and what happens. */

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

/** A few jobs crowd a few small hosts, while anything at all goes wrong. */
const crowd = {
  faults: Object.keys(FAULTS),
  hosts: (weather) =>
    Array.from({ length: weather.pick([1, 2, 2, 3]) }, () => ({
      memory: weather.pick([700, 1000, 2000]),
      zone: weather.pick(ZONES),
    })),
  async play(run) {
    const { weather } = run;
    const share = weather.between(0.2, 0.9);
    const lots = lotsOf(Object.entries(EVENTS).filter(([name]) => name === 'submit' || weather.odds(share)));
    run.jobIds = ['a', 'b', 'c', 'd'].slice(0, weather.pick([1, 2, 3, 4]));
    if (weather.odds(0.8)) void putVariable(run);
    await run.pass(weather.span(10, 2000));
    for (const jobId of run.jobIds) if (weather.odds(0.7)) void submit(run, jobId);
    // Events come in bursts, since most races need two things to happen at once.
    for (let left = weather.span(2, 24); left > 0; left--) {
      await run.pass(weather.odds(0.5) ? weather.span(1, 500) : weather.span(500, 30_000));
      const name = weather.pick(lots);
      void run.happen(name, EVENTS[name][1]);
    }
    await run.pass(weather.span(100, 60_000));
  },
};

/** Up to 30 hosts run services, and then many of them fall silent together. */
const fleet = {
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

export const SCENARIOS = { crowd, fleet, rush };

/** A fleet or a rush costs several times what a crowd does, so each gets one seed in this many. */
const ROUND = 20;

export const scenarioOf = (seed) => ({ 1: 'fleet', 2: 'rush' })[seed % ROUND] ?? 'crowd';

/** The seeds in a range, or only those of one scenario. */
export const seedsOf = (scenario, from, count) =>
  Array.from({ length: count }, (_, at) => from + at).filter((seed) => !scenario || scenarioOf(seed) === scenario);
