import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { ROOT } from '../../scripts/bundles.ts';
import { MUTANTS } from './mutants.ts';
import { ROUND, seedsOf } from './scenarios.ts';
import { simulate } from './simulation.ts';
import { describeViolation } from './trace.ts';

/** Any change to the order of calls deals the seeds anew, so the search goes far past where a mutant is usually caught. */
const TRIES = 500;

/** A module's source, with each definition that the mutant names bound to its replacement. */
async function mutated(path, replacements) {
  let source = await readFile(path, 'utf8');
  for (const [name, replace] of Object.entries(replacements)) {
    if (!new RegExp(`(const|function|class) ${name}\\b`).test(source))
      throw new Error(`${path} no longer defines ${name}; update test/simulation/mutants.ts`);
    source = `${source.replace(new RegExp(`const ${name}\\b`), `let ${name}`)}\n${name} = (${replace})(${name});`;
  }
  return source;
}

async function bundleWithout(name) {
  const outfile = join(ROOT, '.cache', `without-${name.replaceAll(/\W+/g, '-')}.mjs`);
  const load = async ({ path }) => {
    const replacements = MUTANTS[name].replace[relative(ROOT, path)];
    return replacements && { contents: await mutated(path, replacements), loader: 'ts' };
  };
  await build({
    entryPoints: [join(ROOT, 'test/simulation/simulation.ts')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    plugins: [{ name: 'mutant', setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) }],
  });
  return import(pathToFileURL(outfile).href);
}

/** `simulate`, on a product that lacks one safeguard. */
export async function simulationWithout(name) {
  const run = MUTANTS[name].replace ? (await bundleWithout(name)).simulate : simulate;
  return (seed, options) => run(seed, { ...options, mutant: name });
}

/** Looks for a seed that breaks the right promise without the safeguard, and none with it. */
export async function catchMutant(name, from) {
  const { breaks, scenario = 'crowd' } = MUTANTS[name];
  const run = await simulationWithout(name);
  const seeds = seedsOf(scenario, from, TRIES * ROUND.length).slice(0, TRIES);
  for (const [tried, seed] of seeds.entries()) {
    const [found] = (await run(seed)).violations;
    if (!found || !breaks.test(describeViolation(found)) || (await simulate(seed)).violations.length > 0) continue;
    console.log(`without ${name}, seed ${seed} (try ${tried + 1}) finds ${describeViolation(found)}`);
    return true;
  }
  console.log(`without ${name}, ${seeds.length} seeds find nothing`);
  return false;
}
