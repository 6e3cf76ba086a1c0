import { describe, expect, test, vi } from 'vitest';
import { launchRecord } from '../../src/control/history/runs.ts';
import { collectGarbage } from '../../src/control/jobs/garbage.ts';
import { stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { cancelHeld } from '../../src/control/jobs/queue/cancel.ts';
import { retryJob } from '../../src/control/jobs/retry.ts';
import { retireNode } from '../../src/control/nodes/nodes.ts';
import { MINUTE } from './fixtures.ts';
import { limited, NO_RETRY, queueWorld } from './queue-world.ts';
import { ref } from './world.ts';

describe('a launch that waits for another launch', () => {
  async function chained() {
    const scene = await queueWorld(limited(1, NO_RETRY, { ParameterizedJob: { MetaOptional: ['drover_after'] } }));
    scene.world.permissions = { onJob: () => true };
    return scene;
  }
  const after = (jobId, priority) => ({ meta: { drover_after: jobId }, priority });

  test('leaves it the seat, even from the front of the line', async () => {
    const { dispatch, running, finish } = await chained();
    const [, b] = await dispatch(2);
    const [urgent] = await dispatch(1, after(b, 90));
    for (const next of [b, urgent]) {
      await finish(running()[0]);
      expect(running()).toEqual([next]);
    }
  });

  test('lets it be retried, and then takes its turn', async () => {
    const { world, dispatch, running, finish } = await chained();
    const [a] = await dispatch();
    const [b, c] = await dispatch(2, after(a));
    await finish(a, 'failed');
    await world.after(retryJob(world, ref(a)));
    expect(running()).toEqual([a]);
    await finish(a);
    expect([[b], [c]]).toContainEqual(running());
  });

  test('keeps a stopped job, whose limit it still needs, from collection', async () => {
    const { world, dispatch, finish, head } = await chained();
    const [a] = await dispatch();
    await dispatch(1, after(a));
    await finish(a, 'failed');
    await world.stop('work');
    await world.after(collectGarbage(world));
    expect(await head('work')).toMatchObject({ purged: false });
  });
});

test.each([
  ['cancelling all', (world) => cancelHeld(world, ref('work'))],
  [
    'a purge',
    async (world) => {
      await stopJob(world, ref('work'), { purge: true });
      await submitJob(world, limited(1));
    },
  ],
])('a token is free straight after %s, before its launch is cleared away', async (_, cancel) => {
  const { world, dispatch, line } = await queueWorld(limited(1));
  await dispatch();
  const [cancelled] = await dispatch(1, { idempotencyToken: 'order-17' });
  await cancel(world);
  const [again, repeated] = await dispatch(2, { idempotencyToken: 'order-17' });
  expect([await line(), repeated]).toEqual([[again], again]);
  expect(await launchRecord(world.platform, ref(cancelled))).toMatchObject({ status: 'stopped' });
});

test('a dispatched schedule, which never ends, is given no seat', async () => {
  const { world, dispatch, running } = await queueWorld(limited(undefined, {}, { Periodic: { Specs: ['@yearly'] } }));
  await dispatch();
  await world.run(limited(1));
  const launches = await dispatch();
  expect(running()).toEqual(launches);
});

test('purging a node that is down frees the seat of a launch that was stopped on it', async () => {
  const { world, agent, dispatch, line } = await queueWorld(limited(1));
  const [a] = await dispatch(2);
  await world.cutOff(agent);
  await world.stop(a, { purge: true });
  await world.after(retireNode(world, agent.id));
  expect(await line()).toEqual([]);
});

test('a limit that is raised far counts the seats once, and fills whole transactions with sysbatch launches', async () => {
  const sysbatch = (limit) => limited(limit, { cpu: 20, memory: 16 }, { Type: 'sysbatch' });
  const { world, dispatch, queue } = await queueWorld(sysbatch(1));
  await dispatch(38);
  const query = vi.spyOn(world.platform.table, 'query');
  await world.run(sysbatch(100));
  expect(query.mock.calls.filter(([{ range }]) => range?.prefix === 'seat#')).toHaveLength(1);
  expect((await queue()).seats).toHaveLength(38);
});

test('a launch that is retried into the line has no pass while it waits', async () => {
  const { world, dispatch, finish, head } = await queueWorld(limited(1, NO_RETRY));
  const [a] = await dispatch(2);
  await finish(a, 'failed');
  await world.after(retryJob(world, ref(a)));
  const { fence } = await head(a);
  await world.pass(5 * MINUTE);
  expect(await head(a)).toMatchObject({ fence, queued: expect.anything() });
});

test('a new limit puts a launch that waits for its next attempt in line, so no later pass counts it again', async () => {
  const ReschedulePolicy = { Attempts: 0, Unlimited: true, Delay: 120e9, DelayFunction: 'constant' };
  const { world, dispatch, running, finish, line, head } = await queueWorld(limited(undefined, { ReschedulePolicy }));
  const [a, b] = await dispatch(2);
  await finish(b, 'failed');
  await world.run(limited(1, { ReschedulePolicy }));
  expect(await line()).toEqual([b]);
  await world.pass(3 * MINUTE);
  const { fence } = await head(b);
  await world.pass(MINUTE);
  expect([running(), (await head(b)).fence]).toEqual([[a], fence]);
  await finish(a);
  expect(running()).toEqual([b]);
});
