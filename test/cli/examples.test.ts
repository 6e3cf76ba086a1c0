import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { operatorOf } from './drover.ts';

let cluster: Cluster;
const { run, json, until } = operatorOf(() => cluster);
const example = (name) => join(ROOT, 'examples', `${name}.nomad.hcl`);

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.startAgent({ name: 'only' });
});
afterAll(() => cluster?.stop());

async function answersOf(service) {
  const instances = await json(`service info ${service}`);
  const replies = instances.map(async ({ Address, Port }) => (await fetch(`http://${Address}:${Port}`)).text());
  return (await Promise.all(replies)).sort();
}

/** Each follows the instructions at the top of its file. */
const WALKTHROUGHS = {
  async action() {
    await run(['job', 'run', example('action')]);
    await until('job action --job visits count', /^[1-9]\d*\n$/);
    expect(await run('alloc exec --job visits /bin/sh', { input: 'echo $NOMAD_TASK_NAME' })).toBe('counter\n');
    await run('job stop visits');
  },

  async hello() {
    expect(await run(['job', 'run', example('hello')])).toMatch(/3\/3 healthy.*\n.*: successful\n$/);
    expect(await answersOf('hello')).toEqual([0, 1, 2].map((index) => `Hello from hello.web[${index}]\n`));
    const [{ Address, Port }] = await json('service info hello');
    await run('job stop hello');
    await expect(fetch(`http://${Address}:${Port}`)).rejects.toThrow();
  },

  // `test/traffic` replaces its servers under load.
  async proxy() {
    await run(['job', 'run', example('proxy')]);
    expect(await answersOf('site')).toEqual(['blue\n']);
    await run('job stop --no-shutdown-delay site');
  },

  async batch() {
    await run(['job', 'run', '--var', 'up_to=3000', example('batch')]);
    let total = 0;
    for (const { ID } of await json('job allocs sum'))
      total += Number((await run(`alloc logs -f ${ID}`)).split(':')[1]);
    expect(total).toBe((3000 * 3001) / 2);
  },

  async etl() {
    const ready = join(cluster.directory, 'etl-ready');
    await expect(run(['job', 'run', '--wait', '--var', `ready=${ready}`, example('etl')])).rejects.toThrow(
      'group "clean" failed, so group "load" never started',
    );
    expect(await run('job status etl')).toMatch(/^group load +skipped +extract, clean$/m);
    writeFileSync(ready, '');
    expect(await run('job retry --wait etl')).toMatch(/cleaned.*loaded/s);
    expect(await json('job allocs etl')).toHaveLength(4);
  },

  async gang() {
    expect(await run(['job', 'run', '--wait', example('gang')])).toContain('sum of 3 shares: 6');
    await run(['job', 'run', '--detach', '--var', 'members=1000', '--var', 'memory=4096', example('gang')]);
    await until('job status reduce', /room for \d+ of its 1000 members/);
    await run('job stop reduce');
  },

  async canary() {
    await run(['job', 'run', example('canary')]);
    await run(['job', 'run', '--detach', '--var', 'release=green', example('canary')]);
    await until('job deployments --latest shop', /^web +true +false +2 +1 +1 +1 +0/m);
    expect(await run('job promote shop')).toMatch(/of version 1: successful\n$/);
    await until('alloc logs --job shop', 'serving green');
  },

  async periodic() {
    expect(await run(['job', 'run', example('periodic')])).toMatch(/next launch is at \S+T0[12]:30:00Z/);
    await run('job periodic force report');
    await until('alloc logs --job report/periodic-', /^report of \d{4}-/);
  },

  async dispatch() {
    await run(['job', 'run', example('dispatch')]);
    const output = await run('job dispatch --meta who=Ada greet -', { input: 'See you at noon.\n' });
    const [, child] = /Dispatched Job ID = (\S+)/.exec(output);
    expect(await run(`alloc logs -f --job ${child}`)).toBe('Dear Ada: See you at noon.\n');
    expect(await run('job status greet')).toContain(child);
  },

  async queue() {
    await run(['job', 'run', example('queue')]);
    const dispatch = async (options) =>
      /Dispatched Job ID = (\S+)/.exec(await run(`job dispatch ${options} render`))[1];
    const slow = [];
    while (slow.length < 4) slow.push(await dispatch('--meta seconds=600'));
    await until('job queue render', /Running += 2\nHeld += 2/);
    const urgent = await dispatch('--priority 90 --meta seconds=0');
    expect(await run(`job status ${urgent}`)).toContain('It is held, number 1 of 3');
    await run(`job stop ${slow[0]}`);
    await until('job status render', /Running += 2\nHeld += 1/);
    expect(await run(`alloc logs --job ${urgent}`)).toBe('rendered in 0 s\n');
    expect(await run('job queue --cancel-all render')).toBe('Cancelled 1 held launch of "render".\n');
    await run(['job', 'stop', slow[1], slow[2]]);
  },

  async variables() {
    await run('var put nomad/jobs/worker queue=orders');
    await run(['job', 'run', example('variables')]);
    await run('var put --force nomad/jobs/worker queue=refunds');
    await until('alloc logs --job worker', 'working on orders\nworking on refunds\n');
  },

  async identity() {
    await run(['job', 'run', '--detach', example('identity')]);
    await until('alloc logs --job badge', '"sub":"global:default:badge:app:show:billing","aud":"billing.example.com"');
  },

  async 'consul-keys'() {
    await run('var put consul/billing/currency value=EUR');
    await run('var put consul/billing/limits/daily value=500');
    await run(['job', 'run', example('consul-keys')]);
    await until('alloc logs --job billing', 'currency = EUR\nlocale = en\ndaily = 500\n');
  },

  // Only the nodes of `drover dev` itself let a variable stand in for AWS.
  async secrets() {
    const dev = await startCluster({ flags: ['--nodes', '1'] });
    try {
      const { run, until } = operatorOf(() => dev);
      await run('var put aws/secretsmanager/prod/db username=ada password=first-password');
      await run('var put nomad/jobs/orders token=first-token');
      await run(['job', 'run', example('secrets')]);
      await run('var set aws/secretsmanager/prod/db password=a-longer-password');
      await until('alloc logs --job orders', /of 14 bytes, and a token of 11\n.*of 17 bytes/);
    } finally {
      await dev.stop();
    }
  },

  async system() {
    await run(['job', 'run', example('system')]);
    await until('alloc logs --job uptime', /^only up \d+ s/);
  },
};

describe.concurrent('examples', () => {
  test.each(Object.entries(WALKTHROUGHS))('%s does what it says', (_, walkthrough) => walkthrough());

  test('the file from `job init` serves', async () => {
    const file = join(cluster.directory, 'example.nomad.hcl');
    await run(['job', 'init', file]);
    await run(['job', 'run', file]);
    expect(await answersOf('example')).toEqual(['Hello\n', 'Hello\n']);
  });

  test('none is left out, but those that need a container engine, Vault or Traefik', async () => {
    const names = readdirSync(join(ROOT, 'examples')).flatMap((file) => /^(.*)\.nomad\.hcl$/.exec(file)?.[1] ?? []);
    expect(names.filter((name) => !['container', 'postgres', 'web', 'vault', 'traefik'].includes(name)).sort()).toEqual(
      Object.keys(WALKTHROUGHS).sort(),
    );
    expect(await run(['job', 'validate', ...names.map(example)])).toContain(`${names.length} ready`);
  });
});
