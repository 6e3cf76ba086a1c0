import { describe, expect, test } from 'vitest';
import { HOUR, SECOND } from '../control/fixtures.ts';
import { apiForTest, refused, submission } from './api.ts';

const BATCH = { Type: 'batch' };
const HOURLY = { ...BATCH, Periodic: { Specs: ['0 * * * *'] } };
const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

async function cluster() {
  const api = await apiForTest();
  const { world, ok } = api;
  const node = await world.addNode();
  return {
    ...api,
    node,
    force: (...job) => ok('PUT /v1/jobs', { ...submission(...job), Force: true }),
    ids: (jobId) => world.running(jobId).map(({ allocId }) => allocId),
    outcome: (jobId) => api.get(`/drover/v1/job/${jobId}/outcome`),
    async end(status) {
      node.report(node.running[0].allocId, { status });
      await world.settle();
    },
  };
}

describe('a forced submission', () => {
  test.each(['service', 'system'])('replaces the allocations of an unchanged %s job, and only once', async (Type) => {
    const { run, force, ids, world } = await cluster();
    await run('web', {}, { Type });
    const first = ids('web');
    expect((await force('web', {}, { Type })).Drover).toMatchObject({ Outcome: 'forced', Version: 1 });
    await world.pass(30 * SECOND);
    const second = ids('web');
    expect([second.length, first.includes(second[0])]).toEqual([1, false]);
    await run('web', {}, { Type, Priority: 60 });
    expect(ids('web')).toEqual(second);
  });

  test('rolls by max_parallel, goes on through a scale, and is taken back by a revert', async () => {
    const { run, force, ids, world, node, ok } = await cluster();
    await run('web', { Count: 3 });
    const old = ids('web');
    const kept = () => ids('web').filter((id) => old.includes(id)).length;
    node.onStart = () => ({ status: 'running' });
    await force('web', { Count: 3 });
    expect(kept()).toBe(2);
    await ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: 4 });
    const versions = world.running('web').map(({ allocId, version }) => (old.includes(allocId) ? version : 0));
    expect(new Set(versions)).toEqual(new Set([0]));
    const before = kept();
    node.onStart = () => ({ status: 'running', healthy: true });
    await ok('PUT /v1/job/web/revert', { JobVersion: 0 });
    await world.pass(30 * SECOND);
    expect([before > 0, kept()]).toEqual([true, before]);
  });

  test('is taken back by auto_revert, which spares what it had not reached', async () => {
    const { run, force, ids, world, node, ok, get } = await cluster();
    const group = { Count: 2, Update: { Canary: 1, AutoRevert: true } };
    await run('web', group);
    await world.pass(30 * SECOND);
    const old = ids('web');
    node.onStart = () => ({ status: 'running' });
    await force('web', group);
    const { ID } = await get('/v1/job/web/deployment');
    expect((await ok(`PUT /v1/deployment/fail/${ID}`, { DeploymentID: ID })).RevertedJobVersion).toBe(0);
    await world.pass(30 * SECOND);
    expect([ids('web'), (await get('/v1/job/web')).Version]).toEqual([old, 2]);
  });

  test.each(['batch', 'sysbatch'])('does the finished work of a %s job again', async (Type) => {
    const { run, force, ids, end } = await cluster();
    await run('once', {}, { Type });
    await end('complete');
    expect((await run('once', {}, { Type })).Warnings).toContain('job run --force');
    expect(ids('once')).toEqual([]);
    await force('once', {}, { Type });
    expect(ids('once')).toHaveLength(1);
  });

  test('is refused for a job that only launches others', async () => {
    const { send } = await cluster();
    const reply = await send('PUT /v1/jobs', { ...submission('cron', {}, HOURLY), Force: true });
    expect(reply).toEqual(refused(400, 'use `job periodic force`'));
  });
});

describe('an outcome', () => {
  test('waits through a reschedule, and is that of the last attempts at the current version', async () => {
    const { run, force, end, outcome, world } = await cluster();
    const group = { ReschedulePolicy: { Attempts: 1, Interval: 36e11, Delay: 5e9, Unlimited: false } };
    await run('once', group, BATCH);
    await end('failed');
    expect((await outcome('once')).Status).toBe('pending');
    await world.pass(10 * SECOND);
    await end('failed');
    expect(await outcome('once')).toMatchObject({ Status: 'failed', JobVersion: 0 });
    await force('once', group, BATCH);
    await end('complete');
    expect(await outcome('once')).toMatchObject({ Status: 'complete', JobVersion: 1 });
  });

  test('is a failure if any place failed, and outlives the collection of a launch', async () => {
    const { run, ok, end, outcome } = await cluster();
    await run('each', { ...NO_RETRY, Count: 2 }, { ...BATCH, ParameterizedJob: {} });
    const { DispatchedJobID } = await ok('PUT /v1/job/each/dispatch', {});
    await end('failed');
    expect((await outcome(DispatchedJobID)).Status).toBe('running');
    await end('complete');
    await ok('PUT /v1/system/gc');
    expect((await outcome(DispatchedJobID)).Status).toBe('failed');
  });

  test('is no success if the job was stopped with work still to place', async () => {
    const { run, ok, end, outcome } = await cluster();
    const { Job } = submission('two', {}, BATCH);
    const [first] = Job.TaskGroups;
    const nowhere = [{ LTarget: '${meta.absent}', Operand: '=', RTarget: 'x' }];
    const TaskGroups = [first, { ...first, Name: 'later', Constraints: nowhere }];
    await ok('PUT /v1/jobs', { Job: { ...Job, TaskGroups } });
    await end('complete');
    await ok('DELETE /v1/job/two');
    expect(await outcome('two')).toMatchObject({
      Status: 'stopped',
      Cause: 'it was stopped before all of it was placed',
    });

    await run('whole', {}, BATCH);
    await end('complete');
    await ok('DELETE /v1/job/whole');
    expect((await outcome('whole')).Status).toBe('complete');
  });

  test('is a success if there is nothing to run', async () => {
    const { run, outcome } = await cluster();
    await run('none', { Count: 0 }, BATCH);
    expect(await outcome('none')).toMatchObject({ Status: 'complete', Cause: '' });
  });

  test('is refused for a service', async () => {
    const { run, send } = await cluster();
    await run('web');
    expect(await send('GET /drover/v1/job/web/outcome')).toEqual(refused(400, 'only batch jobs and launches end'));
  });
});

describe('a paused schedule', () => {
  test('launches nothing, also after a new version, and owes and misses nothing when it resumes', async () => {
    const { run, ok, get, world } = await cluster();
    const runs = () => get('/drover/v1/job/cron/runs');
    await run('cron', {}, HOURLY);
    await ok('PUT /drover/v1/job/cron/pause');
    expect((await run('cron', { image: 'two' }, HOURLY)).Warnings).toContain('is paused');
    await world.pass(2 * HOUR + SECOND);
    expect((await get('/drover/v1/job/cron/why')).Summary).toContain('drover job periodic resume cron');
    const inspected = await get('/v1/job/cron');
    expect(inspected.DroverPaused).toBe(true);
    expect((await ok('PUT /v1/jobs', { Job: inspected })).Drover.Outcome).toBe('unchanged');

    await ok('PUT /drover/v1/job/cron/resume');
    expect(await runs()).toEqual([]);
    await world.pass(HOUR);
    expect(await runs()).toMatchObject([{ Status: 'running' }]);
  });

  test('can still be launched by hand, and is forgotten by a purge', async () => {
    const { run, ok, get, ids } = await cluster();
    await run('cron', {}, HOURLY);
    await ok('PUT /drover/v1/job/cron/pause');
    expect(ids((await ok('PUT /v1/job/cron/periodic/force')).LaunchID)).toHaveLength(1);
    await ok('DELETE /v1/job/cron?purge=true');
    await run('cron', {}, HOURLY);
    expect((await get('/v1/job/cron')).DroverPaused).toBeUndefined();
  });

  test('is told beside the failure of its last launch', async () => {
    const { run, ok, get, end } = await cluster();
    await run('cron', NO_RETRY, HOURLY);
    await ok('PUT /v1/job/cron/periodic/force');
    await end('failed');
    await ok('PUT /drover/v1/job/cron/pause');
    expect((await get('/drover/v1/job/cron/why')).Summary).toMatch(
      /failed.*Job "cron" is paused.*periodic resume cron/,
    );
  });

  test('is refused where it would mean nothing', async () => {
    const { run, send } = await cluster();
    await run('web');
    await run('off', {}, { ...BATCH, Periodic: { ...HOURLY.Periodic, Enabled: false } });
    expect(await send('PUT /drover/v1/job/web/pause')).toEqual(refused(400, 'has no schedule'));
    expect(await send('PUT /drover/v1/job/off/resume')).toEqual(refused(400, 'enabled = false'));
  });
});
