import { expect, test } from 'vitest';
import { serviceTopic } from '../../src/model/discovery.ts';
import { putWatcher } from '../../src/store/topics.ts';
import { jobOf } from '../control/fixtures.ts';
import { atBothWidths, link, panel, photograph, shows } from './browser.ts';
import { addNode, poll, staged } from './staged.ts';

const NAME = 'api/<b>v2</b>@eu';

test('a service shows the health of its instances, and who routes to it', async () => {
  const { world, page, platform } = await staged();
  await page.goto('/ui/services');
  await shows(page, 'No services yet');

  const agent = await addNode(world, 'app-1');
  let port = 24_000;
  const instance = (name, tags) => ({ id: 's', name, address: '10.0.1.20', port: ++port, tags, meta: {} });
  agent.onStart = ({ jobId }) => {
    const own = jobId === 'checkout' ? instance(NAME, ['http', 'public']) : instance(jobId, []);
    return { status: 'running', services: [{ ...own, passing: port !== 24_002 }] };
  };
  await world.run(jobOf('checkout', { Count: 3 }));
  await world.run(jobOf('gateway', { Count: 2 }));
  const consumers = (await world.live('gateway')).map(({ id }, at) => ({
    ...{ allocId: id, jobId: 'gateway', task: 't', delayMs: 0 },
    problem: at === 1 ? 'its reload script exited with code 1' : undefined,
  }));
  const watcher = { topic: serviceTopic('default', NAME), nodeId: agent.id, since: 1, consumers };
  await platform.table.write(putWatcher(watcher, 1));
  await poll(page);
  await shows(page.getByRole('row', { name: NAME }), '2 / 3');
  expect(await page.locator('main .status').allTextContents()).toEqual(['degraded', 'healthy']);
  await atBothWidths(page, 'services');

  await link(page, NAME).click();
  await shows(panel(page, 'Instances'), '2 of 3 passing');
  expect(await panel(page, 'Instances').locator('tr:has(td)').first().innerText()).toMatch(/:24002\s+failing/);
  await shows(panel(page, 'Routed to by'), 'a template of task t, in 2 allocations');
  await shows(panel(page, 'Routed to by'), 'its reload script exited with code 1');
  await photograph(page, 'service');
  await atBothWidths(page, 'service');
  await page.reload();
  await shows(page, `Service ${NAME}`);

  await page.goto('/ui/services/absent@default');
  await shows(page, 'It has no instances');
  await shows(page, 'Nothing is known to route to it');
});
