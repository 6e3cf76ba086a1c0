import { expect, test } from 'vitest';
import { jobOf } from '../control/fixtures.ts';
import { atBothWidths, button, confirm, focused, link, panel, shows } from './browser.ts';
import { poll, staged } from './staged.ts';

async function onPage(pathOf) {
  const stage = await staged();
  const agent = await stage.world.addNode();
  await stage.world.run(jobOf('web', { Count: 2, Update: { Canary: 1 } }));
  await stage.page.goto(pathOf(agent));
  return { ...stage, agent, dialog: stage.page.getByRole('dialog') };
}
const JOB = () => '/ui/jobs/web@default';
const NODE = ({ id }) => `/ui/clients/${id}`;

test('a dialog forgets what was cancelled', async () => {
  const { page, world, agent } = await onPage(JOB);
  await button(page, 'Scale').click();
  await page.getByLabel('Count').fill('0');
  await page.keyboard.press('Escape');
  await button(page, 'Scale').click();
  expect(await page.getByLabel('Count').inputValue()).toBe('2');

  await page.goto(NODE(agent));
  await button(page, 'Drain').click();
  await page.getByLabel('Stop what has not moved').selectOption('At once');
  await page.getByLabel('Leave system jobs running').check();
  await atBothWidths(page, 'drain');
  await button(page, 'Cancel').click();
  await confirm(page, 'Drain');
  expect((await world.node(agent)).drain).toMatchObject({ deadlineAt: world.now + 3_600_000, ignoreSystemJobs: false });
});

test.each([
  [
    'Make ineligible',
    NODE,
    (stage, on) =>
      stage.ok(`PUT /v1/node/${stage.agent.id}/eligibility`, { Eligibility: on ? 'ineligible' : 'eligible' }),
  ],
  [
    'Drain',
    NODE,
    (stage, on) =>
      stage.ok(`PUT /v1/node/${stage.agent.id}/drain`, on ? { DrainSpec: { Deadline: 0 } } : { MarkEligible: true }),
  ],
  ['Stop', JOB, ({ world }, on) => (on ? world.stop('web') : world.run(jobOf('web')))],
  ['Scale', JOB, ({ ok }, on) => ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: on ? 3 : 2 })],
])(
  'the question of %s goes when its subject changes, says so, and stays away when it changes back',
  async (label, path, flip) => {
    const stage = await onPage(path);
    const { page, dialog } = stage;
    await button(page, label).click();
    await flip(stage, true);
    await poll(page);
    await dialog.waitFor({ state: 'detached' });
    await shows(page.getByRole('status'), 'Nothing was done');
    expect(await page.evaluate(() => document.activeElement.tagName)).toBe('BUTTON');

    await flip(stage, false);
    await poll(page);
    await (label === 'Scale' ? shows(panel(page, 'Groups'), 'of 2 running') : button(page, label).waitFor());
    expect(await dialog.count()).toBe(0);
  },
);

test('the focus stays near a button that has done its work, or has gone', async () => {
  const { page, world, agent, dialog } = await onPage(JOB);
  await button(page, 'Scale').click();
  await page.getByLabel('Count').fill('3');
  await page.keyboard.press('Enter');
  await shows(panel(page, 'Groups'), 'of 3 running');
  expect(await focused(page)).toBe('Scale');

  await world.run(jobOf('web', { Count: 3, Update: { Canary: 1 }, image: 'two' }));
  await poll(page);
  await confirm(page, 'Promote');
  await expect.poll(() => focused(page)).toBe('Fail');
  await world.settle();
  await poll(page);
  await expect.poll(() => focused(page)).toBe('Rollout');

  await link(page, 'Edit').click();
  await button(page, 'Plan').press('Enter');
  await shows(panel(page, 'Plan'), 'The job itself is unchanged.');
  expect(await focused(page)).toBe('Plan');

  await page.goto(NODE(agent));
  await page.route(/\/drain/, (route) => route.fulfill({ status: 503, body: 'try later' }), { times: 1 });
  await button(page, 'Drain').click();
  await button(dialog, 'Drain').press('Enter');
  await shows(dialog, 'try later');
  await page.keyboard.press('Enter');
  await expect.poll(() => focused(page)).toBe('Cancel drain');
});

test('a paused rollout, which refuses a scale, is not offered one', async () => {
  const { page, world, ok } = await onPage(JOB);
  await button(page, 'Scale').waitFor();
  await world.run(jobOf('web', { Count: 2, Update: { Canary: 1 }, image: 'two' }));
  await ok(`PUT /v1/deployment/pause/${(await world.deployment('web')).id}`, { Pause: true });
  await poll(page);
  await shows(panel(page, 'Explanation'), 'is paused');
  expect(await button(page, 'Scale').count()).toBe(0);
});
