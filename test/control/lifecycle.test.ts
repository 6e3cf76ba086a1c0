import { describe, expect, test } from 'vitest';
import { collectGarbage } from '../../src/control/jobs/garbage.ts';
import { evaluateJob, stopAllocation, stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { dispatchJob, forceLaunch } from '../../src/control/jobs/launch.ts';
import { applyMeta, cancelDrain, drainNode, setEligibility } from '../../src/control/nodes/nodes.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { alarm } from '../../src/control/triggers/timers.ts';
import { RUN_RETENTION_MS } from '../../src/model/run.ts';
import { seeded } from '../../src/scheduler/seeded.ts';
import { readChildren } from '../../src/store/children.ts';
import { collect } from '../../src/store/core/listing.ts';
import { listEvaluations } from '../../src/store/evaluations.ts';
import { getHead } from '../../src/store/heads.ts';
import { readPrompts } from '../../src/store/prompts.ts';
import { constraint, groupOf, HOUR, jobOf, MINUTE, NO_ROLLOUT, ns, SECOND } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const BATCH = { Type: 'batch' };
const crash = () => ({ status: 'failed' });

describe('rescheduling', () => {
  test.each([
    ['constant', [5, 5, 5, 5, 5]],
    ['exponential', [5, 10, 20, 30, 30]],
    ['fibonacci', [5, 5, 10, 15, 25]],
  ])('waits by the %s function: %j seconds', async (DelayFunction, expected) => {
    const world = worldForTest();
    const agent = await world.addNode();
    const starts = [];
    agent.onStart = () => starts.push(world.now) && crash();
    await world.run(
      jobOf('web', {
        ...NO_ROLLOUT,
        ReschedulePolicy: { Delay: ns(5 * SECOND), MaxDelay: ns(30 * SECOND), DelayFunction },
      }),
    );
    await world.pass(100 * SECOND);
    expect(starts.slice(1, 6).map((at, before) => Math.round((at - starts[before]) / SECOND))).toEqual(expected);
  });

  test('tries another node, stops when its attempts are spent, and goes again when forced', async () => {
    const world = worldForTest();
    const agents = await world.addNodes(2);
    for (const agent of agents) agent.onStart = crash;
    await world.run(jobOf('once', {}, BATCH));
    await world.pass(MINUTE);
    expect([agents.map((agent) => agent.starts), (await world.view('once')).status]).toEqual([[1, 1], 'dead']);
    await world.after(evaluateJob(world, ref('once'), { forceReschedule: true }));
    expect((await world.view('once')).allocations).toHaveLength(3);
  });

  test('distinct_property holds through any mix of failures, silences and returns', async () => {
    const world = worldForTest();
    const agents = await world.addNodes(8, (at) => ({ meta: { rack: `r${at % 4}` } }));
    const ReschedulePolicy = { Delay: ns(5 * SECOND), DelayFunction: 'constant' };
    const Disconnect = { LostAfter: ns(HOUR), Reconcile: 'keep_original' };
    await world.run(
      jobOf('db', { Count: 3, ReschedulePolicy, Disconnect, ...constraint('${meta.rack}', 'distinct_property') }),
    );
    const chance = seeded('racks');
    const any = (all) => all[Math.floor(chance() * all.length)];
    for (let turn = 0; turn < 80; turn++) {
      const [victim, agent] = [any(world.running('db')), any(agents)];
      if (victim && chance() < 0.5) await world.end(victim, 'failed');
      else agent.silent = !agent.silent;
      await world.pass(chance() * 30 * SECOND);
      const racks = (await world.live('db')).map((each) => world.agentOf(each).fingerprint.meta.rack);
      expect(racks).toEqual([...new Set(racks)]);
    }
    for (const agent of agents) agent.silent = false;
    await world.pass(MINUTE);
    expect(world.running('db').map((each) => each.index)).toEqual([0, 1, 2]);
  });

  test('800 groups that crash in a loop queue little, starve no other job, and leave no backlog', async () => {
    const world = worldForTest();
    const agents = await world.addNodes(4, () => ({ cpu: 100_000, memory: 100_000 }));
    for (const agent of agents) agent.onStart = ({ jobId }) => (jobId === 'crashing' ? crash() : { status: 'running' });
    const ReschedulePolicy = { Delay: ns(5 * SECOND), DelayFunction: 'constant' };
    const TaskGroups = Array.from({ length: 800 }, (_, at) =>
      groupOf({ Name: `g${at}`, ReschedulePolicy, ...NO_ROLLOUT }),
    );
    await submitJob(world, jobOf('crashing', {}, { TaskGroups }));
    // One message is handled for each round of syncs, so the worker is slower than the failures.
    for (let turn = 0; turn < 40; turn++) {
      if (turn === 20) await submitJob(world, jobOf('bystander', NO_ROLLOUT));
      await world.platform.clock.sleep(SECOND / 2);
      while (await world.pumpStream());
      await world.pumpQueue('alarms');
      await world.pumpQueue('work', 10);
      await world.pumpAgents();
      expect((await readPrompts(world.platform, ref('crashing'))).length).toBeLessThanOrEqual(agents.length + 2);
      expect(world.platform.work.size).toBeLessThan(20);
    }
    expect(agents.reduce((sum, agent) => sum + agent.starts, 0)).toBeGreaterThan(1600);
    expect(world.running('bystander')).toHaveLength(1);
    await world.stop('crashing');
    expect([world.platform.work.size, await readPrompts(world.platform, ref('crashing'))]).toEqual([0, []]);
    expect((await world.view('crashing')).status).toBe('dead');
  });
});

describe('system and sysbatch jobs', () => {
  test('follow the nodes as they join and change', async () => {
    const world = worldForTest();
    const [first] = await world.addNodes(1, () => ({ meta: { logs: 'yes' } }));
    await world.run(jobOf('daemon', constraint('${meta.logs}', '=', 'yes'), { Type: 'system' }));
    const [second, third] = await world.addNodes(2, (at) => ({ meta: { logs: at ? 'no' : 'yes' } }));
    await world.after(applyMeta(world, first.id, [['logs', null]]));
    expect([first, second, third].map((agent) => agent.running.length)).toEqual([0, 1, 0]);
    expect(await world.reasons('daemon')).toEqual([]);
  });

  test('a failed daemon is placed again after a delay, and sysbatch work runs once on each node', async () => {
    const world = worldForTest();
    await world.addNode();
    await world.run(jobOf('daemon', {}, { Type: 'system' }));
    await world.run(jobOf('patch', {}, { Type: 'sysbatch' }));
    await world.end(world.running('daemon')[0], 'failed');
    await world.end(world.running('patch')[0], 'complete');
    expect(world.running('daemon')).toEqual([]);
    await world.pass(31 * SECOND);
    const added = await world.addNode();
    expect(world.running('daemon')).toHaveLength(2);
    expect(world.running('patch')).toMatchObject([{ nodeId: added.id }]);
  });
});

test.each([
  ['job', (world) => world.stop('j', { skipShutdownDelay: true })],
  ['allocation', (world, { allocId }) => world.after(stopAllocation(world, ref('j'), allocId, true))],
])('a second stop of the %s, without the shutdown delay, hurries a task that is waiting it out', async (_, hurry) => {
  const world = worldForTest();
  (await world.addNode()).slowToExit = true;
  await world.run(jobOf('j'));
  await world.stop('j');
  await hurry(world, world.running('j')[0]);
  expect(world.running('j')).toMatchObject([{ desired: 'stop', skipShutdownDelay: true }]);
});

describe('a drain', () => {
  async function busyNode() {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(jobOf('web', { Count: 4, Migrate: { MaxParallel: 2 }, ...NO_ROLLOUT }));
    await world.run(jobOf('report', {}, BATCH));
    await world.run(jobOf('daemon', {}, { Type: 'system' }));
    return { world, agent, spare: await world.addNode(), left: () => agent.running.map((each) => each.jobId).sort() };
  }

  test('moves services as their replacements become healthy, lets batch work finish, and stops system jobs last', async () => {
    const { world, agent, spare, left } = await busyNode();
    spare.onStart = () => ({ status: 'running' });
    await world.after(drainNode(world, agent.id, { deadlineMs: HOUR }));
    for (const webs of [4, 2]) {
      expect([left(), world.running('web').length]).toEqual([['daemon', 'report', ...Array(webs).fill('web')], 6]);
      for (const { allocId, migrated } of spare.running)
        if (migrated) spare.report(allocId, { health: { healthy: true, at: world.now } });
      await world.settle();
    }
    expect(left()).toEqual(['daemon', 'report']);
    await world.end(world.running('report')[0], 'complete');
    expect(left()).toEqual([]);
    expect(await world.node(agent)).toMatchObject({ eligible: false, lastDrain: { status: 'complete' } });
  });

  test('stops everything at its deadline, but for system jobs if asked, and batch work runs again elsewhere', async () => {
    const { world, agent, spare, left } = await busyNode();
    spare.onStart = () => ({ status: 'running' });
    await world.after(drainNode(world, agent.id, { deadlineMs: MINUTE, ignoreSystemJobs: true }));
    await world.pass(MINUTE + SECOND);
    expect([left(), (await world.node(agent)).drain]).toEqual([['daemon'], undefined]);
    expect(world.running('report')).toMatchObject([{ nodeId: spare.id }]);
  });

  test('must be cancelled before the node can be eligible', async () => {
    const { world, agent, left } = await busyNode();
    await world.after(drainNode(world, agent.id, {}));
    await expect(setEligibility(world, agent.id, true)).rejects.toThrow('end its drain first');
    await world.after(cancelDrain(world, agent.id, true));
    expect(left()).toEqual(['daemon', 'report']);
    expect(await world.node(agent)).toMatchObject({ eligible: true, lastDrain: { status: 'canceled' } });
  });
});

describe('garbage collection', () => {
  test('never lets finished batch work run again, however it interleaves with passes', async () => {
    for (let seed = 0; seed < 25; seed++) {
      const world = worldForTest({ seed: `gc${seed}` });
      const agent = await world.addNode();
      await world.run(jobOf('once', { Count: 3 }, BATCH));
      const chance = seeded(`order${seed}`);
      const { table } = world.platform;
      // Each worker loses a different number of turns before each call.
      const dawdling = (method) => async (argument) => {
        for (let turns = chance() * 40; turns > 0; turns--) await null;
        return table[method](argument);
      };
      const worker = () => ({
        ...world.platform,
        table: Object.fromEntries(['get', 'getMany', 'query', 'write'].map((name) => [name, dawdling(name)])),
      });
      for (const { allocId } of agent.running) {
        agent.report(allocId, { status: 'complete' });
        const pass = () => runPass(worker(), ref('once'));
        await Promise.all([
          agent.sync().then(pass),
          collectGarbage({ platform: worker() }).then(pass).then(pass),
          evaluateJob({ platform: worker() }, ref('once')).then(pass, () => {}),
        ]);
      }
      await world.after(collectGarbage(world));
      expect([agent.starts, await world.view('once')], `seed ${seed}`).toEqual([3, undefined]);
    }
  });

  test('leaves nothing of a purged job, in time', async () => {
    const world = worldForTest();
    await world.addNode();
    await world.run(jobOf('web'));
    await world.run(jobOf('web', { image: 'two' }));
    const [{ allocId }] = world.running('web');
    await world.platform.blobs.put(`logs/${allocId}/t.stdout/0`, Uint8Array.of(1));
    await world.stop('web', { purge: true });
    expect((await collect(listEvaluations(world.platform))).length).toBeGreaterThan(2);
    const { incarnation } = await getHead(world.platform, ref('web'));
    for (let turn = 0; turn < 3; turn++) await world.outage(2 * HOUR + MINUTE);
    for (const partition of ['job#default#web', `spec#${incarnation}`, `details#${allocId}`]) {
      expect((await world.platform.table.query({ partition })).items).toEqual([]);
    }
    // Its logs stay for as long as its runs, which the sweep on the hour deletes.
    expect(await world.platform.blobs.list('logs/')).toHaveLength(1);
    await world.outage(RUN_RETENTION_MS + HOUR - (world.now % HOUR));
    expect((await world.platform.table.query({ partition: 'runs#default#web' })).items).toEqual([]);
    expect([await collect(listEvaluations(world.platform)), await world.platform.blobs.list('logs/')]).toEqual([
      [],
      [],
    ]);
  });

  test('keeps a service whose attempts are spent, the last six versions and the last stable one', async () => {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(jobOf('web'));
    agent.onStart = crash;
    const ReschedulePolicy = { Attempts: 0, Unlimited: false };
    for (let version = 1; version < 10; version++)
      await world.run(jobOf('web', { image: `v${version}`, ReschedulePolicy }));
    await world.after(collectGarbage(world));
    await world.after(evaluateJob(world, ref('web')));
    const { versions, allocations } = await world.view('web');
    expect([versions.map((each) => each.version), allocations.length, agent.starts]).toEqual([
      [0, 4, 5, 6, 7, 8, 9],
      1,
      10,
    ]);
  });
});

describe('periodic jobs', () => {
  const cron = (Periodic = {}) => jobOf('cron', {}, { ...BATCH, Periodic: { Specs: ['* * * * *'], ...Periodic } });
  const launches = async (world) =>
    (await readChildren(world.platform, ref('cron'))).map(
      ({ jobId }) => (Number(jobId.split('-')[1]) - Date.UTC(2026, 0, 1) / 1000) / 60,
    );

  test('launch one child for each time, though every timer fires twice at once', async () => {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(cron());
    for (let turn = 0; turn < 3; turn++) {
      await world.platform.clock.sleep(MINUTE);
      const deliveries = await world.platform.alarms.receive({ max: 10, waitSeconds: 0 });
      await Promise.all([...deliveries, ...deliveries].map(({ body }) => alarm(world.platform, body)));
      await Promise.all([runPass({ ...world.platform }, ref('cron')), runPass({ ...world.platform }, ref('cron'))]);
      await world.settle();
    }
    expect([await launches(world), agent.starts]).toEqual([[1, 2, 3], 3]);
  });

  test('launch only the latest time that an outage missed, and none once stopped', async () => {
    const world = worldForTest();
    await world.addNode();
    await world.run(cron());
    await world.outage(90 * MINUTE + SECOND);
    await world.stop('cron');
    await world.pass(2 * MINUTE);
    expect(await launches(world)).toEqual([90]);
  });

  test('with prohibit_overlap pass over the times at which a child is waiting or running', async () => {
    const world = worldForTest();
    await world.run(cron({ ProhibitOverlap: true }));
    await world.pass(2 * MINUTE + SECOND);
    const agent = await world.addNode();
    await world.outage(5 * MINUTE);
    await world.end({ ...agent.running[0], nodeId: agent.id }, 'complete');
    await world.pass(MINUTE);
    expect(await launches(world)).toEqual([1, 8]);
  });

  test('can be forced', async () => {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(cron({ Specs: ['0 0 29 2 *'] }));
    await world.after(forceLaunch(world, ref('cron')));
    expect(agent.running).toMatchObject([{ jobId: `cron/periodic-${world.now / 1000}` }]);
  });
});

describe('parameterized jobs', () => {
  const ParameterizedJob = { Payload: 'required', MetaRequired: ['who'] };
  const request = { payload: Buffer.from('cargo'), meta: { who: 'ada' } };

  test('run only when dispatched, once for each idempotency token, even at the same moment', async () => {
    const world = worldForTest();
    const agent = await world.addNode();
    await world.run(jobOf('encode', {}, { ...BATCH, ParameterizedJob }));
    const send = () => dispatchJob(world, ref('encode'), { ...request, idempotencyToken: 'once' });
    const [first, second] = await world.after(Promise.all([send(), send()]));
    expect([second.jobId, agent.starts]).toEqual([first.jobId, 1]);
    expect((await world.view(first.jobId)).job).toMatchObject({
      ParentID: 'encode',
      Payload: btoa('cargo'),
      Meta: { who: 'ada' },
    });
    await world.after(stopJob(world, ref(first.jobId), { purge: true }));
    expect((await world.after(send())).jobId).not.toBe(first.jobId);
  });

  test('refuse a dispatch with all that is wrong with it', async () => {
    const world = worldForTest();
    await world.run(jobOf('encode', {}, { ...BATCH, ParameterizedJob }));
    await expect(dispatchJob(world, ref('encode'), { payload: Buffer.of(), meta: { what: 'x' } })).rejects.toThrow(
      'the job requires a payload, and none was given; required meta keys are missing: who; the job does not allow these meta keys: what',
    );
  });
});
