import { expect, test } from 'vitest';
import { groupOf, jobOf } from '../control/fixtures.ts';
import { atBothWidths, confirm, panel, photograph, shows } from './browser.ts';
import { poll, staged } from './staged.ts';

const step = (Name, drover_after = '') =>
  groupOf({ Name, Meta: { drover_after }, ReschedulePolicy: { Attempts: 0, Unlimited: false } });

test('the graph shows what waits for what, and a failure is retried from it', async () => {
  const { world, page } = await staged();
  await world.addNode();
  const TaskGroups = [
    step('report', 'load,extract'),
    step('extract'),
    step('<b>clean'),
    step('load', 'extract,<b>clean'),
  ];
  await world.run(jobOf('schema', {}, { Type: 'batch' }));
  await world.run(jobOf('etl', {}, { Type: 'batch', Meta: { drover_after: 'schema' }, TaskGroups }));
  const graph = panel(page, 'Dependencies');
  const box = (name) => graph.getByRole('listitem', { name: new RegExp(`^${name}`) });
  const end = async (jobId, status, group) => {
    await world.end(
      (await world.live(jobId)).find((each) => each.group === group),
      status,
    );
    await poll(page);
  };

  await page.goto('/ui/jobs/etl@default');
  await shows(box('job schema'), 'running');
  await shows(box('group extract'), 'held');
  expect(await graph.locator('path').count()).toBe(6);
  const lefts = [];
  for (const name of ['job schema', 'group extract', 'group load', 'group report'])
    lefts.push((await box(name).boundingBox()).x);
  expect(lefts.slice(1).every((left, before) => left > lefts[before])).toBe(true);

  await end('schema', 'complete', 'g');
  await end('etl', 'complete', 'extract');
  await end('etl', 'failed', '<b>clean');
  await shows(box('group report'), 'skipped');
  await shows(graph, /Group "<b>clean" failed, so groups "load", "report" never started/);
  await photograph(page, 'dependencies', {});
  await atBothWidths(page, 'dependencies');
  await confirm(page, 'Retry');
  await world.settle();
  await poll(page);
  await shows(box('group <b>clean'), 'running');
  await shows(box('group extract'), 'succeeded');
  await shows(box('group report'), 'held');
});
