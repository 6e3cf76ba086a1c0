import { describe, expect, test } from 'vitest';
import {
  failDeployment,
  judgeAllocations,
  pauseDeployment,
  promoteDeployment,
} from '../../src/control/jobs/deployments.ts';
import { stopAllocation } from '../../src/control/jobs/jobs.ts';
import { drainNode, retireNode, setEligibility } from '../../src/control/nodes/nodes.ts';
import { wordDeployment } from '../../src/wording/deployments.ts';
import { constraint, HOUR, jobOf, MINUTE, SECOND, staticPort } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const app = (image, Count, Update = {}, group = {}) => jobOf('app', { image, Count, Update, ...group });
const versions = (world) => world.running('app').map((each) => each.version);
const indexes = (world) => world.running('app').map((each) => each.index);

async function cluster(nodes, first) {
  const world = worldForTest();
  await world.addNodes(nodes);
  await world.run(first);
  const onStart = (behaviour) => {
    for (const agent of world.agents) agent.onStart = behaviour;
  };
  const act = async (action, ...more) => world.after(action(world, await world.deployment('app'), ...more));
  return { world, onStart, act };
}

describe('a rolling update', () => {
  test('replaces max_parallel at a time, as each becomes healthy, and marks the version stable', async () => {
    const { world, onStart, act } = await cluster(2, app('one', 5));
    onStart(() => ({ status: 'running' }));
    await world.run(app('two', 5, { MaxParallel: 2, HealthCheck: 'manual' }));
    for (const expected of [
      [1, 1, 0, 0, 0],
      [1, 1, 1, 1, 0],
      [1, 1, 1, 1, 1],
    ]) {
      expect(versions(world)).toEqual(expected);
      expect((await world.deployment('app')).status).toBe('running');
      await act(
        judgeAllocations,
        new Map(
          world
            .running('app')
            .filter((each) => each.version === 1)
            .map((each) => [each.allocId, true]),
        ),
      );
    }
    expect(await world.deployment('app')).toMatchObject({ status: 'successful', groups: [{ placed: 5, healthy: 5 }] });
    expect((await world.view('app')).versions.map((each) => each.stable)).toEqual([true, true]);
  });

  test('stands still while paused, and its deadline with it', async () => {
    const { world, onStart, act } = await cluster(1, app('one', 3));
    onStart(() => ({ status: 'running' }));
    await world.run(app('two', 3));
    await act(pauseDeployment, true);
    await act(judgeAllocations, new Map([[world.running('app')[0].allocId, true]]));
    await world.pass(11 * MINUTE);
    expect(versions(world)).toEqual([1, 0, 0]);
    onStart(() => ({ status: 'running', healthy: true }));
    await act(pauseDeployment, false);
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1, 1, 1], 'successful']);
  });

  test('that crashes fails at its progress deadline, having replaced no more, and reverts', async () => {
    const { world, onStart } = await cluster(1, app('one', 3));
    onStart(({ version }) => (version === 1 ? { status: 'failed' } : { status: 'running', healthy: true }));
    await world.run(app('bad', 3, { AutoRevert: true }));
    await world.pass(9 * MINUTE);
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[0, 0], 'running']);
    await world.pass(MINUTE + SECOND);
    expect((await world.view('app')).deployments.slice(1)).toMatchObject([
      { status: 'failed', cause: 'progress-deadline', revertTo: 0 },
      { status: 'successful', version: 2 },
    ]);
    expect(versions(world)).toEqual([2, 2, 2]);
  });

  test('with no progress deadline fails at the first unhealthy allocation, and never reverts to itself', async () => {
    const update = { ProgressDeadline: 0, AutoRevert: true };
    const { world, onStart } = await cluster(1, app('one', 1, update));
    await world.stop('app');
    onStart(() => ({ status: 'running', healthy: false }));
    await world.run(app('one', 1, update));
    expect(wordDeployment(await world.deployment('app'))).toMatch(
      /^Failed due to unhealthy allocations - not rolling back/,
    );
    expect((await world.view('app')).head.version).toBe(1);
  });

  test('is cancelled by a newer version, and by a stop', async () => {
    const { world, onStart } = await cluster(1, app('one', 2));
    onStart(() => ({ status: 'running' }));
    await world.run(app('two', 2));
    await world.run(app('three', 2));
    await world.stop('app');
    expect((await world.view('app')).deployments.map(wordDeployment)).toEqual([
      'Deployment completed successfully',
      'Cancelled due to newer version of job',
      'Cancelled because job is stopped',
    ]);
  });

  test('goes on although some allocations can never be placed', async () => {
    const { world } = await cluster(2, app('one', 3, {}, staticPort(80)));
    await world.run(app('two', 3, {}, staticPort(80)));
    expect(versions(world)).toEqual([1, 1]);
  });

  test.each([0, 1])('updates an allocation that was unknown meanwhile, with %i spare nodes', async (spares) => {
    const apart = constraint('', 'distinct_hosts');
    const { world } = await cluster(2, app('one', 2, {}, apart));
    await world.addNodes(spares);
    await world.cutOff(world.agents[0]);
    await world.run(app('two', 2, {}, apart));
    await world.reconnect(world.agents[0]);
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1, 1], 'successful']);
  });
});

describe('canaries', () => {
  test('run beside the old version until promoted', async () => {
    const { world, act } = await cluster(2, app('one', 3));
    await world.run(app('two', 3, { Canary: 1 }));
    await world.pass(11 * MINUTE);
    expect(versions(world)).toEqual([0, 1, 0, 0]);
    expect(wordDeployment(await world.deployment('app'))).toBe('Deployment is running but requires manual promotion');
    await act(promoteDeployment);
    expect([versions(world), world.running('app').some((each) => each.canary)]).toEqual([[1, 1, 1], false]);
  });

  test('cannot be promoted until they are healthy, and stop when the deployment is failed', async () => {
    const { world, onStart, act } = await cluster(1, app('one', 2));
    const before = world.running('app');
    onStart(() => ({ status: 'running' }));
    await world.run(app('two', 2, { Canary: 2 }));
    await expect(act(promoteDeployment)).rejects.toThrow('group "g" has 0 of 2 healthy canaries');
    await act(failDeployment);
    expect(world.running('app')).toEqual(before);
  });

  test.each([
    [3, 5, 2],
    [5, 2, 1],
    [5, 2, 4],
    [2, 6, 4],
    [3, 3, 3],
    [1, 1, 2],
  ])('from a count of %i to %i with %i canaries, the indexes end as 0 to count - 1', async (from, to, Canary) => {
    const { world } = await cluster(3, app('one', from));
    await world.run(app('two', to, { Canary, AutoPromote: true }));
    expect([indexes(world), versions(world)]).toEqual([[...Array(to).keys()], Array(to).fill(1)]);
    expect((await world.deployment('app')).status).toBe('successful');
  });

  const mishaps = {
    stopped: (world, old) => world.after(stopAllocation(world, ref('app'), old.allocId)),
    failed: (world, old) => world.end(old, 'failed').then(() => world.pass(31 * SECOND)),
    lost: (world, old) => world.after(retireNode(world, old.nodeId)),
  };

  test.each(Object.keys(mishaps))(
    'before promotion, an allocation that is %s is replaced at the promoted version',
    async (name) => {
      const { world } = await cluster(4, app('one', 2));
      await world.run(app('unpromoted', 2, { Canary: 1 }));
      await world.run(app('three', 2, { Canary: 1 }));
      const old = world.running('app').at(-1);
      await mishaps[name](world, old);
      const live = await world.live('app');
      expect(live.map(({ index, version }) => [index, version])).toEqual([
        [0, 0],
        [0, 2],
        [1, 0],
      ]);
      expect(live.at(-1).previous).toBe(old.allocId);
    },
  );

  test('on a node that is drained are replaced, and promotion then works', async () => {
    const { world, act } = await cluster(1, app('one', 2));
    await world.run(app('two', 2, { Canary: 2 }));
    const spare = await world.addNode();
    await world.after(drainNode(world, world.agents[0].id, { deadlineMs: HOUR }));
    expect(spare.running.map((each) => each.version).sort()).toEqual([0, 0, 1, 1]);
    await act(promoteDeployment);
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1, 1], 'successful']);
  });
});

describe('a system job', () => {
  const daemon = (image, Update = {}) => jobOf('app', { image, Update, ...staticPort(9100) }, { Type: 'system' });

  test('rolls node by node', async () => {
    const { world, onStart, act } = await cluster(3, daemon('one'));
    onStart(() => ({ status: 'running' }));
    await world.run(daemon('two'));
    expect(versions(world)).toEqual([0, 0, 1]);
    onStart(() => ({ status: 'running', healthy: true }));
    await act(judgeAllocations, new Map([[world.running('app').at(-1).allocId, true]]));
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1, 1, 1], 'successful']);
  });

  test('takes canaries as a percentage of its nodes, and gives a new node the promoted version', async () => {
    const { world, act } = await cluster(4, daemon('one'));
    await world.run(daemon('two', { Canary: 50, MaxParallel: 4 }));
    await world.addNode();
    expect(versions(world)).toEqual([0, 0, 0, 1, 1]);
    await act(promoteDeployment);
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1, 1, 1, 1, 1], 'successful']);
  });

  test('leaves an ineligible node as it is, and updates it once it is eligible', async () => {
    const { world } = await cluster(2, daemon('one'));
    await world.after(setEligibility(world, world.agents[0].id, false));
    await world.run(daemon('two'));
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[0, 1], 'successful']);
    await world.after(setEligibility(world, world.agents[0].id, true));
    expect(versions(world)).toEqual([1, 1]);
  });

  test('says why its deployment waits when every node is ineligible', async () => {
    const { world } = await cluster(1, daemon('one'));
    await world.after(setEligibility(world, world.agents[0].id, false));
    await world.run(daemon('two'));
    expect([versions(world), await world.reasons('app')]).toEqual([[0], ['node n0 is ineligible']]);
    await world.after(setEligibility(world, world.agents[0].id, true));
    expect([versions(world), (await world.deployment('app')).status]).toEqual([[1], 'successful']);
  });
});
