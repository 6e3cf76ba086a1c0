import { describe, expect, onTestFinished, test } from 'vitest';
import { DYNAMIC_PORT, groupOf, jobOf, ns, SECOND, staticPort } from '../control/fixtures.ts';
import { Restorable } from './restorable.ts';

const QUICK = { Update: { MaxParallel: 2, HealthCheck: 'task_states', MinHealthyTime: ns(SECOND) } };
const web = (group = {}, job = {}) => jobOf('web', { ...QUICK, ...group }, job);
const idsOf = (processes) => processes.map(({ spec }) => spec.allocation.allocId).sort();

async function clusterOf(hosts, seed) {
  const cluster = new Restorable(seed);
  for (let at = 0; at < hosts; at++) await cluster.addHost();
  onTestFinished(() => expect(cluster.overbookings).toEqual([]));
  return cluster;
}

/** A cluster whose table has lost all that `later` did. */
async function restored({ hosts = 1, before = async () => {}, later }) {
  const cluster = await clusterOf(hosts);
  await before(cluster);
  const backup = cluster.backUp();
  await later(cluster);
  const running = cluster.processes();
  await cluster.restore(backup);
  await cluster.pass(30);
  return Object.assign(cluster, { running });
}

async function expectAdopted(cluster, jobId = 'web') {
  await cluster.pass(40);
  expect(cluster.processes()).toEqual(cluster.running);
  const allocations = await cluster.ok('GET', `/v1/job/${jobId}/allocations`);
  const running = allocations.filter(({ ClientStatus }) => ClientStatus === 'running');
  expect(running.map(({ ID }) => ID).sort()).toEqual(idsOf(cluster.processes(jobId)));
  expect((await cluster.ok('GET', `/drover/v1/job/${jobId}/why`)).Summary).toContain('is healthy');
  expect(await cluster.violations()).toEqual([]);
}

test('a version that was freed after the backup is adopted, and not stopped for its hold', async () => {
  const cluster = await restored({
    before: (cluster) => cluster.run(web({}, { Meta: { drover_after: 'db' } })),
    later: async (cluster) => {
      await cluster.run(jobOf('db', QUICK));
      await cluster.pass(30);
    },
  });
  await cluster.adopt('web');
  await cluster.pass(40);
  expect(cluster.processes('web')).toHaveLength(1);
  await cluster.adopt('db');
  await expectAdopted(cluster);
});

describe('a task that began after the backup', () => {
  const later = (cluster) =>
    cluster.run(
      web({ ...staticPort(80), memory: 600, Services: [{ Name: 'web', Provider: 'nomad', PortLabel: 'http' }] }),
    );

  test('is listed, fails the check, and keeps its room and its port', async () => {
    const cluster = await restored({ later });
    expect(await cluster.strays()).toMatchObject([{ JobID: 'web', NodeName: 'host0', Ports: [80], MemoryMB: 600 }]);
    expect(await cluster.violations()).toEqual([expect.stringContaining('drover operator strays list')]);
    await cluster.run(jobOf('port', staticPort(80)));
    await cluster.run(jobOf('large', { memory: 600 }));
    expect(cluster.processes()).toEqual(cluster.running);
    for (const jobId of ['port', 'large'])
      expect((await cluster.ok('GET', `/drover/v1/job/${jobId}/why`)).Summary).toContain('Strays hold room on 1 node');
  });

  test('is stopped by one order, and what waited for its room starts', async () => {
    const cluster = await restored({ later });
    await cluster.run(jobOf('port', staticPort(80)));
    await cluster.ok('PUT', '/drover/v1/strays/stop', { IDs: idsOf(cluster.running) });
    await cluster.pass(10);
    expect(cluster.processes().map(({ spec }) => spec.env.NOMAD_JOB_ID)).toEqual(['port']);
    expect(await cluster.ok('GET', '/drover/v1/audit?job=web')).toMatchObject([{ Action: 'stray.stop' }]);
    expect(await cluster.violations()).toEqual([]);
  });

  test('is adopted with its job, without a restart, and is in the catalogue again', async () => {
    const cluster = await restored({ later });
    expect((await cluster.plan('web')).Intakes).toMatchObject([{ Diff: { Type: 'Added' } }]);
    await cluster.adopt('web');
    await expectAdopted(cluster);
    expect(await cluster.ok('GET', '/v1/service/web')).toMatchObject([{ Port: 80 }]);
    expect(await cluster.ok('GET', '/v1/job/web/deployment')).toMatchObject({ Status: 'successful' });
    await later(cluster);
    expect(cluster.processes()).toEqual(cluster.running);
  });

  test("stays booked through its agent's restart", async () => {
    const cluster = await restored({ later });
    await cluster.run(jobOf('port', staticPort(80)));
    await cluster.hosts[0].killAgent();
    await cluster.hosts[0].startAgent();
    await cluster.pass(30);
    expect(await cluster.ok('GET', '/v1/job/port/allocations')).toEqual([]);
    expect(await cluster.strays()).toHaveLength(1);
  });

  test('gives its room back when it ends by itself', async () => {
    const cluster = await restored({ later: (each) => each.run(jobOf('report', {}, { Type: 'batch' })) });
    cluster.running[0].exit(0);
    await cluster.pass(5);
    expect(await cluster.violations()).toEqual([]);
  });

  test('is not run over by what is placed before its node has told of it', async () => {
    const cluster = await clusterOf(1);
    const backup = cluster.backUp();
    await later(cluster);
    await cluster.restore(backup);
    await cluster.run(jobOf('port', staticPort(80)));
    expect(await cluster.ok('GET', '/v1/job/port/allocations')).toMatchObject([
      { ClientStatus: 'lost', ClientDescription: expect.stringContaining('port 80') },
    ]);
  });

  test("holds its node's drain until the deadline, and is then stopped", async () => {
    const cluster = await restored({ later });
    const node = `/v1/node/${cluster.hosts[0].nodeId}`;
    await cluster.ok('PUT', `${node}/drain`, { DrainSpec: { Deadline: ns(60 * SECOND) } });
    await cluster.pass(30);
    expect((await cluster.ok('GET', `/drover${node}/why`)).Findings).toMatchObject([{ Kind: 'stray' }]);
    expect(cluster.processes()).toHaveLength(1);
    await cluster.pass(45);
    expect(cluster.processes()).toEqual([]);
    expect(await cluster.ok('GET', node)).toMatchObject({ Drain: false });
  });

  test('goes with its node, when that is purged', async () => {
    const cluster = await restored({ later });
    const { nodeId } = cluster.hosts[0];
    await cluster.ok('PUT', `/v1/node/${nodeId}/purge`);
    await cluster.pass(30);
    expect(cluster.processes()).toEqual([]);
    expect([...cluster.backUp().values()].filter((item) => item?.kind === 'stray')).toEqual([]);
  });
});

describe('adoption', () => {
  test('brings back a lost release, and stops the old one that was started in its place', async () => {
    const cluster = await restored({
      hosts: 3,
      before: (each) => each.run(web({ Count: 12, ...DYNAMIC_PORT })),
      later: (each) => each.run(web({ Count: 12, ...DYNAMIC_PORT, image: 'two' }), 60),
    });
    expect(cluster.processes().length).toBeGreaterThan(12);
    expect((await cluster.adopt('web')).Adopted).toHaveLength(12);
    await expectAdopted(cluster);
    expect(await cluster.ok('GET', '/v1/job/web/deployment')).toMatchObject({ JobVersion: 1, Status: 'successful' });
  });

  test('makes no version for a replacement of one that is stored', async () => {
    const cluster = await restored({
      before: (each) => each.run(web()),
      later: async (each) => {
        await each.ok('PUT', `/v1/allocation/${idsOf(each.processes())[0]}/stop`);
        await each.pass(20);
      },
    });
    expect((await cluster.adopt('web')).Intakes).toMatchObject([{ Version: 0 }]);
    await expectAdopted(cluster);
  });

  test('brings back a lost count, and leaves a group that has no stray as it is', async () => {
    const scaled = (Count) => web({}, { TaskGroups: [groupOf({ ...QUICK, Count }), groupOf({ ...QUICK, Name: 'h' })] });
    const cluster = await restored({ before: (each) => each.run(scaled(1)), later: (each) => each.run(scaled(3)) });
    await cluster.adopt('web');
    await expectAdopted(cluster);
    expect((await cluster.ok('GET', '/v1/job/web')).TaskGroups).toMatchObject([{ Count: 3 }, { Name: 'h' }]);
  });

  test('takes in a host that joined after the backup, with its system job', async () => {
    const cluster = await restored({
      before: (each) => each.run(web(staticPort(80), { Type: 'system' })),
      later: async (each) => {
        await each.addHost();
        await each.pass(20);
      },
    });
    await cluster.adopt('web');
    await expectAdopted(cluster);
    expect(cluster.processes()).toHaveLength(2);
  });

  test('refuses a canary, and a job whose namespace is lost', async () => {
    const canaried = (image) => web({ image, Update: { ...QUICK.Update, Canary: 1 } });
    const cluster = await restored({
      before: (each) => each.run(canaried('one')),
      later: async (each) => {
        await each.run(canaried('two'));
        await each.ok('PUT', '/v1/namespace/new', {});
        await each.run(jobOf('other', {}, { Namespace: 'new' }));
      },
    });
    const refusal = (Reason) => ({ Adopted: [], Refused: [{ Reason: expect.stringContaining(Reason) }] });
    expect(await cluster.adopt('web')).toMatchObject(refusal('canary'));
    expect(await cluster.adopt('other')).toMatchObject(refusal('namespace'));
  });

  test('submits only the job that its plan showed, and none for a node outside its pool', async () => {
    const cluster = await restored({ later: (each) => each.run(web()) });
    const { IDs, Digest } = await cluster.plan('web');
    const { record } = cluster.hosts[0].agent.find(IDs[0]);
    record.job = web({ image: 'other' });
    expect(await cluster.send('PUT', '/drover/v1/strays/adopt', { IDs, Digest })).toMatchObject({ status: 409 });
    record.job = web({}, { NodePool: 'payments' });
    expect((await cluster.adopt('web')).Refused).toMatchObject([{ Reason: expect.stringContaining('pool') }]);
  });
});

describe('under a quota', () => {
  const limit = (cluster, RegionLimit) =>
    cluster.ok('PUT', '/v1/quota', { Name: 'q', Limits: [{ Region: 'global', RegionLimit }] });
  const ledgerOf = (cluster) => [...cluster.backUp().values()].find((item) => item?.kind === 'quota-ledger');
  const limited = (RegionLimit, first?) => async (cluster) => {
    await limit(cluster, RegionLimit);
    await cluster.ok('PUT', '/v1/namespace', { Name: 'default', Quota: 'q' });
    await cluster.pass(5);
    if (first) await cluster.run(first);
  };

  test('adoption is refused whole while it would pass the limit, and then books with its own write', async () => {
    const later = (each) => each.run(web({ Count: 2, memory: 200 }));
    const cluster = await restored({ before: limited({ MemoryMB: 500 }), later });
    await cluster.run(jobOf('rival', { memory: 200 }));
    const Reason = 'it needs 400 MiB of memory, and quota "q" has 200 of 500 in use, so it is 100 short';
    expect(await cluster.adopt('web')).toMatchObject({ Adopted: [], Refused: [{ Reason }, { Reason }] });
    expect(await cluster.send('GET', '/v1/job/web')).toMatchObject({ status: 404 });
    await cluster.ok('DELETE', '/v1/job/rival');
    await cluster.pass(20);
    await cluster.ok('PUT', '/v1/operator/scheduler/configuration', { PauseEvalBroker: true });
    await cluster.adopt('web');
    expect(ledgerOf(cluster).memory).toBe(400);
    await cluster.ok('PUT', '/v1/operator/scheduler/configuration', { PauseEvalBroker: false });
    await expectAdopted(cluster);
    await cluster.ok('DELETE', '/v1/job/web');
    await cluster.pass(20);
    expect([ledgerOf(cluster).memory, await cluster.violations()]).toEqual([0, []]);
  });

  test('of two adoptions at once, only the one that fits is made', async () => {
    const later = async (each) => {
      for (const ID of ['a', 'b']) await each.run(jobOf(ID, { ...QUICK, memory: 300 }));
    };
    const cluster = await restored({ before: limited({ MemoryMB: 600 }), later });
    await limit(cluster, { MemoryMB: 500 });
    const plans = [await cluster.plan('a'), await cluster.plan('b')];
    const order = ({ IDs, Digest }) => cluster.cloud.request('PUT', '/drover/v1/strays/adopt', { IDs, Digest });
    await cluster.timeline.finish(Promise.all(plans.map(order)), 120_000);
    await cluster.pass(30);
    expect([ledgerOf(cluster).memory, (await cluster.strays()).length]).toEqual([300, 1]);
  });

  test('a stray that is stopped takes nothing off the quota', async () => {
    const before = limited({ MemoryMB: 500 }, jobOf('old', { memory: 100 }));
    const cluster = await restored({ before, later: (each) => each.run(web({ memory: 200 })) });
    await cluster.ok('PUT', '/drover/v1/strays/stop', { IDs: idsOf(cluster.processes('web')) });
    await cluster.pass(20);
    expect([ledgerOf(cluster).memory, await cluster.violations()]).toEqual([100, []]);
  });

  test('a lost release that does not fit beside the old one is adopted once the job is stopped', async () => {
    const before = limited({ MemoryMB: 500 }, web({ memory: 300 }));
    const cluster = await restored({ before, later: (each) => each.run(web({ memory: 300, image: 'two' })) });
    expect((await cluster.adopt('web')).Refused).toHaveLength(1);
    await cluster.ok('DELETE', '/v1/job/web');
    await cluster.pass(20);
    await cluster.adopt('web');
    await expectAdopted(cluster);
  });

  test("an adopted stray's memory_max is booked", async () => {
    const before = async (each) => {
      await each.ok('PUT', '/v1/operator/scheduler/configuration', { MemoryOversubscriptionEnabled: true });
      await limited({ MemoryMaxMB: 800 })(each);
    };
    const task = { Resources: { CPU: 100, MemoryMB: 100, MemoryMaxMB: 700 } };
    const cluster = await restored({ before, later: (each) => each.run(web({ task })) });
    await cluster.adopt('web');
    await expectAdopted(cluster);
    expect(ledgerOf(cluster)).toMatchObject({ memory: 100, memoryMax: 700 });
  });
});

describe('a restored table', () => {
  test('hears again what had been reported since the backup', async () => {
    const cluster = await clusterOf(1);
    await cluster.ok('PUT', '/v1/jobs', { Job: web() });
    await cluster.timeline.run(5000, () => [...cluster.backUp().values()].some((item) => item?.kind === 'claim'));
    const backup = cluster.backUp();
    await cluster.pass(30);
    const running = cluster.processes();
    await cluster.restore(backup);
    await cluster.pass(90);
    await expectAdopted(Object.assign(cluster, { running }));
  });

  test('replaces the work of a host that has gone since', async () => {
    const cluster = await restored({
      before: (each) => each.run(web()),
      later: async (each) => {
        const [gone] = each.hosts.splice(0, 1);
        await gone.killAgent();
        await each.ok('PUT', `/v1/node/${gone.nodeId}/purge`);
        await each.pass(10);
      },
    });
    await cluster.addHost();
    await cluster.pass(240);
    expect(cluster.processes('web')).toHaveLength(1);
  });

  test('has its own job run under a version number that was given out before', async () => {
    const task = (VERSION) => ({ task: { Env: { VERSION } } });
    const cluster = await restored({
      before: (each) => each.run(web(task('0'))),
      later: (each) => each.run(web(task('lost'))),
    });
    await cluster.ok('PUT', '/drover/v1/strays/stop', { IDs: idsOf(cluster.running) });
    await cluster.run(web(task('new')));
    expect(cluster.processes().map(({ spec }) => spec.env.VERSION)).toEqual(['new']);
  });
});

const FAULTS = [
  'conflict',
  'throttle',
  'lostReply',
  'lateWrite',
  'halfVisible',
  'shortPage',
  'duplicate',
  'reorder',
  'crash',
];
const SEEDS = Array.from({ length: Number(process.env.DROVER_TEST_RESTORES ?? 3) }, (_, seed) => seed);

test.each(SEEDS)(
  'seed %i: under faults, no room is booked twice, and no stray is stopped before its order',
  async (seed) => {
    const cluster = await clusterOf(2, seed);
    const { weather } = cluster;
    const changeJobs = async () => {
      for (const ID of ['a', 'b', 'c'].filter(() => weather.odds(0.8))) {
        const network = weather.pick([staticPort(80), DYNAMIC_PORT, {}]);
        const size = { Count: weather.pick([1, 2, 3]), memory: weather.pick([100, 300]) };
        await cluster.run(jobOf(ID, { ...QUICK, ...network, ...size, image: weather.pick(['one', 'two']) }), 15);
      }
    };
    await changeJobs();
    const backup = cluster.backUp();
    const known = new Set([...backup.values()].map((item) => item?.allocId));
    await changeJobs();
    const strays = cluster.processes().filter(({ spec }) => !known.has(spec.allocation.allocId));
    await cluster.restore(backup);
    weather.brew(FAULTS);
    await cluster.pass(90);
    expect(cluster.processes()).toEqual(expect.arrayContaining(strays));
    const ordersFor = async (jobId) => {
      const IDs = idsOf(strays.filter(({ spec }) => spec.env.NOMAD_JOB_ID === jobId));
      if (weather.odds(0.3)) return cluster.send('PUT', '/drover/v1/strays/stop', { IDs });
      const { Digest } = JSON.parse((await cluster.send('PUT', '/drover/v1/strays/plan', { IDs })).body);
      return cluster.send('PUT', '/drover/v1/strays/adopt', { IDs, Digest });
    };
    for (const jobId of ['a', 'b', 'c']) await ordersFor(jobId).catch(() => {});
    weather.clear();
    await cluster.pass(60);
    for (const jobId of new Set((await cluster.strays()).map(({ JobID }) => JobID))) await cluster.adopt(jobId);
    await cluster.pass(200);
    expect(await cluster.violations()).toEqual([]);
    const running = (await cluster.ok('GET', '/v1/allocations')).filter(
      ({ ClientStatus }) => ClientStatus === 'running',
    );
    expect(idsOf(cluster.processes())).toEqual(running.map(({ ID }) => ID).sort());
  },
);
