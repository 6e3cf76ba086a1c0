import { describe, expect, test, vi } from 'vitest';
import { dryRun } from '../../src/control/jobs/dry-run.ts';
import { submitJob } from '../../src/control/jobs/jobs.ts';
import { retryJob } from '../../src/control/jobs/retry.ts';
import { drainNode, retireNode } from '../../src/control/nodes/nodes.ts';
import { checkAtRest } from '../../src/control/scheduling/check.ts';
import { rosterForNode } from '../../src/control/scheduling/gangs/roster.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { deleteReservation, getRoster, readReservations } from '../../src/store/gangs.ts';
import { apiForTest } from '../api/api.ts';
import { get, why } from '../why/ask.ts';
import { DYNAMIC_PORT, groupOf, HOUR, jobOf, MINUTE, NO_ROLLOUT, ns, SECOND } from './fixtures.ts';
import { ref } from './world.ts';

const GANG = { Meta: { drover_gang: 'true' } };
const BATCH = { Type: 'batch' };
const retries = (Attempts) => ({
  ReschedulePolicy: {
    Attempts,
    Unlimited: false,
    Interval: ns(HOUR),
    Delay: ns(5 * SECOND),
    DelayFunction: 'constant',
  },
});
const gangOf = (id, Count, group = {}, job = {}) =>
  jobOf(id, { ...GANG, Count, memory: 600, ...group }, { ...BATCH, ...job });
const serviceGang = (id, Count, group = {}) => gangOf(id, Count, group, { Type: 'service' });
const small = (id, memory = 300, job = {}) => jobOf(id, { memory }, { ...BATCH, ...job });

/** Each node has room for one member. */
async function cluster(nodes, memory = 1000) {
  const api = await apiForTest();
  const { world } = api;
  const agents = await world.addNodes(nodes, () => ({ memory, cpu: 100_000 }));
  const count = (jobId) => world.running(jobId).length;
  const finish = async (jobId) => {
    for (const each of world.running(jobId)) await world.end(each, 'complete');
  };
  const starts = () => agents.reduce((sum, agent) => sum + agent.starts, 0);
  const told = async (jobId) => JSON.stringify(await why(world, jobId));
  return { ...api, agents, count, finish, starts, told };
}

/** Runs `action` just before the nth commit that places. */
function beforePiece({ table }, nth, action) {
  const write = table.write.bind(table);
  table.write = async (operations) => {
    if (operations.some(({ item }) => item?.kind === 'claim') && --nth === 0) {
      table.write = write;
      await action();
    }
    return write(operations);
  };
}

describe('submission', () => {
  test.each([
    ['a system job', { Count: 1 }, { Type: 'system' }, 'drover_gang needs type "batch" or "service"'],
    ['a sysbatch job', { Count: 1 }, { Type: 'sysbatch' }, 'drover_gang needs type "batch" or "service"'],
    ['canaries', { Update: { Canary: 1 } }, { Type: 'service' }, 'cannot be used with drover_gang'],
    ['too many members', { Count: 1001 }, {}, 'at most 1000 members, not 1001'],
    [
      'too many ports',
      { Count: 1000, Networks: [{ DynamicPorts: [...'abcdefghijk'].map((Label) => ({ Label })) }] },
      {},
      'at most 10000 ports, not 11000',
    ],
    ['a value that is no flag', { Meta: { drover_gang: 'all' } }, {}, 'must be true or false'],
  ])('refuses %s', (_, group, job, problem) => expect(() => gangOf('a', 2, group, job)).toThrow(problem));
});

describe('starting', () => {
  test('nothing is placed until all fit, and plan and why say what is lacking', async () => {
    const { world, platform, count, told } = await cluster(2);
    const { failures } = await dryRun(platform, gangOf('a', 3));
    expect(failures).toMatchObject([{ count: 3, reasons: [{ code: 'gang', size: 3, fit: 2 }, { code: 'resource' }] }]);
    await world.run(gangOf('a', 3));
    expect((await world.view('a')).allocations).toEqual([]);
    expect(await told('a')).toMatch(
      /room for 2 of its 3 members.*lacks room for 1 member: 100 MHz and 600 MiB.*count.* to 2/,
    );
    await world.addNode({ memory: 1000 });
    expect(count('a')).toBe(3);
  });

  test('a gang of many transactions is held until its last piece, and has one roster', async () => {
    const { world, platform, count, starts } = await cluster(3, 1000);
    beforePiece(platform, 3, async () => {
      for (const agent of world.agents) await agent.sync();
      expect(world.agents.some(({ runs }) => runs.size > 0)).toBe(true);
      expect(starts()).toBe(0);
    });
    await world.run(gangOf('a', 100, { memory: 10, ...DYNAMIC_PORT }));
    expect(count('a')).toBe(100);
    const members = world.running('a');
    const { members: listed } = await rosterForNode(platform, members[7]);
    expect(listed.map(({ ports }) => ports[0].value)).toEqual(members.map(({ ports }) => ports[0].value));
    expect.assertions(4);
  });

  test('a gang that loses room to another between its pieces gives the rest back, and runs after it', async () => {
    const { world, platform, count, finish, starts } = await cluster(2, 300);
    await submitJob(world, gangOf('a', 60, { memory: 10 }));
    await submitJob(world, gangOf('b', 5, { memory: 10 }));
    beforePiece(platform, 2, () => runPass({ ...platform }, ref('b')));
    await world.pass(SECOND);
    expect([count('b'), starts(), await world.live('a')]).toEqual([5, 5, []]);
    expect((await world.view('a')).allocations[0].stopReason).toBe('unassembled');
    await finish('b');
    expect([count('a'), starts()]).toEqual([60, 65]);
  });

  test('a member whose node has died starts nobody, and the gang is placed anew', async () => {
    const { world, count, starts, agents, told } = await cluster(2);
    agents[0].silent = true;
    await world.run(gangOf('a', 2));
    expect(await told('a')).toContain('when all 2 members are ready, and 1 are');
    const [held] = (await world.live('a')).filter(({ nodeId }) => nodeId === agents[1].id);
    await expect(rosterForNode(world.platform, { ...held, allocId: held.id })).rejects.toThrow(
      'no claim in an open gang',
    );
    await world.cutOff(agents[0]);
    expect([starts(), await world.live('a')]).toEqual([0, []]);
    await world.addNode({ memory: 1000 });
    expect(count('a')).toBe(2);
  });

  test('a gang that is not ready by its deadline gives its room back', async () => {
    const { world, agents, starts } = await cluster(2);
    await world.configure({ preemption: { batch: true } });
    await world.run(small('low', 900, { Priority: 10 }));
    for (const agent of agents) agent.slowToExit = true;
    await world.run(gangOf('a', 2));
    const held = await world.live('a');
    await world.pass(11 * MINUTE);
    const { allocations } = await world.view('a');
    expect(held.map(({ id }) => allocations.find((each) => each.id === id).stopReason)).toEqual([
      'unassembled',
      'unassembled',
    ]);
    expect(starts()).toBe(1);
    for (const agent of agents) agent.exit();
    await world.settle();
    expect(world.running('a')).toHaveLength(2);
  });

  test('a gang that cannot fit preempts nothing', async () => {
    const { world, count } = await cluster(2);
    await world.configure({ preemption: { batch: true } });
    await world.run(small('low', 900, { Priority: 10 }));
    await world.run(gangOf('a', 3));
    expect([count('low'), count('a')]).toEqual([1, 0]);
  });

  test('an agent that is too old gets no member', async () => {
    const { world } = await cluster(1);
    await world.addNode({ capabilities: [] });
    await world.run(gangOf('a', 2));
    expect((await world.reasons('a')).join()).toContain('too old to start a gang together');
  });

  test('a missing volume holds back every member', async () => {
    const { world } = await cluster(2);
    const data = {
      Type: 'csi',
      Source: 'd',
      PerAlloc: true,
      AccessMode: 'single-node-writer',
      AttachmentMode: 'file-system',
    };
    await world.run(gangOf('a', 2, { Volumes: { data } }));
    expect((await world.reasons('a')).join()).toMatch(/room for 0 of its 2.*volume d\[0\] does not exist/);
    expect(await readReservations(world.platform, 'default')).toEqual([]);
  });
});

describe('reservations', () => {
  async function crowded() {
    const api = await cluster(2);
    for (let at = 0; at < 6; at++) await api.world.run(small(`s${at}`));
    await api.world.run(gangOf('a', 2));
    await api.world.pass(SECOND);
    return api;
  }

  test('a stream of small jobs does not starve a gang, and each is told why it waits', async () => {
    const { world, count, finish, told } = await crowded();
    expect(await told('a')).toContain('it is kept for the gang');
    for (let at = 0; at < 6 && count('a') === 0; at++) {
      await finish(`s${at}`);
      await world.run(small(`later${at}`));
      if (at === 0) expect(await told('later0')).toContain('is kept for the gang of job \\"a\\"');
    }
    expect(count('a')).toBe(2);
    await finish('a');
    expect((await world.view('later0')).status).toBe('running');
  });

  test('a higher priority passes it, and stopping the gang frees what it kept', async () => {
    const { world, count, finish } = await crowded();
    await finish('s0');
    await world.run(small('urgent', 300, { Priority: 60 }));
    expect(count('urgent')).toBe(1);
    await finish('urgent');
    await world.run(small('later'));
    expect(count('later')).toBe(0);
    await world.stop('a');
    expect(count('later')).toBe(1);
  });

  test('room that is kept wakes none of the jobs behind the gang', async () => {
    const { world, finish } = await crowded();
    await world.run(small('later'));
    const { fence } = (await world.view('later')).head;
    await finish('s0');
    expect((await world.view('later')).head.fence).toBe(fence);
  });

  test('the next gang has the reservation once the first has been placed', async () => {
    const { world, finish, told } = await crowded();
    await world.run(gangOf('b', 2));
    expect(await told('b')).toContain('Another gang of the pool is ahead');
    for (let at = 0; at < 6; at++) await finish(`s${at}`);
    expect(await readReservations(world.platform, 'default')).toMatchObject([{ jobId: 'b', nodes: [{}, {}] }]);
  });

  test.each([
    ['could never fit', 3, 'even if nothing else ran'],
    ['waits for a service', 2, 'services hold the rest'],
  ])('a gang that %s keeps nothing', async (_, size, words) => {
    const { world, count, told } = await cluster(2);
    await world.run(jobOf('web', { memory: 500, ...NO_ROLLOUT }));
    await world.run(gangOf('a', size));
    await world.pass(SECOND);
    await world.run(small('later', 900));
    expect([count('a'), count('later')]).toEqual([0, 1]);
    expect(await told('a')).toContain(words);
  });

  test('a quota admits a gang whole, and is kept for it without idling a node', async () => {
    const { world, ok, count, finish, told } = await cluster(4);
    await ok('PUT /v1/quota', { Name: 'q', Limits: [{ Region: 'global', RegionLimit: { MemoryMB: 1300 } }] });
    await ok('PUT /v1/namespace', { Name: 'default', Quota: 'q' });
    await world.run(small('first'));
    await world.run(gangOf('a', 2));
    await world.pass(SECOND);
    await world.run(small('later'));
    expect([count('a'), count('later')]).toEqual([0, 0]);
    expect(await readReservations(world.platform, 'default')).toMatchObject([{ nodes: [], quota: { name: 'q' } }]);
    expect(await told('later')).toContain('quota \\"q\\" is kept for the gang');
    await finish('first');
    expect([count('a'), count('later')]).toEqual([2, 0]);
    await finish('a');
    expect(count('later')).toBe(1);
  });

  test('jobs read no reservation once no gang waits', async () => {
    const { world, platform, count, finish } = await crowded();
    await world.stop('a');
    const query = vi.spyOn(platform.table, 'query');
    await world.run(small('later'));
    await finish('s0');
    expect(count('later')).toBe(1);
    expect(query.mock.calls.filter(([{ partition }]) => partition.startsWith('reservations#'))).toEqual([]);
  });

  test('operator check finds a reservation that is missing', async () => {
    const { platform } = await crowded();
    const write = platform.table.write.bind(platform.table);
    const [row] = await readReservations(platform, 'default');
    const item = await platform.table.get(deleteReservation(row).key);
    await write([deleteReservation(row)]);
    expect(JSON.stringify((await checkAtRest(platform)).violations)).toContain('has 0 reservations, and counts 1');
    await write([{ kind: 'put', item }]);
  });
});

describe('breaking up', () => {
  test('a failure stops the rest, and the whole gang runs again as its policy allows', async () => {
    const { world, agents, count, starts, told } = await cluster(3);
    await world.run(gangOf('a', 3, retries(1)));
    for (const agent of agents) agent.slowToExit = true;
    const [done, failing] = world.running('a');
    await world.end(done, 'complete');
    expect(count('a')).toBe(2);
    await world.end(failing, 'failed');
    await world.pass(MINUTE);
    expect(starts()).toBe(3);
    expect(await told('a')).toContain('starts again only when');
    for (const agent of agents) Object.assign(agent, { slowToExit: false }).exit();
    await world.settle();
    expect([count('a'), starts()]).toEqual([3, 6]);

    await world.end(world.running('a')[0], 'failed');
    await world.pass(MINUTE);
    expect([count('a'), starts(), (await world.view('a')).status]).toEqual([0, 6, 'dead']);
  });

  test('a retry runs it whole, and what depends on it waits until one run has all succeeded', async () => {
    const { world, starts, finish } = await cluster(3);
    const TaskGroups = [
      groupOf({ ...GANG, Count: 2, memory: 600, ...retries(0) }),
      groupOf({ Name: 'report', Meta: { drover_after: 'g' } }),
    ];
    await world.run(jobOf('a', {}, { ...BATCH, TaskGroups }));
    const [first, second] = world.running('a');
    await world.end(first, 'complete');
    await world.end(second, 'failed');
    expect(await world.after(retryJob(world, ref('a')))).toMatchObject({ failed: 2, dependants: ['report'] });
    await world.end(world.running('a')[1], 'complete');
    expect([starts(), world.running('a').map(({ group }) => group)]).toEqual([4, ['g']]);
    await finish('a');
    expect(world.running('a').map(({ group }) => group)).toEqual(['report']);
  });

  test('each launch of a parameterized job is a gang of its own', async () => {
    const { world, ok, starts, finish } = await cluster(3);
    await world.run(gangOf('a', 2, {}, { ParameterizedJob: { Payload: 'optional' } }));
    const first = (await ok('PUT /v1/job/a/dispatch', {})).DispatchedJobID;
    const second = (await ok('PUT /v1/job/a/dispatch', {})).DispatchedJobID;
    await world.settle();
    expect(starts()).toBe(2);
    await finish(first);
    expect(world.running(second)).toHaveLength(2);
  });

  test('a gang that has succeeded never runs again, and its roster is collected with it', async () => {
    const { world, ok, platform, finish, starts } = await cluster(2);
    await world.run(gangOf('a', 2));
    const [{ gang }] = world.running('a');
    await finish('a');
    await world.run(gangOf('a', 2));
    expect([starts(), (await world.view('a')).status]).toEqual([2, 'dead']);
    expect(await getRoster(platform, gang.id)).toBeDefined();
    await ok('PUT /v1/system/gc');
    await world.pass(MINUTE);
    expect(await getRoster(platform, gang.id)).toBeUndefined();
  });

  test('silence stops nobody, and no new gang runs beside a member that may be alive', async () => {
    const { world, count, starts, told } = await cluster(4);
    await world.run(gangOf('a', 2, retries(1)));
    const [silent, peer] = world.running('a');
    await world.cutOff(world.agentOf(silent));
    await world.pass(5 * MINUTE);
    expect([count('a'), starts()]).toEqual([2, 2]);
    await world.end(peer, 'failed');
    await world.pass(5 * MINUTE);
    expect([starts(), (await world.view('a')).status]).toEqual([2, 'running']);
    expect(await told('a')).toContain('may still run: the node is down');
    await world.after(retireNode(world, silent.nodeId, 'purged'));
    expect(starts()).toBe(4);
  });

  test('lost_after gives a silent member up, at the cost of no attempt', async () => {
    const { world, starts } = await cluster(3);
    await world.run(gangOf('a', 2, { ...retries(0), Disconnect: { LostAfter: ns(MINUTE) } }));
    await world.cutOff(world.agentOf(world.running('a')[0]));
    await world.pass(2 * MINUTE);
    expect(starts()).toBe(4);
  });

  test('preempting one member takes the gang down, and it returns whole', async () => {
    const { world, count, finish } = await cluster(2);
    await world.configure({ preemption: { batch: true } });
    await world.run(gangOf('a', 2, retries(0)));
    await world.run(small('urgent', 900, { Priority: 90 }));
    expect([count('a'), count('urgent')]).toEqual([0, 1]);
    await finish('urgent');
    expect(count('a')).toBe(2);
  });

  test('a drain lets batch work run until its deadline, and then moves all of it', async () => {
    const { world, starts, count } = await cluster(3);
    await world.run(gangOf('a', 2, retries(0)));
    await world.after(drainNode(world, world.running('a')[0].nodeId, { deadlineMs: MINUTE }));
    expect(starts()).toBe(2);
    await world.pass(2 * MINUTE);
    expect([count('a'), starts()]).toEqual([2, 4]);
  });
});

describe('a service', () => {
  test('is said to lack room before a drain that would leave it none', async () => {
    const { world, agents } = await cluster(2);
    await world.run(serviceGang('a', 2));
    const forecast = async () => (await get(world, `/drover/v1/node/${agents[0].id}/forecast`)).body;
    expect(await forecast()).toContain('room for 1 of its 2 members');
    await world.addNode({ memory: 1000 });
    expect(await forecast()).not.toContain('of its 2 members');
  });

  test('is replaced whole, and the new gang opens when the old has gone', async () => {
    const { world, platform, agents, starts } = await cluster(4);
    await world.run(serviceGang('a', 3));
    const next = serviceGang('a', 2, { image: 'two' });
    expect((await dryRun(platform, next)).counts.get('g')).toMatchObject({ destructive: 2, stop: 1, ignore: 0 });
    const straggler = world.agentOf(world.running('a')[2]);
    straggler.slowToExit = true;
    await world.run(next);
    expect(starts()).toBe(3);
    for (const agent of agents) agent.exit();
    await world.settle();
    expect(world.running('a').map(({ version }) => version)).toEqual([1, 1]);
    expect((await world.deployment('a')).status).toBe('successful');
  });

  test('runs on while its next version has no room, and takes a small change in place', async () => {
    const { world, count, starts } = await cluster(2);
    await world.run(serviceGang('a', 2));
    await world.run(serviceGang('a', 3));
    expect([count('a'), (await world.reasons('a'))[0]]).toEqual([2, expect.stringContaining('room for 2 of its 3')]);
    await world.run(serviceGang('a', 2, { ShutdownDelay: ns(SECOND) }));
    expect([starts(), (await world.deployment('a')).status]).toEqual([2, 'successful']);
  });

  test('is replaced on a full node, though more members share it than one placement can follow', async () => {
    const { world } = await cluster(1, 400);
    await world.run(serviceGang('a', 40, { memory: 10 }));
    await world.run(serviceGang('a', 40, { memory: 10, image: 'two' }));
    expect(world.running('a').map(({ version }) => version)).toEqual(Array(40).fill(1));
  });

  test('can become a gang, and stop being one', async () => {
    const { world } = await cluster(2);
    const plain = () => jobOf('a', { Count: 2, memory: 600 });
    await world.run(plain());
    await world.run(serviceGang('a', 2));
    expect(world.running('a').map(({ gang }) => gang?.open)).toEqual([true, true]);
    await world.run(plain());
    expect(world.running('a').map(({ gang }) => gang)).toEqual([undefined, undefined]);
  });
});
