import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { MUTANTS } from './mutants.ts';
import { catchMutant, simulationWithout } from './mutation.ts';
import { SCENARIOS, seedsOf } from './scenarios.ts';
import { simulate } from './simulation.ts';
import { describeViolation } from './trace.ts';

const USAGE = `npm run simulate [-- --seeds 10000 --from 0 --threads N]   runs many seeds
npm run simulate -- --scenario NAME [--seeds …]          runs only those of them that are a ${Object.keys(SCENARIOS).join(', a ')}
npm run simulate -- --seed N [--mutant NAME]             replays one, with a trace
npm run simulate -- --mutants [--mutant NAME]            takes each safeguard out, and expects seeds to notice`;

const PROGRESS_EVERY = 250;
/** A seed's objects all die young, and with Node's usual 16 MB many would live to be moved. */
const resourceLimits = { maxYoungGenerationSizeMb: 192 };

async function replay(seed, mutant) {
  const run = mutant ? await simulationWithout(mutant) : simulate;
  const { violations } = await run(seed, { trace: console.log });
  console.log(violations.map(describeViolation).join('\n') || 'clean');
  return violations.length === 0;
}

/** Sums up the seeds as they finish, and says now and then where a run that is cut short could go on from. */
class Tally {
  totals = { seeds: 0, failed: 0, commits: 0, seconds: 0, faults: {}, events: {} };
  #left;

  constructor(seeds) {
    this.#left = new Set(seeds);
  }

  take({ seed, violations, commits, seconds, ...counts }) {
    const { totals } = this;
    totals.commits += commits;
    totals.seconds += seconds;
    for (const kind of ['faults', 'events']) {
      for (const [name, count] of Object.entries(counts[kind])) totals[kind][name] = (totals[kind][name] ?? 0) + count;
    }
    if (violations.length > 0) console.log(`seed ${seed} fails: ${describeViolation(violations[0])}`);
    totals.failed += Math.sign(violations.length);
    this.#left.delete(seed);
    const [next] = this.#left;
    if (++totals.seeds % PROGRESS_EVERY === 0 && next !== undefined)
      console.log(`${this}; to go on, use --from ${next}`);
  }

  toString() {
    const { seeds, failed } = this.totals;
    const { user, system } = process.cpuUsage();
    return `${seeds} seeds run, ${failed} failed, ${((user + system) / 1e6 / seeds).toFixed(3)} s of CPU each`;
  }
}

async function runMany(seeds, threads) {
  const tally = new Tally(seeds);
  const thread = (_, at) =>
    new Promise((resolve, reject) => {
      const workerData = seeds.filter((_, position) => position % threads === at);
      new Worker(new URL(import.meta.url), { workerData, resourceLimits })
        .on('message', (result) => tally.take(result))
        .on('error', reject)
        .on('exit', resolve);
    });
  await Promise.all(Array.from({ length: threads }, thread));
  console.log(tally.totals);
  console.log(`${tally}`);
  return tally.totals.failed === 0 && tally.totals.seeds === seeds.length;
}

async function main() {
  const text = { type: 'string' };
  const options = { seeds: text, from: text, threads: text, scenario: text, seed: text, mutant: text };
  const { values } = parseArgs({ options: { ...options, mutants: { type: 'boolean' } } });
  const { seeds = 10_000, from = 0, threads = availableParallelism(), scenario, seed, mutant, mutants } = values;
  const isCount = (value) => /^\d+$/.test(value);
  const isKnown = (name, table) => name === undefined || Object.hasOwn(table, name);
  if (![from, seeds, threads, seed ?? 0].every(isCount) || !isKnown(mutant, MUTANTS) || !isKnown(scenario, SCENARIOS)) {
    console.error(`${USAGE}\n\nThe mutants are: ${Object.keys(MUTANTS).join('; ')}`);
    return false;
  }
  if (seed !== undefined) return replay(Number(seed), mutant);
  if (!mutants) return runMany(seedsOf(scenario, Number(from), Number(seeds)), Number(threads));
  const caught = [];
  for (const name of mutant ? [mutant] : Object.keys(MUTANTS)) caught.push(await catchMutant(name, Number(from)));
  return caught.every(Boolean);
}

if (isMainThread) process.exitCode = (await main()) ? 0 : 1;
else for (const seed of workerData) parentPort.postMessage({ seed, ...(await simulate(seed)) });
