import { expect, test } from 'vitest';
import { submitJob } from '../../src/control/jobs/jobs.ts';
import { keyOf } from '../../src/platform/table.ts';
import { putPrompt } from '../../src/store/prompts.ts';
import { readServices } from '../../src/store/services.ts';
import { jobOf, MINUTE } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

test('all 50 services of an allocation can be renamed at once', async () => {
  const world = worldForTest();
  const agent = await world.addNode();
  await world.run(jobOf('j'));
  const named = (prefix) => Array.from({ length: 50 }, (_, at) => `${prefix}${at}`);
  for (const names of [named('old'), named('new')]) {
    const services = names.map((name) => ({ id: name, name, address: '', port: 1, tags: [], meta: {}, passing: true }));
    agent.report(world.running('j')[0].allocId, { services });
    await world.settle();
    expect((await readServices(world.platform, 'default')).map(({ name }) => name).sort()).toEqual(names.sort());
  }
});

test("a pending row that cannot be read does not keep another job's lost work from being sent again", async () => {
  const world = worldForTest();
  const { table, stream } = world.platform;
  await world.addNode();
  const damaged = putPrompt(world.platform, ref('damaged'), { kind: 'nonsense' });
  await table.write([damaged]);
  await submitJob(world, jobOf('j'));
  await stream.acknowledge(stream.take(100));
  await world.pass(2 * MINUTE);
  expect(world.running('j')).toHaveLength(1);
  await table.write([{ kind: 'delete', key: keyOf(damaged) }]);
});
