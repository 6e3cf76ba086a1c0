import { expect, test } from 'vitest';
import { ns, SECOND } from '../control/fixtures.ts';
import { clusterWith, PATH } from './cluster.ts';

test("each halt of a roll is one event, which names the variable and not its value, and a real agent's restarts for it are no crash loop", async () => {
  const Checks = [{ Type: 'http', Path: '/', Interval: ns(2 * SECOND), Timeout: ns(SECOND) }];
  const Services = [{ Name: 'web', Provider: 'nomad', PortLabel: 'http', Checks }];
  const group = { Count: 2, Services, Networks: [{ DynamicPorts: [{ Label: 'http' }] }] };
  const { cloud, set, pass, reaches } = await clusterWith({ hosts: 1, group });
  const events = [];
  cloud.embedded.bus.onEvent(({ detail }) => events.push(JSON.parse(detail)));
  for (const cure of ['two', 'three']) {
    await set('sick');
    await pass(30);
    await set(cure);
    await reaches(`${cure} ${cure}`);
    await pass(5);
  }
  const halt = { type: 'roll.halted', summary: expect.stringContaining(`variable "${PATH}" have halted`) };
  expect(events).toMatchObject([halt, halt]);
  expect(JSON.stringify(events)).not.toContain('sick');
});
