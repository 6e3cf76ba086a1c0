import { expect, test } from 'vitest';
import { limited } from '../control/queue-world.ts';
import { atBothWidths, button, confirm, panel, photograph, shows } from './browser.ts';
import { poll, staged } from './staged.ts';

test('a queue is drawn, and its launches are explained and cancelled', async () => {
  const { world, page, get, ok } = await staged();
  await world.addNode();
  await world.run(limited(2));
  for (let sent = 0; sent < 14; sent++) await world.after(ok('PUT /v1/job/work/dispatch', {}));
  const { DispatchedJobID: urgent } = await world.after(ok('PUT /v1/job/work/dispatch', { Priority: 90 }));

  await page.goto('/ui/jobs/work@default');
  const queue = panel(page, 'Queue');
  await shows(queue, '2 of 2 running');
  await shows(queue, '13 held');
  expect(await queue.getByLabel(/^Seat of work\/dispatch-/).count()).toBe(2);
  await photograph(page, 'queue', {});
  await atBothWidths(page, 'queue');
  await button(queue, 'Behind').click();
  await expect.poll(() => queue.getByRole('listitem').count()).toBe(3);
  await button(queue, 'Ahead').click();
  await shows(queue.getByRole('listitem').first(), 'priority 90');

  await queue.getByRole('listitem').first().getByRole('link').click();
  await shows(page, 'It is held, number 1 of 13 in the queue of "work"');
  await confirm(page, 'Stop');
  await world.settle();
  expect(await get(`/v1/job/${encodeURIComponent(urgent)}`)).toMatchObject({ Status: 'dead' });

  await page.goto('/ui/jobs/work@default');
  await button(queue.getByRole('listitem').first(), 'Cancel').click();
  await page.getByRole('dialog').locator('button[type=submit]').click();
  await shows(page, /^Cancelled work\/dispatch-/);
  await world.settle();
  await poll(page);
  await shows(queue, '11 held');
  await confirm(page, 'Cancel all');
  await shows(page, 'Cancelled 11 launches');
  await shows(queue, /^0 held/);
  await shows(queue, '2 of 2 running');
});
