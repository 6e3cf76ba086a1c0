import { describe, expect, test } from 'vitest';
import { portWarnings } from '../../src/control/jobs/job-warnings.ts';
import { stopAllocation, stopJob } from '../../src/control/jobs/jobs.ts';
import { drainNode, retireNode, setEligibility } from '../../src/control/nodes/nodes.ts';
import { clientStatus } from '../../src/model/allocation.ts';
import { listBlocked } from '../../src/store/blocked.ts';
import { readClaims } from '../../src/store/claims.ts';
import { collect } from '../../src/store/core/listing.ts';
import { listEvaluations } from '../../src/store/evaluations.ts';
import { nodeWarnings } from '../../src/wording/node-warnings.ts';
import { constraint, DYNAMIC_PORT, HOUR, jobOf, MINUTE, NO_ROLLOUT, ns, SECOND, staticPort } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const warningsOf = async (world, agent) =>
  nodeWarnings(await world.node(agent), await readClaims(world.platform, agent.id));
const ids = (allocations) => allocations.map((each) => each.allocId);

describe('dynamic ports', () => {
  const ports = { dynamic: [20000, 20999], ephemeral: [[20000, 20899]] };

  test("are never in the kernel's range, and run out rather than enter it", async () => {
    const world = worldForTest();
    await world.addNode({ ports });
    await world.run(jobOf('web', { Count: 101, cpu: 10, memory: 10, ...DYNAMIC_PORT }));
    const given = world.running('web').map((each) => each.ports[0].value);
    expect(given.sort()).toEqual(Array.from({ length: 100 }, (_, at) => 20900 + at));
    expect(await world.reasons('web')).toEqual(['too few dynamic ports are free on node n0 (usable: 20900-20999)']);
  });

  test('fall back to the configured range, with the remedy, when none is safe', async () => {
    const world = worldForTest();
    const agent = await world.addNode({ ports: { ...ports, ephemeral: [[1024, 65535]] } });
    await world.run(jobOf('web', DYNAMIC_PORT));
    expect(world.running('web')).toHaveLength(1);
    expect(await warningsOf(world, agent)).toEqual([
      expect.stringContaining('sysctl -w net.ipv4.ip_local_reserved_ports=20000-20999'),
    ]);
  });

  test("a static port in the kernel's range draws a warning", async () => {
    const world = worldForTest();
    const agent = await world.addNode({ ports });
    const job = jobOf('web', staticPort(20500));
    await world.run(job);
    const warning = expect.stringMatching(/static port 20500, which the kernel may lend/);
    expect([await portWarnings(world.platform, job), await warningsOf(world, agent)]).toEqual([[warning], [warning]]);
  });

  test('one that a stranger holds is traded for another, with no attempt spent; all held, the job waits and tries later', async () => {
    const world = worldForTest();
    const agent = await world.addNode({ ports: { dynamic: [20000, 20002] } });
    let free = [];
    agent.onStart = ({ ports: [{ value }] }) =>
      free.includes(value) ? { status: 'running' } : { status: 'lost', portsTaken: [value] };
    await world.run(
      jobOf('web', { ...DYNAMIC_PORT, ...NO_ROLLOUT, ReschedulePolicy: { Attempts: 0, Unlimited: false } }),
    );
    expect(agent.starts).toBe(3);
    expect(await world.reasons('web')).toEqual([expect.stringContaining('too few dynamic ports')]);
    free = [20001];
    await world.pass(5 * MINUTE + SECOND);
    expect(await world.live('web')).toMatchObject([{ ports: [{ value: 20001 }] }]);
    expect((await world.live('web'))[0].reschedules).toBeUndefined();
  });
});

describe('reserving what is in use', () => {
  test('a held port: it keeps running, updates in place, and blocks nothing else', async () => {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(jobOf('logs', staticPort(24224)));
    const before = ids(world.running('logs'));
    agent.fingerprint = {
      ...agent.fingerprint,
      ports: {
        ...agent.fingerprint.ports,
        reserved: [
          [0, 19999],
          [24224, 24224],
        ],
      },
    };
    await world.after(agent.sync());
    expect(await warningsOf(world, agent)).toEqual([expect.stringContaining('port 24224 is reserved, but allocation')]);

    await world.run(jobOf('other', DYNAMIC_PORT));
    await world.run(jobOf('logs', { ...staticPort(24224), ShutdownDelay: ns(SECOND) }));
    expect(world.running('other')).toHaveLength(1);
    expect(world.running('logs')).toMatchObject([{ allocId: before[0], version: 1 }]);

    await world.run(jobOf('logs', { ...staticPort(24224), image: 'two' }));
    await world.run(jobOf('daemon', staticPort(80), { Type: 'system' }));
    expect(ids(world.running('logs'))).toEqual(before);
    expect(await world.reasons('logs')).toEqual(['port 24224 is reserved on node n0']);
    expect(await world.reasons('daemon')).toEqual(['port 80 is reserved on node n0']);
  });

  test.each(['cpu', 'memory'])('%s: the node is overfull, says so, and recovers as work leaves', async (resource) => {
    const world = worldForTest();
    const agent = await world.addNode({ [resource]: 1000 });
    await world.run(jobOf('big', { [resource]: 800 }));
    agent.fingerprint = { ...agent.fingerprint, reserved: { cpu: 0, memory: 0, disk: 0, [resource]: 500 } };
    await world.after(agent.sync());
    await world.run(jobOf('big', { [resource]: 800, ShutdownDelay: ns(SECOND) }));
    await world.run(jobOf('small'));
    expect(world.running('big')).toMatchObject([{ version: 1 }]);
    expect(await warningsOf(world, agent)).toEqual([
      expect.stringContaining(`of ${resource}, and only 500 are not reserved`),
    ]);
    expect(await world.reasons('small')).toEqual([expect.stringContaining('0 free, 400 short')]);
    await world.stop('big');
    expect(world.running('small')).toHaveLength(1);
  });
});

describe('a port passes from one allocation to the next only after the exit', () => {
  const web = (id = 'web', group = {}, job = {}) => jobOf(id, { ...staticPort(8080), ...group }, job);
  const handovers = {
    'stop, then run': async (world) => world.stop('web').then(() => world.run(web())),
    'purge, then run': async (world) => world.stop('web', { purge: true }).then(() => world.run(web())),
    'purge and run before any pass': async (world) =>
      stopJob(world, ref('web'), { purge: true }).then(() => world.run(web())),
    'an update': (world) => world.run(web('web', { image: 'two' })),
    'stopping the allocation': (world, old) => world.after(stopAllocation(world, ref('web'), old)),
    preemption: (world) => world.run(web('urgent', {}, { Type: 'system', Priority: 90 })),
    'a different job': async (world) => world.stop('web').then(() => world.run(web('other'))),
  };

  test.each(Object.keys(handovers))('%s', async (name) => {
    const world = worldForTest();
    const agent = await world.addNode();
    agent.slowToExit = true;
    await world.run(web());
    const [old] = ids(agent.running);
    await handovers[name](world, old);
    expect(ids(agent.running)).toEqual([old]);
    expect((await readClaims(world.platform, agent.id)).find((claim) => claim.desired === 'run').follows).toEqual([
      old,
    ]);

    await world.run(web('latecomer'));
    agent.exit();
    expect(agent.running).toHaveLength(1);
    await world.settle();
    expect(ids(agent.running)).not.toContain(old);
    expect(world.running('latecomer')).toEqual([]);
  });

  test('a full node is updated all at once, each allocation following its predecessor', async () => {
    const world = worldForTest();
    const agent = await world.addNode({ memory: 6000 });
    agent.slowToExit = true;
    await world.run(jobOf('web', { Count: 60, ...NO_ROLLOUT }));
    await world.run(jobOf('web', { Count: 60, image: 'two', ...NO_ROLLOUT }));
    expect(new Set(agent.running.map((each) => each.version))).toEqual(new Set([0]));
    agent.slowToExit = false;
    agent.exit();
    await world.settle();
    expect(agent.running.map((each) => each.version)).toEqual(Array(60).fill(1));
  });
});

describe('the blocked count', () => {
  async function counts(world) {
    const evaluations = await collect(listEvaluations(world.platform));
    return [
      (await collect(listBlocked(world.platform))).length,
      evaluations.filter((each) => each.status === 'blocked').length,
    ];
  }

  test.each([1, 4])('equals the blocked evaluations through toggles, stops and purges on %i nodes', async (nodes) => {
    const world = worldForTest();
    const agents = await world.addNodes(nodes);
    const daemon = (id) => jobOf(id, staticPort(9100), { Type: 'system' });
    await world.run(daemon('first'));
    await world.run(daemon('second'));
    for (let toggle = 0; toggle < 12; toggle++) {
      await world.after(setEligibility(world, agents[Math.floor(toggle / 2) % nodes].id, toggle % 2 === 1));
      expect(await counts(world)).toEqual([1, 1]);
    }
    await world.stop('first');
    expect([world.running('second').length, await counts(world)]).toEqual([nodes, [0, 0]]);
    await world.run(daemon('first'));
    expect(await counts(world)).toEqual([1, 1]);
    await world.stop('first', { purge: true });
    expect(await counts(world)).toEqual([0, 0]);
  });

  test("a system job's one record covers every node, and room on any of them wakes it", async () => {
    const world = worldForTest();
    const agents = await world.addNodes(3);
    for (const {
      fingerprint: { name },
    } of agents) {
      await world.run(jobOf(`on-${name}`, { ...staticPort(9100), ...constraint('${node.unique.name}', '=', name) }));
    }
    await world.run(jobOf('daemon', staticPort(9100), { Type: 'system' }));
    for (const [at, name] of ['n2', 'n0', 'n1'].entries()) {
      expect((await world.view('daemon')).failures).toMatchObject([{ count: 3 - at }]);
      await world.stop(`on-${name}`);
      expect(world.running('daemon')).toHaveLength(at + 1);
    }
  });
});

describe('a missed heartbeat', () => {
  async function pair(spares, Disconnect) {
    const world = worldForTest();
    await world.addNodes(2);
    await world.run(jobOf('web', { Count: 2, Disconnect, ...staticPort(8080), ...constraint('', 'distinct_hosts') }));
    await world.addNodes(spares);
    const [original] = world.running('web');
    return { world, original, agent: world.agentOf(original) };
  }
  const statusOf = async (world, { allocId }) =>
    clientStatus((await world.view('web')).allocations.find((each) => each.id === allocId));

  test('restarts nothing when there is nowhere else to go', async () => {
    const { world, original, agent } = await pair(0);
    await world.cutOff(agent);
    expect(await statusOf(world, original)).toBe('unknown');
    expect(await world.reasons('web')).toContain(`node ${agent.fingerprint.name} is down`);
    await world.reconnect(agent);
    expect([await statusOf(world, original), agent.starts, await world.reasons('web')]).toEqual(['running', 1, []]);
  });

  test("keeps the original when its replacement's node has just begun to drain", async () => {
    const { world, original, agent } = await pair(1);
    await world.cutOff(agent);
    const replacement = world.running('web').find((each) => each.previous === original.allocId);
    await drainNode(world, replacement.nodeId, { deadlineMs: 0 });
    await world.reconnect(agent);
    expect(ids(world.running('web'))).toContain(original.allocId);
    expect(agent.starts).toBe(1);
  });

  test.each([
    ['running', 0],
    ['failed', 1],
  ])(
    'an allocation that its node never saw, whose replacement is %s, starts there %i times',
    async (status, starts) => {
      const world = worldForTest();
      const away = await world.addNode();
      away.silent = true;
      await world.run(jobOf('j', { ReschedulePolicy: { Attempts: 0, Unlimited: false } }, { Type: 'batch' }));
      (await world.addNode()).onStart = () => ({ status });
      await world.cutOff(away);
      await world.reconnect(away);
      expect([away.starts, world.running('j').length]).toEqual([starts, 1]);
    },
  );

  test('keeps the original when its replacement has not started', async () => {
    const { world, original, agent } = await pair(1);
    world.agents[2].onStart = () => ({ status: 'pending' });
    await world.cutOff(agent);
    await world.reconnect(agent);
    expect(ids(world.running('web'))).toContain(original.allocId);
    expect(await world.live('web')).toHaveLength(2);
  });

  test.each([
    [undefined, false],
    [{ Reconcile: 'keep_replacement' }, false],
    [{ Reconcile: 'keep_original' }, true],
    [{ Reconcile: 'longest_running' }, true],
    [{ Reconcile: 'best_score' }, true],
  ])(
    'leaves exactly one copy where a replacement runs: with %j, the original survives: %s',
    async (policy, survives) => {
      const { world, original, agent } = await pair(1, policy && { LostAfter: ns(HOUR), ...policy });
      await world.cutOff(agent);
      expect(world.running('web')).toHaveLength(3);
      await world.reconnect(agent);
      expect(world.running('web').map((each) => each.index)).toEqual([0, 1]);
      expect(ids(world.running('web')).includes(original.allocId)).toBe(survives);
    },
  );

  test('replace = false leaves the place empty', async () => {
    const { world, original, agent } = await pair(1, { Replace: false, LostAfter: ns(MINUTE) });
    await world.cutOff(agent);
    await world.pass(2 * MINUTE);
    expect([await statusOf(world, original), world.agents[2].starts]).toEqual(['unknown', 0]);
  });

  test('lost_after gives the allocation up, and it is stopped when its node returns', async () => {
    const { world, original, agent } = await pair(0, { LostAfter: ns(MINUTE) });
    await world.cutOff(agent);
    await world.pass(MINUTE + SECOND);
    expect(await statusOf(world, original)).toBe('lost');
    await world.reconnect(agent);
    expect(ids(world.running('web'))).not.toContain(original.allocId);
    expect(world.running('web')).toHaveLength(2);
  });

  test('stop_on_client_after holds the replacement back until the original must have stopped', async () => {
    const { world, agent } = await pair(1, { StopOnClientAfter: ns(2 * MINUTE) });
    await world.cutOff(agent);
    await world.pass(MINUTE);
    expect(world.agents[2].starts).toBe(0);
    await world.pass(MINUTE + SECOND);
    expect(world.agents[2].starts).toBe(1);
  });

  test('an outage of ten minutes, of everything or of sync alone, restarts nothing', async () => {
    const { world } = await pair(1);
    const silence = (silent) => {
      for (const agent of world.agents) agent.silent = silent;
    };
    await world.pass(MINUTE);
    silence(true);
    await world.outage(10 * MINUTE);
    await world.pass(20 * SECOND);
    world.syncAnswers = false;
    await world.pass(10 * MINUTE);
    world.syncAnswers = true;
    await world.pass(20 * SECOND);
    silence(false);
    await world.pass(MINUTE);
    expect(world.agents.map((agent) => agent.starts)).toEqual([1, 1, 0]);
    for (const agent of world.agents) expect((await world.node(agent)).events).toHaveLength(1);
  });

  test('a fleet that falls silent is marked down a few nodes at a time', async () => {
    const world = worldForTest();
    const agents = await world.addNodes(25);
    await world.pass(MINUTE);
    for (const agent of agents) agent.silent = true;
    const down = async () =>
      (await Promise.all(agents.map((agent) => world.node(agent)))).filter((node) => node.status === 'down');
    const seen = [];
    for (let tick = 0; tick < 16; tick++)
      seen.push(
        await world
          .pass(10 * SECOND)
          .then(down)
          .then((nodes) => nodes.length),
      );
    expect([...new Set(seen)]).toEqual([0, 10, 20, 25]);
  });

  test.each(['a purge', 'a day down'])(
    '%s retires the node: its allocations are lost, and it is told so',
    async (cause) => {
      const { world, original, agent } = await pair(1);
      await world.cutOff(agent);
      if (cause === 'a purge') await world.after(retireNode(world, agent.id));
      else await world.outage(24 * HOUR);
      expect(await statusOf(world, original)).toBe('lost');
      expect([await readClaims(world.platform, agent.id), world.platform.doorbells.isInstalled(agent.id)]).toEqual([
        [],
        false,
      ]);
      await world.reconnect(agent);
      expect(agent.retired).toBe(true);
    },
  );
});
