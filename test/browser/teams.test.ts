import { expect, test } from 'vitest';
import { submission } from '../api/api.ts';
import { MINUTE, NO_ROLLOUT } from '../control/fixtures.ts';
import { EFS_FOR_ALL, mounting, volumesForTest } from '../control/volume-world.ts';
import { atBothWidths, link, panel, photograph, shows } from './browser.ts';
import { addNode, poll, served, signIn, staged } from './staged.ts';

/** What a platform team looks after: quotas, volumes, and being told. */

test("each namespace's use is shown against its quota, and a team sees only its own", async () => {
  const { world, page, ok, secrets, tokenWith } = await staged({ acl: true });
  await addNode(world, 'app-1', { cpu: 40_000, memory: 65_536 });
  await signIn(page, '/ui/namespaces', secrets.managementToken);
  await shows(page, 'No quota applies here');

  const quota = (Name, RegionLimit) => ok('PUT /v1/quota', { Name, Limits: [{ Region: 'global', RegionLimit }] });
  await quota('retail', { CPU: 12_000, MemoryMB: 16_384 });
  await quota('research', { MemoryMB: 8192 });
  for (const [Namespace, Quota, Count] of [
    ['shop', 'retail', 6],
    ['shop-staging', 'retail', 2],
    ['ml', 'research', 10],
  ]) {
    await ok('PUT /v1/namespace', { Name: Namespace, Quota });
    await ok('PUT /v1/jobs', submission('app', { Count, cpu: 500, memory: 1024, ...NO_ROLLOUT }, { Namespace }));
  }
  await poll(page);
  const row = (name) => page.getByRole('listitem', { name, exact: true });
  await shows(row('shop'), 'Memory 6 GiB of 16 GiB');
  await shows(row('shop'), 'Other namespaces take 2 GiB of it');
  await shows(row('ml'), 'Memory 8 GiB of 8 GiB');
  await shows(row('ml'), 'no limit');
  await photograph(page, 'namespaces');
  await atBothWidths(page, 'namespaces');

  await page.evaluate(() => sessionStorage.clear());
  await signIn(page, '/ui/namespaces', await tokenWith('namespace "ml" { policy = "read" }'));
  await row('ml').waitFor();
  expect(await page.getByRole('listitem').count()).toBe(1);
  for (const [name, text] of [
    ['Timeline', 'Job "app" was submitted'],
    ['Services', 'No services yet'],
    ['Variables', 'No variables that this token may list'],
    ['Volumes', 'No volumes yet'],
  ]) {
    await link(page, name).click();
    await shows(page, text);
    expect(await page.locator('main').textContent()).not.toContain('shop');
  }
});

test('a volume shows its holder, and what it waits for while that is silent', async () => {
  const api = await volumesForTest({ startAt: Date.now() - 5 * MINUTE });
  const { world, page } = await served(api);
  const host = await api.addHost();
  await api.create('postgres', { RequestedCapacityMin: 100 * 2 ** 30 });
  await api.create('uploads', EFS_FOR_ALL);
  await api.run('db', mounting('postgres'));
  await world.pass(MINUTE);
  await page.goto('/ui/volumes');
  await expect
    .poll(() => page.getByRole('row', { name: 'postgres' }).innerText())
    .toMatch(/in use\s+db\s+EBS\s+us-east-1a\s+100 GiB/);

  await api.addHost();
  await world.cutOff(host);
  await world.pass(MINUTE);
  await poll(page);
  const { Waiting } = await api.get('/v1/volume/csi/postgres');
  await shows(panel(page, 'Waiting'), Waiting.Summary);
  await atBothWidths(page, 'volumes');
  await link(panel(page, 'Waiting'), 'postgres').click();
  await link(panel(page, 'Holders'), host.fingerprint.name).waitFor();
  await shows(panel(page, 'Waiting'), Waiting.Summary);
  await photograph(page, 'volume');
  await atBothWidths(page, 'volume');
});

test('notifications that do not arrive are warned of, until they do', async () => {
  const { world, page, platform } = await staged({ startAt: Date.now() - 3 * MINUTE });
  platform.bus.mishap = () => 'AccessDeniedException';
  await world.cutOff(await addNode(world, 'app-1'));
  await world.pass(MINUTE);
  await page.goto('/ui');
  await shows(page, '1 notification of the last day did not reach EventBridge.');
  await atBothWidths(page, 'undelivered');
  await link(page, 'See what happened').click();
  await shows(page, 'Not yet delivered to EventBridge: it refused the event (AccessDeniedException).');
  expect(await page.locator('.timeline strong').allTextContents()).toEqual(['Node app-1 is down']);

  platform.bus.mishap = () => undefined;
  await world.pass(10 * MINUTE);
  await poll(page);
  await shows(page, 'Sent to EventBridge.');
  await page.getByText('did not reach').waitFor({ state: 'detached' });
});
