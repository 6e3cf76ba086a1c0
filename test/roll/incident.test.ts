import { expect, test } from 'vitest';
import { clusterWith, PATH } from './cluster.ts';

test("each halt of a roll is one event, which names the variable and not its value, and a real agent's restarts for it are no crash loop", async () => {
  const { cloud, set, pass, reaches } = await clusterWith({ hosts: 1 });
  const events = [];
  cloud.embedded.bus.onEvent(({ detail }) => events.push(JSON.parse(detail)));
  for (const cure of ['two', 'three']) {
    await set('sick');
    await pass(40);
    await set(cure);
    await reaches(`${cure} ${cure} ${cure}`);
    await pass(5);
  }
  const halt = { type: 'roll.halted', summary: expect.stringContaining(`variable "${PATH}" have halted`) };
  expect(events).toMatchObject([halt, halt]);
  expect(JSON.stringify(events)).not.toContain('sick');
});
