import { expect, test } from 'vitest';
import { retireNode } from '../../src/control/nodes/nodes.ts';
import { stagesOf } from '../../src/scheduler/dependencies.ts';
import { apiForTest } from '../api/api.ts';
import { why } from '../why/ask.ts';
import { groupOf, HOUR, jobOf, MINUTE, ns, SECOND } from './fixtures.ts';

const ONCE = { Attempts: 0, Unlimited: false, Interval: ns(HOUR), Delay: ns(5 * SECOND), DelayFunction: 'constant' };
const PAIR = { Meta: { drover_gang: 'true' }, Count: 2, memory: 600 };

/** Runs a batch gang of two that has no attempt to spare. Each node has room for one member. */
async function running(nodes, group = {}) {
  const api = await apiForTest();
  await api.world.addNodes(nodes, () => ({ memory: 1000 }));
  await api.world.run(jobOf('a', { ...PAIR, ReschedulePolicy: ONCE, ...group }, { Type: 'batch' }));
  const [member, peer] = api.world.running('a');
  const serials = async () => (await api.world.live('a')).map(({ gang }) => gang.open && gang.serial);
  return { ...api, member, peer, serials };
}

// A member's peers mostly crash for want of it, and that is heard of before the loss is.
test('a retired node costs no attempt, though a peer crashed first', async () => {
  const { world, member, peer, serials } = await running(3);
  world.agentOf(member).silent = true;
  await world.end(peer, 'failed');
  expect(stagesOf(await world.view('a')).get('g')).not.toBe('failed');
  await world.after(retireNode(world, member.nodeId, 'purged'));
  expect(await serials()).toEqual([2, 2]);
});

test('lost_after costs no attempt, though a peer crashed first', async () => {
  const { world, member, peer, serials } = await running(3, { Disconnect: { LostAfter: ns(MINUTE) } });
  world.agentOf(member).silent = true;
  await world.end(peer, 'failed');
  await world.cutOff(world.agentOf(member));
  await world.pass(2 * MINUTE);
  expect(await serials()).toEqual([2, 2]);
});

test('a gang that has lost a node outlasts a collection while it waits for room', async () => {
  const { world, ok, member, peer, serials } = await running(2);
  world.agentOf(member).silent = true;
  await world.end(peer, 'failed');
  await world.after(retireNode(world, member.nodeId, 'purged'));
  await world.after(ok('PUT /v1/system/gc'));
  await world.pass(MINUTE);
  expect(JSON.stringify(await why(world, 'a'))).not.toContain('will not be replaced');
  await world.addNode({ memory: 1000 });
  expect(await serials()).toEqual([2, 2]);
});

test('the room of a gang that is never ready goes to a job that waits', async () => {
  const { world } = await apiForTest();
  const [agent] = await world.addNodes(2, () => ({ memory: 1000 }));
  const report = agent.report.bind(agent);
  agent.report = (allocId, patch) => patch.isReady || report(allocId, patch);
  await world.run(jobOf('a', PAIR, { Type: 'batch' }));
  await world.run(jobOf('waiting', { memory: 900 }, { Type: 'batch' }));
  await world.pass(10 * MINUTE + 20 * SECOND);
  expect([world.running('waiting').length, (await world.view('a')).status]).toEqual([1, 'pending']);
  expect(JSON.stringify(await why(world, 'a'))).toContain('has given its room back');
  agent.report = report;
  await world.end(world.running('waiting')[0], 'complete');
  await world.pass(30 * SECOND);
  expect(world.running('a')).toHaveLength(2);
});

test("a key in the job's meta is said to bind no group to another", async () => {
  const { ok } = await apiForTest();
  const TaskGroups = [groupOf({ Name: 'servers' }), groupOf({ Name: 'workers' })];
  const { Warnings } = await ok('PUT /v1/validate/job', { Job: { ID: 'a', Meta: PAIR.Meta, TaskGroups } });
  expect(Warnings).toContain('can start without "workers"');
});

test('a failed rollout of what is no longer a gang starts no member alone', async () => {
  const { world } = await apiForTest();
  await world.addNodes(2, () => ({ memory: 1000 }));
  await world.run(jobOf('a', PAIR));
  await world.run(jobOf('a', { Count: 2, memory: 2000 }));
  await world.pass(11 * MINUTE);
  expect((await world.deployment('a')).status).toBe('failed');
  expect(world.running('a').filter(({ version, gang }) => version === 0 && !gang)).toEqual([]);
});
