import { expect, test } from 'vitest';
import { jobOf, MINUTE } from '../control/fixtures.ts';
import { atBothWidths, button, link, panel, photograph, shows } from './browser.ts';
import { staged } from './staged.ts';

/** The drawing of replies that take a real host an hour to give. cluster.test.ts has a real agent's. */

const STEPS = 120;
const STEP_MS = 30_000;
const points = (valueAt) => Array.from({ length: STEPS }, (_, at) => valueAt(at));

test('a chart draws no line across a gap, and says when its last figure is old', async () => {
  const { world, page } = await staged();
  await world.run(jobOf('checkout'));
  const Start = Date.now() - STEPS * STEP_MS;
  const isSilent = (at) => at >= 40 && at < 66;
  const api = {
    ...{ Name: 'api', Group: 'front', Asked: { CPU: 1000, MemoryMB: 1024 } },
    CPU: points((at) =>
      isSilent(at) ? null : 420 + 160 * Math.sin(at / 9) + ((at * 37) % 70) + (at === 90 ? 700 : 0),
    ),
    MemoryMB: points((at) => (isSilent(at) ? null : 512 + (at % 66) * 8)),
  };
  const worker = {
    ...{ Name: '<b>worker</b>', Group: 'back', Asked: { CPU: 500, MemoryMB: 2048 } },
    CPU: points((at) => (at < 99 ? 30 + ((at * 13) % 25) : null)),
    MemoryMB: points((at) => (at < 99 ? 180 : null)),
  };
  const Problems = ['Node app-3 did not answer.'];
  await page.route(/\/usage\/job\//, (route) => {
    const Series = route.request().url().includes('window=hour') ? [api, worker] : [];
    return route.fulfill({ json: { Start, StepMs: STEP_MS, Series, NodesAsked: 6, Nodes: 40, Problems } });
  });
  await page.goto('/ui/jobs/checkout@default');
  await link(page, 'Usage').click();
  for (const text of ['A sample of 6 of its 40 nodes', ...Problems, 'Task <b>worker</b> of group back'])
    await shows(page, text);

  const [live, stale] = await page.getByRole('figure', { name: 'Memory' }).all();
  expect(await live.locator('figcaption').textContent()).toBe('Memory936 MiBpeak 936 MiB, 91% of asked');
  expect([await live.locator('.used').count(), await live.locator('.gap').count()]).toEqual([2, 1]);
  await shows(stale, `last measured ${Math.floor((21 * STEP_MS) / MINUTE)}m ago`);
  const [asked, top] = await Promise.all(
    ['.asked line', '.used path:not(.area)'].map((part) => live.locator(part).last().boundingBox()),
  );
  const floor = (await live.locator('.rule line').first().boundingBox()).y;
  expect((floor - top.y) / (floor - asked.y)).toBeCloseTo(936 / 1024, 1);

  const slider = live.getByRole('slider');
  await slider.press('Home');
  expect(await slider.getAttribute('aria-valuetext')).toMatch(/^512 MiB at \d\d:\d\d, of 1 GiB asked$/);
  await slider.fill('50');
  await shows(live.locator('figcaption'), 'not measured');
  await slider.fill('90');
  await photograph(page, 'usage');
  await atBothWidths(page, 'usage');

  await button(page, 'Day').click();
  await shows(panel(page, 'Usage'), 'Nothing was measured in this time');
});
