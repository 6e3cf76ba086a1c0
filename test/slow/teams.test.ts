import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { operatorOf } from '../cli/drover.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';

let cluster: Cluster;
const { run, attempt, json, until } = operatorOf(() => cluster);
const example = (name) => join(ROOT, 'examples', 'teams', name);

beforeAll(async () => {
  cluster = await startCluster({ acl: true });
  await cluster.startAgent({ name: 'only' });
});
afterAll(() => cluster?.stop());

test("the manual's two teams", async () => {
  await run(['quota', 'apply', example('quota.hcl')]);
  await run('namespace apply --quota shop shop');
  await run(['acl', 'policy', 'apply', 'till-deployer', example('deployer.hcl')]);
  const asPipeline = { env: { DROVER_TOKEN: (await json('acl token create --policy till-deployer')).SecretID } };

  await run(['job', 'run', example('till.nomad.hcl')], asPipeline);
  expect((await attempt(['job', 'run', example('prices.nomad.hcl')], asPipeline)).stderr).toContain(
    'Permission denied',
  );
  expect(await run('alloc logs --namespace shop --job till', asPipeline)).toBe('prices: none\n');
  expect((await attempt('why --namespace shop till', asPipeline)).stdout).toContain('"default" offers to "shop"');

  await run(['job', 'run', example('prices.nomad.hcl')]);
  await until('alloc logs --namespace shop --job till', /prices: \S+:\d+ \n$/);
  await run(['job', 'run', '--detach', '--var', 'offer_to=', example('prices.nomad.hcl')]);
  await until('alloc logs --namespace shop --job till', /:\d+ \nprices: none\n$/);

  await run('job scale --detach --namespace shop till 3', asPipeline);
  await until('namespace status shop', /^Memory \(MiB\) +128 +128 +0$/m);
  expect((await attempt('why --namespace shop till', asPipeline)).stdout).toContain(
    'quota "shop" has 128 of 128 in use',
  );
  const saved = join(cluster.directory, 'quota.hcl');
  writeFileSync(
    saved,
    `\ufeff${readFileSync(example('quota.hcl'), 'utf8').replace('128', '200').replaceAll('\n', '\r\n')}`,
  );
  await run(['quota', 'apply', saved]);
  await until('quota status shop', /^Memory \(MiB\) +192 +200 +8$/m);
  await run('quota apply -', { input: await run('quota inspect shop') });
  expect(await json('quota list')).toMatchObject([{ Limits: [{ RegionLimit: { CPU: 1000, MemoryMB: 200 } }] }]);
  expect(await run('namespace status default')).toMatch(/^Memory \(MiB\) +96$/m);
  await run('operator check');
});
