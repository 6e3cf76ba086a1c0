import { describe, expect, test } from 'vitest';
import { launchRecord } from '../../src/control/history/runs.ts';
import { collectGarbage } from '../../src/control/jobs/garbage.ts';
import { evaluateJob, revertJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { forceLaunch } from '../../src/control/jobs/launch.ts';
import { findLiveJob } from '../../src/control/jobs/live-jobs.ts';
import { cancelHeld } from '../../src/control/jobs/queue/cancel.ts';
import { placeOf } from '../../src/control/jobs/queue/reads.ts';
import { retryJob } from '../../src/control/jobs/retry.ts';
import { scaleJob } from '../../src/control/jobs/scale.ts';
import { MAX_HELD } from '../../src/model/queue.ts';
import { collect, queryAll } from '../../src/store/core/access.ts';
import { listHeads } from '../../src/store/heads.ts';
import { addToTally } from '../../src/store/queues.ts';
import { HOUR, jobOf, MINUTE } from './fixtures.ts';
import { limited, NO_RETRY, queueWorld } from './queue-world.ts';
import { ref } from './world.ts';

const EVERY_MINUTE = { ParameterizedJob: null, Periodic: { Specs: ['* * * * *'] } };
const rowsOfQueue = (world) => queryAll(world.platform, { partition: 'queue#default#work' });

describe('a queue', () => {
  test('starts launches by priority and then by age, as seats come free', async () => {
    const { dispatch, running, finish, line, queue } = await queueWorld(limited(2));
    const [a, b, c, d] = await dispatch(4);
    const [low] = await dispatch(1, { priority: 1 });
    const [urgent, alsoUrgent] = await dispatch(2, { priority: 100 });
    expect(running()).toEqual([a, b]);
    expect(await line()).toEqual([urgent, alsoUrgent, c, d, low]);
    expect(await queue()).toMatchObject({ limit: 2, held: 5 });
    for (const next of [urgent, alsoUrgent, c, d, low]) {
      await finish(running().find((jobId) => jobId !== a));
      expect(running()).toEqual([a, next]);
    }
    expect((await queue()).held).toBe(0);
  });

  test('holds its limit under dispatches that come at once, and is used to the full', async () => {
    const { world, send, running, queue } = await queueWorld(limited(30));
    await Promise.all(Array.from({ length: 50 }, () => send()));
    await world.settle();
    expect(running()).toHaveLength(30);
    expect((await queue()).held).toBe(20);
  });

  test('follows its limit up, down and away', async () => {
    const { world, dispatch, running, finish } = await queueWorld(limited(1));
    const ids = await dispatch(6);
    await world.run(limited(3));
    expect(running()).toEqual(ids.slice(0, 3));
    await world.run(limited(2));
    await finish(ids[0]);
    expect(running()).toEqual(ids.slice(1, 3));
    await finish(ids[1]);
    expect(running()).toEqual(ids.slice(2, 4));
    await world.run(limited(undefined));
    expect(running()).toEqual(ids.slice(2));
    const unlimited = await dispatch();
    expect(running()).toEqual([...ids.slice(2), ...unlimited]);
  });

  test('that is new counts what already runs, and holds what was blocked', async () => {
    const { world, dispatch, running, finish, line } = await queueWorld(limited(undefined, { cpu: 4000 }));
    const [a, b, c, d] = await dispatch(4);
    await world.run(limited(1, { cpu: 4000 }));
    expect(await line()).toEqual([c, d]);
    await finish(a);
    expect(running()).toEqual([b]);
    await finish(b);
    expect(running()).toEqual([c]);
  });

  test('answers a token with the launch that it holds', async () => {
    const { dispatch, queue } = await queueWorld(limited(1));
    await dispatch();
    const [first, second] = await dispatch(2, { idempotencyToken: 'order-17' });
    expect(second).toBe(first);
    expect((await queue()).held).toBe(1);
  });

  test('refuses a dispatch at its depth, but not a token that it knows', async () => {
    const { world, dispatch, send, head } = await queueWorld(limited(1));
    await dispatch();
    const [known] = await dispatch(1, { idempotencyToken: 'known' });
    const tally = async (held) =>
      world.platform.table.write([addToTally(ref('work'), (await head('work')).queue.line, held)]);
    await tally(MAX_HELD - 2);
    await dispatch();
    await expect(send()).rejects.toThrow('the queue of job "work" is full, at 100,000 held launches');
    expect(await send({ idempotencyToken: 'known' })).toBe(known);
    await tally(2 - MAX_HELD);
  });

  test('keeps held launches out of lists, and spends nothing on them', async () => {
    const { world, dispatch, head } = await queueWorld(limited(1));
    const [first, ...held] = await dispatch(20);
    await world.after(collectGarbage(world));
    await world.pass(10 * MINUTE);
    expect((await collect(listHeads(world.platform))).map(({ jobId }) => jobId)).toEqual(['work', first]);
    for (const jobId of held) expect(await head(jobId)).toMatchObject({ fence: 1, status: 'pending' });
  });

  test('knows a place only near either end of its line', async () => {
    const { world, dispatch, head } = await queueWorld(limited(1));
    const [, ...held] = await dispatch(8);
    const heads = await Promise.all(held.map(head));
    const places = await Promise.all(heads.map((each) => placeOf(world.platform, each, each.queued, held.length, 3)));
    expect(places).toEqual([1, 2, 3, undefined, 5, 6, 7]);
  });

  test('holds a sysbatch launch back from every node, new ones too', async () => {
    const { world, dispatch, running } = await queueWorld(limited(1, {}, { Type: 'sysbatch' }));
    const [a, b] = await dispatch(2);
    await world.addNode();
    expect(running()).toEqual([a]);
    for (const each of world.running(a)) await world.end(each, 'complete');
    await world.addNode();
    expect(running()).toEqual([b]);
    expect(world.running(b)).toHaveLength(3);
  });
});

describe('a seat', () => {
  test.each([{}, { purge: true }])('is kept until the processes are gone, after a stop with %o', async (options) => {
    const { world, agent, dispatch, running } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    agent.slowToExit = true;
    await world.stop(a, options);
    await world.after(collectGarbage(world));
    expect(running()).toEqual([a]);
    await world.after(agent.exit());
    expect(running()).toEqual([b]);
  });

  test('is kept by a stopped launch on a node that is down', async () => {
    const { world, agent, dispatch, line, running } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    await world.addNode();
    await world.cutOff(agent);
    await world.stop(a);
    expect(await line()).toEqual([b]);
    await world.reconnect(agent);
    expect(running()).toEqual([b]);
  });

  test("is freed when another job has taken the purged launch's ID", async () => {
    const { world, agent, dispatch, running } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    agent.slowToExit = true;
    await world.stop(a, { purge: true });
    await world.run(jobOf(a));
    expect(running()).not.toContain(b);
    await world.after(agent.exit());
    expect(running().sort()).toEqual([a, b].sort());
  });

  test('is kept between the attempts of a launch', async () => {
    const { world, dispatch, running, finish } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    await finish(a, 'failed');
    expect(running()).toEqual([]);
    await world.pass(MINUTE);
    expect(running()).toEqual([a]);
    await finish(a, 'failed');
    expect(running()).toEqual([b]);
  });

  test('does not free a launch of the jobs that it waits for', async () => {
    const job = limited(1, {}, { Meta: { drover_max_running: '1', drover_after: 'setup' } });
    const { world, dispatch, running, finish, line } = await queueWorld(job);
    await world.run(jobOf('setup', {}, { Type: 'batch' }));
    const [a, b] = await dispatch(2);
    expect([running(), await line()]).toEqual([['setup'], [b]]);
    await finish('setup');
    expect(running()).toEqual([a]);
  });

  test('still counts after its job is purged and submitted again', async () => {
    const { world, dispatch, running, finish } = await queueWorld(limited(1));
    const [a] = await dispatch();
    await world.stop('work', { purge: true });
    await world.pass(MINUTE);
    await world.after(collectGarbage(world));
    await world.run(limited(1));
    const [b] = await dispatch();
    expect(running()).toEqual([a]);
    await finish(a);
    expect(running()).toEqual([b]);
  });

  const permissions = new Proxy({}, { get: () => () => true });
  const scale = ({ world }, jobId) => scaleJob(world, ref(jobId), { group: 'g', count: 2 });
  test.each(
    Object.entries({
      'a forced run': ({ runAgain }, jobId) => runAgain(jobId, { force: true }),
      'a scale': scale,
      'a retry': ({ world }, jobId) => retryJob(world, ref(jobId)),
      'a forced reschedule': ({ world }, jobId) => evaluateJob(world, ref(jobId), { forceReschedule: true }),
      async 'a stop and a run'({ world, runAgain }, jobId) {
        await world.stop(jobId);
        await runAgain(jobId);
      },
      async 'a revert'({ world }, jobId) {
        await world.stop(jobId);
        await revertJob({ platform: world.platform, permissions }, ref(jobId), 0);
      },
    }),
  )('must be waited for again after %s of a launch that has ended', async (_, revive) => {
    const scene = await queueWorld(limited(1, NO_RETRY));
    const { world, dispatch, running, finish, line } = scene;
    const [a, b, c] = await dispatch(3);
    await finish(a, 'failed');
    await world.pass(1000);
    await world.after(revive(scene, a));
    expect(await line()).toEqual([c, a]);
    expect((await world.view(a)).status).toBe('pending');
    await finish(b);
    expect(running()).toEqual([c]);
    await finish(c);
    expect(running()).toEqual([a]);
  });

  test('is not had by changing a held launch, whose new priority moves it in line', async () => {
    const scene = await queueWorld(limited(1));
    const { world, dispatch, running, line } = scene;
    const [a, b, c] = await dispatch(3);
    await world.after(scale(scene, b));
    await world.after(submitJob(world, { ...(await world.view(c)).job, Priority: 90, MaxRunning: 5 }));
    expect(running()).toEqual([a]);
    expect(await line()).toEqual([c, b]);
  });
});

describe('cancelling', () => {
  test('one held launch is stopping it', async () => {
    const { world, dispatch, running, finish, queue } = await queueWorld(limited(1));
    const [a, b, c] = await dispatch(3);
    await world.stop(b);
    expect((await queue()).held).toBe(1);
    expect(await launchRecord(world.platform, ref(b))).toMatchObject({ status: 'stopped' });
    await finish(a);
    expect(running()).toEqual([c]);
  });

  test('all spares what runs and what comes later, and leaves only records of the runs', async () => {
    const { world, dispatch, send, running, finish, head, line } = await queueWorld(limited(1));
    const [a, touched, ...held] = await dispatch(30);
    await dispatch(1, { idempotencyToken: 'again' });
    await world.after(evaluateJob(world, ref(touched)));
    expect(await cancelHeld(world, ref('work'))).toMatchObject({ cancelled: 30 });
    const later = await send();
    await finish(a);
    expect(running()).toEqual([later]);
    expect(await head(touched)).toMatchObject({ stop: true, status: 'dead' });
    for (const jobId of held) {
      expect(await head(jobId)).toBeUndefined();
      expect(await launchRecord(world.platform, ref(jobId))).toMatchObject({ status: 'stopped' });
    }
    expect(await dispatch(1, { idempotencyToken: 'again' })).toEqual(await line());
  });

  test('follows a purge of the job, and in the end no row is left', async () => {
    const { world, dispatch, running, finish, head } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    await world.stop('work', { purge: true });
    await finish(a);
    expect([running(), await head(b), await rowsOfQueue(world)]).toEqual([[], undefined, []]);
  });

  test('does not follow a stop of the job, which is kept until its queue is empty', async () => {
    const { world, dispatch, running, finish, head } = await queueWorld(limited(1));
    const [a, b] = await dispatch(2);
    await world.stop('work');
    await world.after(collectGarbage(world));
    expect(await findLiveJob(world.platform, { namespace: 'default' })).toMatchObject({ jobId: 'work' });
    await finish(a);
    expect(running()).toEqual([b]);
    await finish(b);
    await world.outage(5 * HOUR);
    await world.pass(MINUTE);
    expect((await head('work'))?.purged ?? true).toBe(true);
    expect(await rowsOfQueue(world)).toEqual([]);
  });
});

describe('a periodic job with a limit', () => {
  test('holds launches, forced ones too, and misses none', async () => {
    const { world, running, finish, line } = await queueWorld(limited(1, {}, EVERY_MINUTE));
    await world.pass(3 * MINUTE + 5000);
    const forced = await world.after(forceLaunch(world, ref('work')));
    const [[first], held] = [running(), await line()];
    expect(held).toEqual([expect.any(String), expect.any(String), forced.jobId]);
    for (const jobId of held) expect(await launchRecord(world.platform, ref(jobId))).toBeUndefined();
    await finish(first);
    expect(running()).toEqual([held[0]]);
  });

  test('and prohibit_overlap skips scheduled launches, and holds forced ones', async () => {
    const job = limited(1, {}, { ...EVERY_MINUTE, Periodic: { Specs: ['* * * * *'], ProhibitOverlap: true } });
    const { world, running, line } = await queueWorld(job);
    await world.pass(3 * MINUTE + 5000);
    const forced = await world.after(forceLaunch(world, ref('work')));
    expect(running()).toHaveLength(1);
    expect(await line()).toEqual([forced.jobId]);
  });

  test('that is also parameterized gives each dispatched schedule a queue', async () => {
    const { world, dispatch, running } = await queueWorld(limited(1, {}, { Periodic: EVERY_MINUTE.Periodic }));
    const schedules = await dispatch(2);
    await world.pass(3 * MINUTE);
    expect(
      running()
        .map((jobId) => jobId.replace(/\/periodic-\d+$/, ''))
        .sort(),
    ).toEqual(schedules.sort());
  });
});
