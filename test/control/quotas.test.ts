import { describe, expect, test } from 'vitest';
import { submitJob } from '../../src/control/jobs/jobs.ts';
import { drainNode, retireNode } from '../../src/control/nodes/nodes.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { getQuotaLedger } from '../../src/store/quotas.ts';
import { apiForTest, refused, submission } from '../api/api.ts';
import { why } from '../why/ask.ts';
import { constraint, HOUR, jobOf, NO_ROLLOUT } from './fixtures.ts';
import { ref } from './world.ts';

const specOf = (RegionLimit, Name = 'q') => ({ Name, Limits: [{ Region: 'global', RegionLimit }] });
const ONE_BY_ONE = { Update: { MaxParallel: 1 } };

async function cluster(limits?, nodes = 2) {
  const api = await apiForTest();
  const agents = await api.world.addNodes(nodes);
  const limit = (...spec: Parameters<typeof specOf>) => api.ok('PUT /v1/quota', specOf(...spec));
  const attach = (Quota, Name = 'default') => api.ok('PUT /v1/namespace', { Name, Quota });
  const used = async (name = 'q') => (await getQuotaLedger(api.platform, name)).usage.memory ?? 0;
  const count = (jobId) => api.world.running(jobId).length;
  if (limits) await limit(limits).then(() => attach('q'));
  return { ...api, agents, limit, attach, used, count };
}

/** Runs `action` just before the next commit that places, which is when that commit's view is at its oldest. */
function beforePlacing({ table }, action) {
  const write = table.write.bind(table);
  table.write = async (operations) => {
    if (operations.some(({ item }) => item?.kind === 'claim')) {
      table.write = write;
      await action();
    }
    return write(operations);
  };
}

describe('work over a quota', () => {
  test('waits, says why as Nomad does, and starts when there is room', async () => {
    const { world, run, get, ok, count, used } = await cluster({ MemoryMB: 500 });
    await run('first', { memory: 200, ...NO_ROLLOUT });
    const job = { Count: 3, memory: 150, ...NO_ROLLOUT };
    const exhausted = { g: { QuotaExhausted: ['memory exhausted (650 needed > 500 limit)'], NodesEvaluated: 2 } };
    expect((await ok('PUT /v1/job/web/plan', submission('web', job))).FailedTGAllocs).toMatchObject(exhausted);
    const { EvalID } = await run('web', job);
    const { FailedTGAllocs, BlockedEval } = await get(`/v1/evaluation/${EvalID}`);
    expect(FailedTGAllocs).toMatchObject(exhausted);
    expect(await get(`/v1/evaluation/${BlockedEval}`)).toMatchObject({ Status: 'blocked', QuotaLimitReached: 'q' });
    expect((await why(world, 'web')).findings).toMatchObject([
      {
        Kind: 'quota',
        Summary: 'It needs 150 MiB of memory, and quota "q" has 500 of 500 in use, so it is 150 short.',
        Fix: expect.stringMatching(/^Lower the count of group "g" to 2.*raise memory in quota "q" to 650/),
      },
    ]);
    await world.stop('first');
    expect([count('web'), await used()]).toEqual([3, 450]);
  });

  test('takes turns by priority, and is not woken by room on nodes or by too little', async () => {
    const { world, run, ok, count, limit, logged } = await cluster({ MemoryMB: 300 });
    await ok('PUT /v1/namespace/free', {});
    await run('holder', { memory: 300, ...NO_ROLLOUT });
    for (const [id, Priority] of Object.entries({ low: 40, high: 60, later: 60 }))
      await world.pass(1).then(() => run(id, { memory: 200, ...NO_ROLLOUT }, { Priority }));
    logged.length = 0;
    await run('stranger', NO_ROLLOUT, { Namespace: 'free' });
    await ok('DELETE /v1/job/stranger?namespace=free');
    await world.addNode();
    await limit({ MemoryMB: 499 });
    expect(logged.filter((line) => /^\["pass".*"(low|high|later)"/.test(line))).toEqual([]);
    await world.stop('holder');
    expect(['low', 'high', 'later'].map(count)).toEqual([0, 1, 1]);
  });

  test.each([
    ['0 is no limit', { CPU: 0, MemoryMB: 0 }, {}, 3],
    ['-1 allows none', { CPU: -1 }, {}, 0],
    ['cpu', { CPU: 250 }, {}, 2],
    ['no cores, for a job that has none', { Cores: -1 }, {}, 3],
    ['cores', { Cores: 2 }, { CPU: 0, Cores: 1 }, 2],
    ['cpu, of which a core is 2,500 MHz here', { CPU: 2600 }, { CPU: 0, Cores: 1 }, 1],
    ['memory_max', { MemoryMaxMB: 900 }, { MemoryMaxMB: 400 }, 2],
    ['memory_max, for a task that has none', { MemoryMaxMB: 100 }, {}, 1],
    ["memory_max, for a task that may take its node's", { MemoryMaxMB: 15_000 }, { MemoryMaxMB: -1 }, 1],
  ])('is judged by its limit: %s', async (_, limits, asked, placed) => {
    const { world, run, count } = await cluster(limits);
    await world.configure({ memoryOversubscription: true });
    await run('web', { Count: 3, task: { Resources: { CPU: 100, MemoryMB: 100, ...asked } }, ...NO_ROLLOUT });
    expect(count('web')).toBe(placed);
  });

  test('of a system job runs on as many nodes as it may, and preempts nothing for the rest', async () => {
    const { run, count, limit } = await cluster({ MemoryMB: 12_000 }, 3);
    await run('lowly', { memory: 9000, ...NO_ROLLOUT }, { Priority: 10 });
    await run('agent', { memory: 1500, ...NO_ROLLOUT }, { Type: 'system' });
    expect(count('agent') + count('lowly')).toBe(3);
    await limit({ MemoryMB: 0 });
    expect(count('agent')).toBe(3);
  });

  test('of high priority does not preempt its way in', async () => {
    const { world, run, count } = await cluster({ MemoryMB: 9000 }, 1);
    await world.configure({ preemption: { service: true } });
    await run('lowly', { memory: 9000, ...NO_ROLLOUT }, { Priority: 10 });
    await run('urgent', { memory: 2000, ...NO_ROLLOUT }, { Priority: 90 });
    expect([count('lowly'), count('urgent')]).toEqual([1, 0]);
  });

  test('is held back when a rival books between its plan and its commit', async () => {
    const { world, platform, count, used } = await cluster({ MemoryMB: 300 });
    for (const id of ['a', 'b']) await submitJob(world, jobOf(id, { memory: 200, ...NO_ROLLOUT }));
    beforePlacing(platform, () => runPass({ ...platform }, ref('b')));
    await world.after(runPass(platform, ref('a')));
    expect([count('a'), count('b'), await used()]).toEqual([0, 1, 200]);
  });
});

describe('at a full quota', () => {
  async function full(group = ONE_BY_ONE) {
    const made = await cluster({ MemoryMB: 300 });
    await made.run('web', { Count: 3, ...group });
    await made.run('queued', NO_ROLLOUT, { Priority: 90 });
    const seen = new Set();
    for (const agent of made.agents) {
      const { onStart } = agent;
      agent.onStart = (assignment) => seen.add(made.count('web') + 1) && onStart(assignment);
    }
    return { ...made, atStarts: seen };
  }
  const versions = ({ world }) => world.running('web').map(({ version }) => version);

  test.each([
    ['in place', { ...ONE_BY_ONE, task: { KillTimeout: 9e9 } }],
    ['one by one', { ...ONE_BY_ONE, image: 'two' }],
    ['all at once', { ...NO_ROLLOUT, image: 'two' }],
  ])('an update goes through %s, and no other job takes its room', async (_, group) => {
    const api = await full();
    const { EvalID } = await api.run('web', { Count: 3, ...group });
    expect((await api.get(`/v1/evaluation/${EvalID}`)).FailedTGAllocs).toBeNull();
    expect([versions(api), api.count('queued'), await api.used()]).toEqual([[1, 1, 1], 0, 300]);
    expect([...api.atStarts].filter((running) => running > 3)).toEqual([]);
  });

  test('an update to other nodes stops one allocation at a time, and takes over its room', async () => {
    const on = (name) => ({ ...ONE_BY_ONE, ...constraint('${node.unique.name}', '=', name) });
    const api = await full(on('n0'));
    api.agents[0].slowToExit = true;
    await api.run('web', { Count: 3, ...on('n1') });
    expect((await why(api.world, 'web')).findings[0].Fix).toBe('Wait: it starts when those tasks have stopped.');
    for (let moved = 1; moved <= 3; moved++) {
      expect(api.agents[0].running.filter(({ desired }) => desired === 'stop')).toHaveLength(1);
      await api.world.after(api.agents[0].exit());
      expect(api.agents[1].running).toHaveLength(moved);
    }
    expect([versions(api), api.count('queued'), [...api.atStarts]]).toEqual([[1, 1, 1], 0, [3]]);
  });

  test('an update that grows, or a canary, waits and stops nothing', async () => {
    const api = await full();
    await api.run('web', { Count: 3, memory: 110, ...ONE_BY_ONE });
    expect(await api.world.reasons('web')).toEqual([expect.stringMatching(/^it needs 10 MiB .* 10 short$/)]);
    await api.run('web', { Count: 3, image: 'two', Update: { MaxParallel: 1, Canary: 1 } });
    expect((await why(api.world, 'web')).findings[0].Details.join()).toContain('A canary runs beside');
    expect(versions(api)).toEqual([0, 0, 0]);
  });

  test('a drain ends, and the job keeps its room', async () => {
    const api = await full();
    const from = api.world.agentOf(api.world.running('web')[0]);
    const { Summary } = await api.get(`/drover/v1/node/${from.id}/forecast`);
    expect(Summary).toContain('Stopped before a replacement is healthy');
    await api.world.after(drainNode(api.world, from.id, { deadlineMs: HOUR }));
    expect([from.running, api.count('web'), api.count('queued'), [...api.atStarts]]).toEqual([[], 3, 0, [3]]);
  });

  test('what may still run on a down node counts until the node is gone', async () => {
    const { world, run, used } = await cluster({ MemoryMB: 100 });
    await run('web', NO_ROLLOUT);
    const lost = world.agentOf(world.running('web')[0]);
    await world.cutOff(lost);
    await world.pass(60_000);
    const finding = (await why(world, 'web')).findings.find(({ Kind }) => Kind === 'quota');
    expect(finding.Fix).toContain(`purge node ${lost.fingerprint.name}`);
    await world.after(retireNode(world, lost.id));
    expect([(await world.live('web')).map(({ nodeId }) => nodeId === lost.id), await used()]).toEqual([[false], 100]);
  });
});

describe('changing quotas', () => {
  test('one that is given to running work counts it, stops nothing, and lets it be updated but not grow', async () => {
    const { world, run, limit, attach, used, count } = await cluster();
    await run('web', { Count: 4, ...ONE_BY_ONE });
    await limit({ MemoryMB: 200 });
    await attach('q');
    await run('web', { Count: 5, image: 'two', ...ONE_BY_ONE });
    await world.pass(5000);
    expect([world.running('web').map(({ version }) => version), await used()]).toEqual([[1, 1, 1, 1], 400]);
    await attach('');
    expect([count('web'), await used()]).toEqual([5, 0]);
  });

  test('a pass that began before the quota was given commits nothing past it', async () => {
    const { world, platform, send, limit, used, count } = await cluster();
    await limit({ MemoryMB: 200 });
    await submitJob(world, jobOf('web', { Count: 5, ...NO_ROLLOUT }));
    beforePlacing(platform, () => send('PUT /v1/namespace', { Name: 'default', Quota: 'q' }));
    await world.settle();
    expect([count('web'), await used()]).toEqual([2, 200]);
  });

  test('a count that its request could not finish holds new work back until a worker has', async () => {
    const { world, platform, run, send, limit, count, used } = await cluster();
    await run('old', { memory: 150, ...NO_ROLLOUT });
    await limit({ MemoryMB: 200 });
    const { query } = platform.table;
    platform.table.query = () => Promise.reject(new Error('the table is away'));
    expect((await send('PUT /v1/namespace', { Name: 'default', Quota: 'q' })).status).toBe(200);
    platform.table.query = query;
    await submitJob(world, jobOf('new', { Count: 4, memory: 50, ...NO_ROLLOUT }));
    await runPass(platform, ref('new'));
    expect(await world.reasons('new')).toEqual([expect.stringContaining('has been counted')]);
    await world.settle();
    expect([count('new'), await used()]).toEqual([1, 200]);
  });

  test('namespaces share one, and a swap moves what runs and wakes what waits on both sides', async () => {
    const { run, get, send, limit, attach, used, count } = await cluster({ MemoryMB: 300 });
    await attach('q', 'other');
    await run('ours', { Count: 4, ...NO_ROLLOUT });
    await run('theirs', { Count: 2, ...NO_ROLLOUT }, { Namespace: 'other' });
    expect([count('ours'), count('theirs')]).toEqual([3, 0]);
    await limit({ MemoryMB: 1000 }, 'r');
    await attach('r');
    expect([count('ours'), count('theirs'), await used('q'), await used('r')]).toEqual([4, 2, 200, 400]);
    expect(await send('DELETE /v1/quota/q')).toEqual(refused(400, /in use by namespace "other"/));
    await attach('', 'other');
    expect((await send('DELETE /v1/quota/q')).status).toBe(200);
    expect(await get('/drover/v1/namespaces/usage?namespace=*')).toMatchObject([
      { Namespace: 'default', Allocations: 4, Quota: { Name: 'r', Limit: { MemoryMB: 1000 }, Used: { CPU: 400 } } },
      { Namespace: 'other', Allocations: 2, Used: { CPU: 200, MemoryMB: 200 }, Quota: null },
    ]);
  });

  test.each([
    [specOf({ Devices: [{ Name: 'gpu', Count: 1 }] }), /RegionLimit.Devices: .*device block/],
    [specOf({ Storage: { VariablesMB: 5, HostVolumesMB: 0 } }), /RegionLimit.Storage: .*storage block/],
    [specOf({ NodePools: [{ NodePool: 'a', CPU: 5 }] }), /RegionLimit.NodePools: .*node_pool block/],
    [specOf({ DiskMB: 5 }), /RegionLimit.DiskMB: Drover enforces only/],
    [specOf({ CPU: 1.5 }), /RegionLimit.CPU: expected a whole number/],
    [{ Name: 'q', Limits: [{ Region: 'europe' }] }, /Region: .*must be "global"/],
    [{ Name: 'q', Limits: [{ Region: 'global', VariablesLimit: -1 }] }, /variables_limit/],
    [{ Name: 'a/b' }, /^Name: /],
  ])('%j is refused by name', async (body, cause) => {
    const { send, get } = await apiForTest();
    expect(await send('PUT /v1/quota', body)).toEqual(refused(400, cause));
    expect(await send('PUT /v1/namespace/a', { Quota: 'q' })).toEqual(refused(400, /quota "q" does not exist/));
    expect(await get('/v1/quotas')).toEqual([]);
  });

  test('takes quota:write, and a team reads its own', async () => {
    const { ok, get, send, tokenWith } = await apiForTest({ acl: true });
    const keeper = { token: await tokenWith('quota { policy = "write" }') };
    const team = { token: await tokenWith('namespace "a" { policy = "write" }') };
    for (const name of ['q', 'r']) await ok('PUT /v1/quota', specOf({ CPU: 5 }, name), keeper);
    await ok('PUT /v1/namespace/a', { Quota: 'q' });
    expect(await get('/v1/quotas', team)).toMatchObject([{ Name: 'q' }]);
    expect(await send('PUT /v1/quota', specOf({}), team)).toEqual(refused(403, /quota:write/));
    expect(await send('PUT /v1/namespace/a', {}, team)).toEqual(refused(403, /management/));
  });

  test('operator check notices a ledger that the claims do not add up to', async () => {
    const { world, platform, run } = await cluster({ MemoryMB: 500 });
    await run('web', NO_ROLLOUT);
    const skew = (memory) =>
      platform.table.write([{ kind: 'update', key: { pk: 'quota-ledger#q', sk: 'q' }, add: { memory } }]);
    await skew(7);
    expect(await world.violations()).toMatchObject([{ detail: expect.stringMatching(/quota q has a ledger of 107/) }]);
    await skew(-7);
  });
});

describe('the meter', () => {
  /** What a job's whole life costs, and how many of its writes go to a quota's ledger. */
  async function costOf(prepare, Count = 3) {
    const api = await cluster();
    await prepare(api);
    const { table } = api.platform;
    const [before, write] = [{ ...table.usage }, table.write.bind(table)];
    let bookings = 0;
    table.write = (operations) => {
      bookings += operations.filter(({ key }) => key?.pk.startsWith('quota-ledger')).length;
      return write(operations);
    };
    await api.run('web', { Count, cpu: 20, memory: 20, ...NO_ROLLOUT });
    await api.run('web', { Count, cpu: 20, memory: 20, image: 'two', ...NO_ROLLOUT });
    const whileRunning = bookings;
    await api.world.stop('web');
    const { readUnits, writeUnits } = table.usage;
    return { read: readUnits - before.readUnits, written: writeUnits - before.writeUnits, whileRunning, bookings };
  }

  test('a namespace without a quota pays nothing, whatever quotas the others have', async () => {
    const others =
      (Quota) =>
      async ({ limit, attach }) => {
        await limit({ MemoryMB: 100 });
        for (let at = 0; at < 10; at++) await attach(Quota, `team-${at}`);
      };
    expect(await costOf(others('q'))).toEqual({ ...(await costOf(others(''))), bookings: 0 });
  });

  test('a job of many pieces books once, and its update not at all', async () => {
    const limited = ({ limit, attach }) => limit({ MemoryMB: 100_000 }).then(() => attach('q'));
    expect((await costOf(limited, 120)).whileRunning).toBe(1);
  });
});
