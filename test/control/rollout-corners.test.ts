import { describe, expect, test } from 'vitest';
import { failDeployment, promoteDeployment } from '../../src/control/jobs/deployments.ts';
import { UNDECLARED_CAPABILITIES } from '../../src/model/capabilities.ts';
import { jobOf, MINUTE, ns, SECOND } from './fixtures.ts';
import { worldForTest } from './world.ts';

const app = (image, Count, Update = {}, group = {}) => jobOf('app', { image, Count, Update, ...group });
const versions = (world) => world.running('app').map((each) => each.version);
const statusOf = async (world) => (await world.deployment('app')).status;
const UNJUDGED = () => ({ status: 'running' });
const HEALTHY = () => ({ status: 'running', healthy: true });

async function cluster(first, node = {}) {
  const world = worldForTest();
  const agent = await world.addNode(node);
  await world.run(first);
  await world.pass(10 * SECOND);
  const act = async (action, ...more) => world.after(action(world, await world.deployment('app'), ...more));
  /** The one task of the newest version's first allocation exits, or starts again. */
  const task = (state, restarts) => {
    const { assignment } = [...agent.runs.values()].find((run) => run.assignment.version === 1);
    const tasks = [{ name: 't', state, failed: false, restarts, lastRestartAt: world.now, events: [] }];
    agent.report(assignment.allocId, { status: state, tasks });
    return world.settle();
  };
  return { world, agent, act, task };
}

describe('a canary that dies after it was called healthy', () => {
  test('cannot be promoted while it waits for a restart', async () => {
    const { world, act, task } = await cluster(app('one', 1));
    await world.run(app('two', 1, { Canary: 1 }));
    await task('pending', 1);
    await expect(act(promoteDeployment)).rejects.toThrow('0 of 1 healthy canaries');
    await task('running', 1);
    await act(promoteDeployment);
    expect(versions(world)).toEqual([1]);
  });

  test('cannot put the deadline off by coming back again and again', async () => {
    const { world, agent, task } = await cluster(app('one', 2));
    agent.onStart = ({ index }) => (index === 0 ? HEALTHY() : UNJUDGED());
    await world.run(app('two', 2, { Canary: 2 }));
    for (let restarts = 1; restarts <= 3; restarts++) {
      await task('pending', restarts);
      await task('running', restarts);
      await world.pass(4 * MINUTE);
    }
    expect([await statusOf(world), versions(world)]).toEqual(['failed', [0, 0]]);
  });
});

describe('the verdict of an agent that notices exits late', () => {
  const OLD = { capabilities: UNDECLARED_CAPABILITIES };
  const two = app('two', 1, { Canary: 1, AutoPromote: true });

  test('promotes nothing if the canary turns out to be dead', async () => {
    const { world } = await cluster(app('one', 1), OLD);
    const [good] = world.running('app');
    await world.run(two);
    await world.pass(5 * SECOND);
    await world.end(world.running('app')[1], 'failed');
    await world.pass(10 * SECOND);
    expect(world.running('app')).toEqual([good]);
    expect((await world.deployment('app')).groups).toMatchObject([{ promoted: false, healthy: 0, unhealthy: 1 }]);
  });

  test('counts after a restart only once the task has lasted again', async () => {
    const { world, task } = await cluster(app('one', 1), OLD);
    await world.run(two);
    await world.pass(5 * SECOND);
    await task('running', 1);
    await world.pass(17 * SECOND);
    expect(versions(world)).toEqual([0, 1]);
    await world.pass(2 * SECOND);
    expect([await statusOf(world), versions(world)]).toEqual(['successful', [1]]);
  });

  test('still meets a deadline that is shorter than the probation', async () => {
    const brisk = { MinHealthyTime: ns(SECOND), HealthyDeadline: ns(2 * SECOND), ProgressDeadline: ns(5 * SECOND) };
    const { world } = await cluster(app('one', 1, brisk), OLD);
    await world.run(app('two', 2, brisk));
    await world.pass(30 * SECOND);
    expect([await statusOf(world), versions(world)]).toEqual(['successful', [1, 1]]);
  });
});

describe('a deployment without room', () => {
  test.each([0, 1])('fails at its deadline and reverts, with %i canaries', async (Canary) => {
    const { world } = await cluster(app('one', 2));
    const before = world.running('app').map((each) => each.allocId);
    await world.run(app('one', 2, { AutoRevert: true, Canary }, { memory: 999_999 }));
    await world.pass(10 * MINUTE + SECOND);
    expect((await world.view('app')).deployments.slice(1)).toMatchObject([
      { status: 'failed', cause: 'progress-deadline', revertTo: 0 },
      { status: 'successful' },
    ]);
    expect(world.running('app').map((each) => each.allocId)).toEqual(before);
  });

  test.each([400, 800])('leaves a job that reaches its count once %i MB come free', async (memory) => {
    const { world } = await cluster(jobOf('other', { memory }), { memory: 1000 });
    await world.run(app('one', 2, {}, { memory: 400 }));
    await world.pass(11 * MINUTE);
    expect(await statusOf(world)).toBe('failed');
    await world.stop('other');
    expect(versions(world)).toEqual([0, 0]);
  });
});

test.each([0, 1])('after a bad release with %i canaries, new places get the stable version', async (Canary) => {
  const { world, agent, act } = await cluster(app('one', 1), { memory: 250 });
  agent.onStart = UNJUDGED;
  await world.run(app('bad', 3, { Canary }));
  await act(failDeployment);
  await world.addNode();
  expect([versions(world).length, versions(world).at(-1)]).toEqual([3, 0]);
});
