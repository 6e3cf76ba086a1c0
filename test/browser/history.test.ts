import { expect, test } from 'vitest';
import { submission } from '../api/api.ts';
import { HOUR, jobOf, MINUTE, SECOND } from '../control/fixtures.ts';
import { atBothWidths, button, focused, link, panel, photograph, shows } from './browser.ts';
import { addNode, signIn, staged } from './staged.ts';

/** What happened last night, once its records have been collected. */

const DAY = 24 * HOUR;
const ONE_TRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

function ended(startedAt, at, { exitCode = 0, outOfMemory = false, peakBytes = 200 * 2 ** 20 } = {}) {
  const events = [{ type: 'Terminated', at, message: `Exit Code: ${exitCode}`, exitCode, outOfMemory }];
  const task = { name: 't', state: 'dead', failed: exitCode > 0, restarts: 0, startedAt, events, peakBytes };
  return { status: exitCode > 0 ? 'failed' : 'complete', tasks: [task] };
}

test('the timeline says what changed at 03:00, and who did it', async () => {
  const three = Math.floor(Date.now() / DAY) * DAY - DAY + 3 * HOUR;
  const { world, page, ok, send, secrets } = await staged({ acl: true, startAt: three - HOUR }, { timezoneId: 'UTC' });
  const [agent, spare] = [await addNode(world, 'app-1'), await addNode(world, 'data-1', { pool: 'spare' })];
  const as = async (Name) => ({ token: (await ok('PUT /v1/acl/token', { Name, Type: 'management' })).SecretID });
  const [pipeline, maria, rotator] = [await as('deploy-pipeline'), await as('maria'), await as('<b>rotator</b>')];
  const deploy = (image, who) =>
    ok(
      'PUT /v1/jobs',
      submission('checkout', { ...ONE_TRY, Count: 4, image, Update: { AutoRevert: true, MaxParallel: 4 } }),
      who,
    );
  agent.onStart = ({ version }) =>
    version === 1
      ? { ...ended(world.now, world.now, { exitCode: 137, outOfMemory: true }), healthy: false }
      : { status: 'running', healthy: true };
  await world.pass(MINUTE);
  await deploy('2.13.0', pipeline);
  await world.outage(three - world.now - 2 * MINUTE);
  await ok('PUT /v1/var/nomad/jobs/checkout', { Items: { POOL: '500' } }, maria);
  await world.pass(2 * MINUTE + 10 * SECOND);
  await deploy('2.14.0', maria);
  await world.pass(11 * MINUTE);
  await world.cutOff(spare);
  await world.pass(MINUTE);
  await world.reconnect(spare);
  await ok('PUT /v1/job/checkout/scale', { Target: { Group: 'g' }, Count: 6 }, maria);
  await world.outage(HOUR);
  for (let at = 0; at < 50; at++) {
    await send(`PUT /v1/var/rotated/${at}`, { Items: { k: 'v' } }, rotator);
    await world.pass(SECOND);
  }

  await signIn(page, '/ui', secrets.managementToken);
  await page.keyboard.press('t');
  await shows(page, 'Variable "rotated/49" was written by <b>rotator</b>');
  await button(page, 'Older').click();
  const lines = page.locator('.timeline > li');
  await shows(lines, 'Node "data-1" came back');
  await shows(lines, 'Task "t" ran out of memory');
  await photograph(page, 'timeline');
  await photograph(page, 'manual-timeline', { clip: { x: 0, y: 0, width: 1400, height: 702 } });
  await atBothWidths(page, 'timeline');
  const folded = await lines.count();
  await button(page, '3 more like it').click();
  expect(await lines.count()).toBe(folded + 3);
  await button(page, 'Newer').click();
  await shows(page, 'Variable "rotated/49" was written');

  await page.goBack();
  await shows(lines, 'Node "data-1" came back');
  await link(page, 'Timeline').click();
  await shows(page, 'Variable "rotated/49" was written');
  await page.getByLabel('Time to go to').fill(new Date(three).toISOString().slice(0, 16));
  await page.keyboard.press('Enter');
  await button(page, 'Changes').click();
  await page.reload();
  await expect
    .poll(() => lines.first().innerText())
    .toMatch(/^03:00:10\s+Job "checkout" was submitted by maria \(token/);
  expect(await lines.nth(1).innerText()).toMatch(/^02:58:00\s+Variable "nomad\/jobs\/checkout" was written/);
  await link(lines.first(), 'Diff').click();
  await shows(panel(page, 'Version 1'), 'by maria');
  await shows(panel(page, 'Version 0'), 'by deploy-pipeline');
  await expect.poll(() => focused(page)).toBe('Version 1');

  await link(page.getByRole('navigation', { name: 'Job' }), 'Timeline').click();
  await shows(lines, 'Automatic revert to version 0');
  expect(await lines.getByText('Node "data-1"').count()).toBe(0);
  await atBothWidths(page, 'job-timeline');
});

test("a nightly job's runs are shown at a glance, and a collected one still says why it failed", async () => {
  const { world, page, ok } = await staged({ startAt: Date.now() - 12 * DAY });
  const agent = await addNode(world, 'app-1');
  await world.run(jobOf('backup', { ...ONE_TRY, memory: 256 }, { Type: 'batch', Periodic: { Specs: ['0 0 29 2 *'] } }));
  for (let night = 0; night < 12; night++) {
    await ok('PUT /v1/job/backup/periodic/force');
    const [startedAt, [{ allocId }]] = [world.now, agent.running];
    await world.outage((night === 9 ? 1 : 4) * MINUTE + ((night * 47) % 120) * SECOND);
    const outcome = night === 9 ? { exitCode: 137, outOfMemory: true, peakBytes: 256 * 2 ** 20 } : {};
    agent.report(allocId, ended(startedAt, world.now, outcome));
    await world.settle();
    await world.outage(startedAt + DAY - world.now);
  }
  await ok('PUT /v1/system/gc');

  await page.goto('/ui/jobs/backup@default');
  await shows(panel(page, 'Launches'), '11 complete · 1 failed');
  await photograph(page, 'runs');
  await atBothWidths(page, 'runs');
  const failed = page.getByRole('listitem').filter({ hasText: 'ran out of memory' });
  await shows(failed, '2m 3s · peak 256 MiB · on app-1');
  await link(failed, 'Logs').click();
  await shows(page, 'The allocation has been collected');
  await shows(panel(page, 'Tasks'), 'peak 256 MiB of 256 MiB asked');
  await panel(page, 'Logs').waitFor();
  await atBothWidths(page, 'collected-allocation');
  await page.getByRole('link', { name: /^backup\/periodic-/ }).click();
  await shows(panel(page, 'Runs'), 'Task "t" ran out of memory');
  await atBothWidths(page, 'collected-job');
});
