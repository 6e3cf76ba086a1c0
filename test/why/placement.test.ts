import { expect, test } from 'vitest';
import { evaluateJob, stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { setEligibility } from '../../src/control/nodes/nodes.ts';
import { constraint, DYNAMIC_PORT, groupOf, jobOf, NO_ROLLOUT, ns, SECOND, staticPort } from '../control/fixtures.ts';
import { ref, worldForTest } from '../control/world.ts';
import { get, short, toldTo, why } from './ask.ts';

test('a healthy job has no findings, and an unknown one is not found', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.run(jobOf('web', { Count: 2 }));
  expect(await why(world, 'web')).toMatchObject({
    JobID: 'web',
    Namespace: 'default',
    Healthy: true,
    Summary: 'Job "web" is healthy: 2 of 2 running.',
    Groups: [{ Name: 'g', Desired: 2, Running: 2, Findings: [] }],
  });
  expect((await get(world, '/drover/v1/job/nothing/why')).status).toBe(404);
});

test('a constraint is told with the values that nodes have', async () => {
  const world = worldForTest();
  await world.addNodes(2, (at) => ({ meta: at ? { disk: 'hdd' } : {} }));
  await world.run(jobOf('db', constraint('${meta.disk}', '=', 'ssd')));
  const { Summary, findings } = await why(world, 'db');
  expect(Summary).toBe(
    'Job "db" has 0 of 1 running. The constraint ${meta.disk} = ssd excludes 2 nodes, where ${meta.disk} is "hdd", not set.',
  );
  expect(findings[0].Fix).toBe(
    'Remove the constraint ${meta.disk} = ssd: a dry run shows that this would fit. Or add a node that meets the constraint.',
  );
});

test('a change that would only meet the next obstacle is not said to fit', async () => {
  const world = worldForTest();
  await world.addNode({ memory: 500 });
  await world.run(jobOf('db', { memory: 600, ...constraint('${meta.disk}', '=', 'ssd') }));
  expect((await why(world, 'db')).findings).toMatchObject([{ Fix: 'Add a node that meets the constraint.' }]);
});

test('a shortage names the shortfall, the nearest node and a size that then really fits', async () => {
  const world = worldForTest();
  const [, larger] = await world.addNodes(2, (at) => ({ memory: at ? 3000 : 1000 }));
  await world.run(jobOf('big', { memory: 4096, Count: 2 }));
  expect((await why(world, 'big')).findings).toMatchObject([
    {
      Kind: 'resource',
      Summary: 'It needs 4096 MiB of memory; the nearest, node n1, has 3000 free, 1096 short.',
      Fix: expect.stringMatching(/^Lower the memory of task "t" from 4096 to 1500 MiB: a dry run shows that this/),
      NodeID: larger.id,
    },
  ]);
  await world.run(jobOf('big', { memory: 1500, Count: 2 }));
  expect((await why(world, 'big')).Healthy).toBe(true);
});

test.each([
  ['cpu', { cpu: 1000 }, { cpu: 400, Count: 3 }, /, or lower the count of group "g" to 2: a dry run shows that either/],
  ['disk', { disk: 500 }, { EphemeralDisk: { SizeMB: 800 } }, /^Lower the ephemeral disk of group "g" from 800 to 500/],
  ['a hopeless size', { memory: 100 }, { memory: 9000 }, /^Add a node with enough memory, or stop other work\.$/],
  [
    'distinct hosts',
    {},
    { Count: 2, ...constraint('', 'distinct_hosts') },
    /^Remove the constraint distinct_hosts, or lower/,
  ],
  ['a driver', { drivers: [] }, {}, /^Provide what is missing/],
  ['a reserved port', { ports: { reserved: [[80, 80]] } }, staticPort(80), /reserved_ports/],
  [
    'dynamic ports',
    { ports: { dynamic: [20000, 20000] } },
    { Count: 2, ...DYNAMIC_PORT },
    /to 1: a dry run.*min_dynamic_port/,
  ],
  ['a pool', { pool: 'gpu' }, {}, /^Set `node_pool = "gpu"`: a dry run shows/],
])('the fix for %s', async (_, node, group, fix) => {
  const world = worldForTest();
  await world.addNode(node);
  await world.run(jobOf('web', group));
  expect((await why(world, 'web')).findings[0].Fix).toMatch(fix);
});

test('with no node to try, it says where the nodes are', async () => {
  const world = worldForTest();
  await world.run(jobOf('web', {}, { Datacenters: ['eu'] }));
  expect((await why(world, 'web')).Summary).toBe('Job "web" has 0 of 1 running. No node has joined the cluster.');
  await world.addNode();
  expect((await why(world, 'web')).findings).toMatchObject([
    {
      Summary: 'No node is in the datacenters eu; there are nodes in dc1.',
      Fix: expect.stringContaining('["*"]`: a dry'),
    },
  ]);
  await world.after(setEligibility(world, world.agents[0].id, false));
  await world.run(jobOf('web'));
  expect((await why(world, 'web')).findings[0]).toMatchObject({
    Summary: 'No node takes new work: node n0 is ineligible.',
    Fix: expect.stringContaining(`\`drover node eligibility --enable ${world.agents[0].id}\``),
  });
});

test('a port is told with the job that holds it', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.run(jobOf('proxy', staticPort(443)));
  await world.run(jobOf('web', staticPort(443)));
  const [holder] = await world.live('proxy');
  expect((await why(world, 'web')).findings).toMatchObject([
    {
      Kind: 'port',
      Summary: `Port 443 on node n0 is held by allocation ${short(holder)} of job "proxy".`,
      Fix: expect.stringMatching(/^Remove `static = 443`, so that the port is a dynamic one: a dry run shows/),
    },
  ]);
});

test('a holder in another namespace is named only to a token that may read it, also while it exits', async () => {
  const world = worldForTest();
  (await world.addNode()).slowToExit = true;
  const secret = { namespace: 'payroll', jobId: 'ledger' };
  await world.run(jobOf('ledger', staticPort(443), { Namespace: 'payroll' }));
  await world.run(jobOf('web', staticPort(443)));
  const [{ allocId }] = world.running('ledger');
  const expectDiscretion = async () => {
    const narrow = await toldTo(world, { default: ['read-job'] }, ref('web'));
    expect(narrow).toContain('a job in another namespace');
    expect(narrow).not.toMatch(new RegExp(`payroll|ledger|${allocId.slice(0, 8)}`));
    expect(await toldTo(world, { '*': ['read-job'] }, ref('web'))).toMatch(/ledger.*in namespace.*payroll/);
  };
  await expectDiscretion();
  await world.after(stopJob(world, secret));
  await world.after(evaluateJob(world, ref('web')));
  expect((await why(world, 'web')).kinds).toEqual(['predecessor']);
  await expectDiscretion();
});

test('a predecessor is told with the time that it has left', async () => {
  const world = worldForTest();
  const agent = await world.addNode();
  agent.slowToExit = true;
  const group = {
    ...staticPort(80),
    ...NO_ROLLOUT,
    ShutdownDelay: ns(10 * SECOND),
    task: { KillTimeout: ns(20 * SECOND) },
  };
  await world.run(jobOf('web', group));
  const [old] = await world.live('web');
  await world.run(jobOf('web', { ...group, image: 'two' }));
  const [next] = await world.live('web');
  await world.pass(12.5 * SECOND);
  const waits = `Allocation ${short(next)} on node n0 waits for allocation ${short(old)} of this job to exit and free port 80`;
  expect((await why(world, 'web')).findings).toMatchObject([
    { Summary: `${waits}, which takes at most 18s more.`, AllocID: next.id },
  ]);
  await world.pass(20 * SECOND);
  expect((await why(world, 'web')).findings[0].Summary).toBe(`${waits}, which is overdue.`);
  agent.exit();
  await world.settle();
  expect((await why(world, 'web')).Healthy).toBe(true);
});

test('the first line is about the group in trouble', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.run(jobOf('shop', {}, { TaskGroups: [groupOf({ Name: 'web' }), groupOf({ Name: 'db', cpu: 20_000 })] }));
  expect((await why(world, 'shop')).Summary).toMatch(
    /^Group "db" of job "shop" has 0 of 1 running\. It needs 20000 MHz/,
  );
});

test('a system job counts the nodes that it should run on', async () => {
  const world = worldForTest();
  await world.addNodes(3, (at) => ({ memory: at ? 1000 : 50 }));
  await world.run(jobOf('logs', {}, { Type: 'system' }));
  expect((await why(world, 'logs')).Summary).toMatch(/^Job "logs" has 2 of 3 running\. It needs 100 MiB.*node n0/);
});

test.each(['service', 'batch', 'system'])('a %s job that no pass has seen is not called healthy', async (Type) => {
  const world = worldForTest();
  await world.addNode();
  await submitJob(world, jobOf('web', {}, { Type }));
  expect(await why(world, 'web')).toMatchObject({ Healthy: false, kinds: ['scheduling'] });
});

test('the size offered for a blocked update fits the whole rollout, and not only its first step', async () => {
  const world = worldForTest();
  await world.addNode({ memory: 3000 });
  await world.run(jobOf('web', { Count: 3, memory: 500 }));
  await world.run(jobOf('web', { Count: 3, memory: 2500 }));
  expect((await why(world, 'web')).findings[0].Fix).toMatch(
    /^Lower the memory of task "t" from 2500 to 1000 MiB: a dry run/,
  );
  await world.run(jobOf('web', { Count: 3, memory: 1000 }));
  expect((await why(world, 'web')).Healthy).toBe(true);
});

test('a change whose rollout would stick after its first step is not said to fit', async () => {
  const world = worldForTest();
  await world.addNode({ memory: 2000 });
  await world.run(jobOf('web', { Count: 3, memory: 500 }));
  await world.run(jobOf('web', { Count: 3, memory: 1000, ...constraint('${meta.disk}', '=', 'ssd') }));
  expect((await why(world, 'web')).findings).toMatchObject([{ Fix: 'Add a node that meets the constraint.' }]);
});

test('a system job that failed on a node that no longer takes it is healthy again', async () => {
  const world = worldForTest();
  await world.addNodes(2);
  await world.run(jobOf('logs', {}, { Type: 'system' }));
  const [failed] = await world.live('logs');
  await world.end(failed, 'failed');
  expect((await why(world, 'logs')).Summary).toMatch(/has 1 of 2 running\. .* will be replaced in 30s/);
  await world.after(setEligibility(world, failed.nodeId, false));
  await world.pass(40 * SECOND);
  expect((await why(world, 'logs')).Summary).toBe('Job "logs" is healthy: 1 of 1 running.');
});
