import { expect, test } from 'vitest';
import { jobOf, MINUTE, NO_ROLLOUT, SECOND } from '../control/fixtures.ts';
import { atBothWidths, button, isWhole, link, panel, shows } from './browser.ts';
import { addNode, poll, staged } from './staged.ts';

/** What the pages say of jobs in trouble, and that it can be read at any width. */

const ONE_TRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const headingWord = (page) => page.locator('.heading .status').textContent();

function crashed(at) {
  const events = [{ type: 'Terminated', at, message: 'Exit Code: 3', exitCode: 3 }];
  const task = { name: 't', state: 'dead', failed: true, restarts: 0, events, stderrTail: 'no such table\n' };
  return { status: 'failed', tasks: [task] };
}

test.each([
  ['periodic', { Periodic: { Specs: ['0 0 29 2 *'] } }, 'periodic/force'],
  ['parameterized', { ParameterizedJob: { Payload: 'optional' } }, 'dispatch'],
])('a %s job lists its launches, and is not green while they fail', async (kind, block, launch) => {
  const { world, page, ok } = await staged({ startAt: Date.now() - MINUTE });
  const agent = await world.addNode();
  await world.run(jobOf('report', ONE_TRY, { Type: 'batch', ...block }));
  await page.goto('/ui/jobs/report@default');
  await shows(panel(page, 'Launches'), 'No launches');
  for (let at = 0; at < 33; at++) {
    agent.onStart = () => (at < 32 ? { status: 'complete' } : crashed(world.now));
    await world.pass(SECOND);
    await ok(`PUT /v1/job/report/${launch}`, kind === 'periodic' ? undefined : { IdPrefixTemplate: `${99 - at}` });
  }
  await poll(page);
  const rows = panel(page, 'Launches').getByRole('listitem');
  await shows(panel(page, 'Launches'), '1 failed · 30 complete');
  expect(await rows.locator('.status').allTextContents()).toEqual(['failed', ...Array(30).fill('complete')]);
  await atBothWidths(page, kind, async () => expect(await isWhole(rows.getByText('exited with code 3'))).toBe(true));
  await expect.poll(() => headingWord(page)).toBe('failing');
  await button(page, 'Older').click();
  await expect.poll(() => rows.count()).toBe(2);
  await button(page, 'Newer').click();
  await expect.poll(() => rows.count()).toBe(31);

  const target = (locator) => locator.getAttribute('href');
  expect(await target(link(panel(page, 'Explanation'), 'Launch'))).toBe(
    await target(rows.first().getByRole('link').first()),
  );
  await rows.first().getByRole('link').first().click();
  await shows(panel(page, 'Explanation'), 'no such table');
  expect(await headingWord(page)).toBe('failed');
  await shows(panel(page, 'Allocations'), 'g[0]');
  await link(page, 'Overview').click();
  await shows(panel(page, 'Waiting'), 'failing');
});

test('after an automatic revert the job still says what failed', async () => {
  const { world, page } = await staged();
  const agent = await world.addNode();
  const web = (image) => jobOf('web', { image, Update: { AutoRevert: true } });
  await world.run(web('one'));
  agent.onStart = ({ version }) =>
    version === 1 ? { ...crashed(world.now), healthy: false } : { status: 'running', healthy: true };
  await world.run(web('two'));
  await world.pass(11 * MINUTE);
  await page.goto('/ui/jobs/web@default');
  await shows(panel(page, 'Rollout'), 'successful');
  await shows(panel(page, 'Explanation'), /Version 1 failed, and was rolled back.*exited with code 3/);
  await shows(panel(page, 'Explanation'), 'no such table');
  expect(await headingWord(page)).toBe('running');
  await atBothWidths(page, 'reverted');
  await link(page, 'Versions').click();
  await shows(panel(page, 'Version 1'), 'failed');
  await shows(panel(page, 'Version 2'), 'Automatic revert to version 0');
  await atBothWidths(page, 'reverted-versions');
});

test("the overview's reason for a wait has the figures of the job's page", async () => {
  const { world, page } = await staged();
  await world.addNode();
  await world.run(jobOf('big', { memory: 12_000 }));
  await world.run(jobOf('filler', { memory: 6000 }));
  await page.goto('/ui/jobs/big@default');
  const reason = await panel(page, 'Explanation').locator('strong').first().textContent();
  expect(reason).toMatch(/4,?000/);
  await link(page, 'Overview').click();
  expect(await panel(page, 'Waiting').locator('p').textContent()).toBe(reason);
});

test('reasons are whole, and a long name hides neither its end nor its namespace', async () => {
  const { world, page, ok } = await staged();
  const agent = await addNode(world, 'ip-10-120-133-207.eu-west-1.compute.internal', {
    meta: { note: 'long '.repeat(30) },
  });
  await ok('PUT /v1/namespace/staging-europe-west', {});
  const stem = 'customer-notification-delivery-service-for-the-european-region';
  await world.run(jobOf(`${stem}-blue`, NO_ROLLOUT, { Namespace: 'staging-europe-west' }));
  await world.run(jobOf(`${stem}-green`, { memory: 90_000 }, { Namespace: 'staging-europe-west' }));
  const expectWhole = async (name, ...texts) => {
    for (const text of texts)
      expect(await isWhole(panel(page, name).getByText(text).first()), `${name}: ${text}`).toBe(true);
  };

  await page.goto('/ui');
  await atBothWidths(page, 'long-names', async () => {
    await expectWhole('Waiting', /MiB of memory/, 'in staging-europe-west', /green$/);
    await expectWhole('Jobs', 'in staging-europe-west', /blue$/, 'waiting');
    await expectWhole('Nodes', 'ready');
  });
  await link(panel(page, 'Waiting'), `${stem}-green`).click();
  await atBothWidths(page, 'long-job', () => expectWhole('Explanation', /MiB of memory/));
  await page.goto(`/ui/clients/${agent.id}`);
  await atBothWidths(page, 'long-node', async () => {
    await expectWhole('Attributes', /^long long/);
    await expectWhole('Allocations', 'running');
  });
  await expectWhole('Allocations', 'in staging-europe-west', 'Created');
});

test("a draining node's page says what the drain waits for", async () => {
  const { world, page, ok } = await staged();
  const agent = await world.addNode();
  await world.run(jobOf('web', { Count: 2 }));
  await ok(`PUT /v1/node/${agent.id}/drain`, { DrainSpec: { Deadline: 0 } });
  await page.goto(`/ui/clients/${agent.id}`);
  await shows(panel(page, 'Drain').getByRole('listitem'), /job "web"/i);
  await atBothWidths(page, 'draining');
});
