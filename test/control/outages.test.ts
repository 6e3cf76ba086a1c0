import { describe, expect, test } from 'vitest';
import { drainNode } from '../../src/control/nodes/nodes.ts';
import { syncNode } from '../../src/control/nodes/sync.ts';
import { jobOf, MINUTE, SECOND } from './fixtures.ts';
import { worldForTest } from './world.ts';

const ids = (running) => running.map(({ allocId }) => allocId).sort();
const statuses = async (world, agents) => [
  ...new Set(await Promise.all(agents.map(async (agent) => (await world.node(agent)).status))),
];
const silence = (agents, silent = true) => {
  for (const agent of agents) agent.silent = silent;
};

/** Each node runs two allocations, and has room for one more. */
async function fleet(nodes, options = () => ({})) {
  const world = worldForTest();
  await world.addNodes(nodes, (at) => ({ memory: 3500, ...options(at) }));
  await world.configure({ algorithm: 'spread' });
  await world.run(jobOf('web', { Count: 2 * nodes, memory: 1000 }));
  await world.pass(MINUTE);
  return { world, before: ids(world.running('web')) };
}

async function returnInTurn(world, agents) {
  for (const agent of agents) {
    await world.reconnect(agent);
    await world.pass(1.5 * SECOND);
  }
  await world.pass(MINUTE);
}

const ZONE = 'platform.aws.placement.availability-zone';
const DOMAINS = {
  datacenter: (at) => ({ datacenter: at < 3 ? 'a' : 'b' }),
  zone: (at) => ({ attributes: { 'kernel.name': 'linux', [ZONE]: at < 3 ? 'a' : 'b' } }),
};

describe('nodes that fall silent together', () => {
  test.each([70, 115, 125, 240])('lose no task when the whole fleet returns after %i s', async (seconds) => {
    const { world, before } = await fleet(16);
    silence(world.agents);
    await world.pass(seconds * SECOND);
    await returnInTurn(world, world.agents);
    expect(ids(world.running('web'))).toEqual(before);
    expect(world.agents.reduce((sum, agent) => sum + agent.starts, 0)).toBe(32);
  });

  test.each(Object.keys(DOMAINS))('stay up through a short outage of a small %s', async (domain) => {
    const { world, before } = await fleet(12, DOMAINS[domain]);
    const zone = world.agents.slice(0, 3);
    silence(zone);
    await world.pass(70 * SECOND);
    await world.reconnect(zone[0]);
    await world.reconnect(zone[1]);
    await world.pass(25 * SECOND);
    expect(await statuses(world, zone)).toEqual(['ready']);
    await returnInTurn(world, zone);
    expect(ids(world.running('web'))).toEqual(before);
  });

  test('are replaced within three minutes if their zone is dead', async () => {
    const { world } = await fleet(12, DOMAINS.zone);
    const zone = world.agents.slice(0, 3);
    silence(zone);
    await world.pass(3 * MINUTE);
    expect(await statuses(world, zone)).toEqual(['down']);
    expect(world.running('web').filter((each) => !world.agentOf(each).silent)).toHaveLength(24);
  });

  test('take no new work after a lease, and take it again when they return', async () => {
    const { world } = await fleet(6, DOMAINS.zone);
    const zone = world.agents.slice(0, 3);
    silence(zone);
    await world.pass(41 * SECOND);
    await world.run(jobOf('new', { Count: 6, memory: 1000 }));
    await world.run(jobOf('daemon', { memory: 10 }, { Type: 'system' }));
    expect(await statuses(world, zone)).toEqual(['ready']);
    expect(world.running('new')).toHaveLength(3);
    expect(await world.reasons('new')).toContainEqual(expect.stringContaining('are silent'));
    expect(await world.reasons('daemon')).toEqual([]);
    await returnInTurn(world, zone);
    expect([world.running('new').length, world.running('daemon').length]).toEqual([6, 6]);
    expect(await world.violations()).toEqual([]);
  });

  test('lose no task when a fault of ours falls between two rations, and the nodes still up return first', async () => {
    const { world, before } = await fleet(16);
    silence(world.agents);
    while (!(await statuses(world, world.agents)).includes('down')) await world.pass(SECOND);
    world.platform.probeSync = async () => false;
    await world.pass(90 * SECOND);
    world.platform.probeSync = async () => true;
    const nodes = await Promise.all(world.agents.map((agent) => world.node(agent)));
    const having = (status) => world.agents.filter((_, at) => nodes[at].status === status);
    expect(having('ready')).toHaveLength(6);
    await returnInTurn(world, [...having('ready'), ...having('down')]);
    expect(ids(world.running('web'))).toEqual(before);
    expect(world.agents.reduce((sum, agent) => sum + agent.starts, 0)).toBe(32);
  });

  test('break no promise at any moment of an outage, or of the return from it', async () => {
    const { world } = await fleet(6, DOMAINS.zone);
    const checked = async (steps) => {
      for (let step = 0; step < steps; step++) {
        await world.pass(10 * SECOND);
        expect(await world.violations()).toEqual([]);
      }
    };
    silence(world.agents.slice(0, 3));
    await checked(19);
    await world.reconnect(world.agents[0]);
    await checked(5);
  });

  test('are marked down although a tick is late every 90 s', async () => {
    const { world } = await fleet(2);
    silence(world.agents);
    for (let round = 0; round < 2; round++) {
      await world.outage(20 * SECOND);
      await world.pass(70 * SECOND);
    }
    expect(await statuses(world, world.agents)).toEqual(['down']);
    await world.pass(MINUTE);
    expect(await world.reasons('web')).not.toEqual([]);
  });

  test('are replaced a lease after the others have returned, if they do not', async () => {
    const { world } = await fleet(4);
    silence(world.agents);
    await world.pass(10 * MINUTE);
    for (const agent of world.agents.slice(1)) await world.reconnect(agent);
    const reachable = () => world.running('web').filter((each) => !world.agentOf(each).silent);
    await world.pass(30 * SECOND);
    expect(reachable()).toHaveLength(6);
    expect(await world.violations()).toEqual([]);
    await world.pass(11 * SECOND);
    expect(reachable()).toHaveLength(8);
  });

  test('keep the services that their templates know until the others are due', async () => {
    const { world } = await fleet(2);
    const [agent] = world.agents;
    const watch = { allocId: agent.running[0].allocId, task: 't', lookup: { kind: 'service', name: 'db' } };
    const answered = async () => {
      const watches = [
        { ...watch, id: 'known', digest: 'old' },
        { ...watch, id: 'new' },
      ];
      const request = { protocol: 1, nodeId: agent.id, sequence: ++agent.sequence, reports: [], more: false, watches };
      return (await syncNode(world.platform, request, agent.secret)).answers.map(({ id }) => id).sort();
    };
    silence(world.agents);
    await world.pass(10 * MINUTE);
    silence(world.agents, false);
    expect(await answered()).toEqual(['new']);
    await world.pass(41 * SECOND);
    expect(await answered()).toEqual(['known', 'new']);
  });
});

test('one silent node of a fleet is down after one lease', async () => {
  const { world } = await fleet(4);
  silence(world.agents.slice(0, 1));
  await world.pass(41 * SECOND);
  expect(await statuses(world, world.agents.slice(0, 1))).toEqual(['down']);
  expect(world.running('web')).toHaveLength(10);
});

test.each([2, 4, 9])('a sync that fails one probe in %i expires no lease', async (period) => {
  const { world } = await fleet(1);
  let probes = 0;
  world.platform.probeSync = async () => probes++ % period !== 0;
  silence(world.agents);
  await world.pass(10 * MINUTE);
  expect((await world.node(world.agents[0])).events).toHaveLength(1);
});

describe('a drain of a down node', () => {
  async function downNode() {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(jobOf('web'));
    await world.run(jobOf('once', {}, { Type: 'batch' }));
    await world.run(jobOf('daemon', {}, { Type: 'system' }));
    await world.cutOff(agent);
    return { world, agent };
  }

  test.each([
    [{ deadlineMs: 0 }, []],
    [{ deadlineMs: 90 * SECOND }, []],
    [{ deadlineMs: 0, ignoreSystemJobs: true }, ['daemon']],
  ])('with %j completes, and the node that returns runs %j', async (request, left) => {
    const { world, agent } = await downNode();
    await world.after(drainNode(world, agent.id, request));
    await world.pass(request.deadlineMs);
    expect((await world.node(agent)).lastDrain.status).toBe('complete');
    await world.reconnect(agent);
    expect(agent.running.map(({ jobId }) => jobId)).toEqual(left);
  });
});
