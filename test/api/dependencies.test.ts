import { describe, expect, test } from 'vitest';
import { drainNode } from '../../src/control/nodes/nodes.ts';
import { readClaims } from '../../src/store/claims.ts';
import { queryAll } from '../../src/store/core/access.ts';
import { getHead } from '../../src/store/heads.ts';
import { groupOf, HOUR, MINUTE, NO_ROLLOUT, ns, SECOND } from '../control/fixtures.ts';
import { ref } from '../control/world.ts';
import { apiForTest, refused, submission } from './api.ts';

const BATCH = { Type: 'batch' };
const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const after = (names) => ({ Meta: { drover_after: names } });
const step = (Name, names = '', more = {}) => groupOf({ Name, ...after(names), ...NO_RETRY, ...more });
const graph = (...TaskGroups) => ({ ...BATCH, TaskGroups });
const ETL = graph(step('extract'), step('clean'), step('load', ' extract ,clean,, '), step('report', 'load'));

async function cluster(options = {}) {
  const api = await apiForTest(options);
  const { world, get } = api;
  const node = await world.addNode();
  const path = (jobId) => encodeURIComponent(jobId);
  return {
    ...api,
    node,
    groups: async (jobId) => (await world.live(jobId)).map(({ group }) => group).sort(),
    versions: (jobId) => world.running(jobId).map(({ version }) => version),
    end: async (jobId, status, group = 'g') =>
      world.end(
        (await world.live(jobId)).find((each) => each.group === group),
        status,
      ),
    job: (jobId) => get(`/v1/job/${path(jobId)}`),
    why: (jobId) => get(`/drover/v1/job/${path(jobId)}/why`),
    states: async (jobId) => {
      const { Jobs, Groups } = await get(`/drover/v1/job/${path(jobId)}/dependencies`);
      return [...Jobs, ...Groups].map(({ State }) => State).filter(Boolean);
    },
    retry: (jobId) => api.ok(`PUT /drover/v1/job/${path(jobId)}/retry`),
    migrate: (image = 'one') => api.run('migrate', { image, ...NO_RETRY }, BATCH),
    release: (image, group = {}) => api.run('web', { image, ...group }, after('migrate')),
  };
}

describe('groups', () => {
  test('start once all of those before them have succeeded, and are not blocked meanwhile', async () => {
    const { run, groups, end, world, why, states, job } = await cluster();
    await run('etl', {}, ETL);
    expect((await job('etl')).TaskGroups[2].After).toEqual(['extract', 'clean']);
    await end('etl', 'complete', 'extract');
    expect(await states('etl')).toEqual(['succeeded', 'running', 'held', 'held']);
    expect((await why('etl')).Summary).toMatch(/Group "load" .* held until group "clean" has succeeded/);
    expect((await world.view('etl')).head.blocked).toBeUndefined();
    await end('etl', 'complete', 'clean');
    expect(await groups('etl')).toEqual(['load']);
    await end('etl', 'complete', 'load');
    await end('etl', 'complete', 'report');
    expect(await job('etl')).toMatchObject({ Status: 'dead', StatusDescription: '' });
  });

  test('wait for every index, through a reschedule, and through a group whose count is 0', async () => {
    const { run, groups, end, world, job } = await cluster();
    const ReschedulePolicy = { Attempts: 1, Interval: ns(HOUR), Delay: ns(5 * SECOND), Unlimited: false };
    await run(
      'etl',
      {},
      graph(step('a', '', { Count: 2, ReschedulePolicy }), step('b', 'a', { Count: 0 }), step('c', 'b')),
    );
    await end('etl', 'complete', 'a');
    await end('etl', 'failed', 'a');
    expect([await groups('etl'), (await job('etl')).Status]).toEqual([[], 'pending']);
    await world.pass(10 * SECOND);
    await end('etl', 'complete', 'a');
    expect(await groups('etl')).toEqual(['c']);
  });

  test('wait for the whole of a gang, whose retry runs all of it again', async () => {
    const { run, groups, end, retry, states } = await cluster();
    const gang = { Count: 2, Meta: { drover_after: 'fetch', drover_gang: 'true' } };
    await run('ml', {}, graph(step('fetch'), step('train', '', gang), step('publish', 'train')));
    expect(await groups('ml')).toEqual(['fetch']);
    await end('ml', 'complete', 'fetch');
    await end('ml', 'complete', 'train');
    await end('ml', 'failed', 'train');
    expect(await states('ml')).toEqual(['succeeded', 'failed', 'skipped']);
    await retry('ml');
    expect(await groups('ml')).toEqual(['train', 'train']);
    await end('ml', 'complete', 'train');
    expect(await groups('ml')).toEqual(['train']);
    await end('ml', 'complete', 'train');
    expect(await groups('ml')).toEqual(['publish']);
  });

  test('start over in order when a new version comes', async () => {
    const { run, groups, end } = await cluster();
    await run('etl', {}, graph(step('a'), step('b', 'a')));
    await end('etl', 'complete', 'a');
    await run('etl', {}, graph(step('a', '', { image: 'two' }), step('b', 'a')));
    expect(await groups('etl')).toEqual(['a']);
    await end('etl', 'complete', 'a');
    expect(await groups('etl')).toEqual(['b']);
  });

  test('never start after a failure, which status, record and notification tell of, until a retry', async () => {
    const { run, ok, get, groups, end, job, why, retry, world, node } = await cluster();
    await run('etl', {}, { ...ETL, ParameterizedJob: {} });
    const { DispatchedJobID: id } = await ok('PUT /v1/job/etl/dispatch', {});
    await end(id, 'failed', 'clean');
    expect(await groups(id)).toEqual(['extract']);
    await end(id, 'complete', 'extract');
    const cause = '"clean" failed, so groups "load", "report" never started';
    expect(await job(id)).toMatchObject({ Status: 'dead', StatusDescription: `Group ${cause}` });
    expect(await get('/drover/v1/job/etl/runs')).toMatchObject([
      { Status: 'failed', Cause: expect.stringContaining(cause) },
    ]);
    expect(JSON.stringify(await why('etl'))).toContain(`drover job retry ${id}`);
    await world.pass(5 * SECOND);
    expect(await get('/drover/v1/notifications')).toMatchObject([{ Summary: expect.stringContaining(cause) }]);

    expect(await retry(id)).toMatchObject({ Allocations: 1, Groups: ['clean'], Dependants: ['load', 'report'] });
    await end(id, 'failed', 'clean');
    await world.pass(5 * SECOND);
    expect(await get('/drover/v1/notifications')).toHaveLength(2);
    await retry(id);
    for (const group of ['clean', 'load', 'report']) await end(id, 'complete', group);
    expect(node.starts).toBe(6);
    expect(await get('/drover/v1/job/etl/runs')).toMatchObject([{ Status: 'complete', Cause: '' }]);
  });

  test('keep their order in a periodic launch, and a plan tells of it', async () => {
    const { run, ok, groups } = await cluster();
    const { Warnings } = await ok('PUT /v1/job/etl/plan', submission('etl', {}, ETL));
    expect(Warnings).toContain('group "report" is held for group "load"');
    await run('etl', {}, { ...ETL, Periodic: { Specs: ['0 3 * * *'] } });
    expect(await groups((await ok('PUT /v1/job/etl/periodic/force')).LaunchID)).toEqual(['clean', 'extract']);
  });
});

test.each([
  [graph(step('a', 'c'), step('b', 'a'), step('c', 'b')), 'groups wait in a cycle: "a" after "c" after "b" after "a"'],
  [graph(step('a', 'a')), '"a" after "a"'],
  [graph(step('extract'), step('b', 'extrct')), 'no group "extrct"; did you mean "extract"'],
  [graph(step('a'), step('b'), step('c', 'a b')), 'no group "a b"; put commas between names'],
  [{ TaskGroups: [groupOf({ Name: 'a' }), groupOf({ Name: 'b', ...after('a') })] }, 'only in a batch job'],
  [after('j'), 'cannot wait for itself'],
  [after('a b'), 'put commas between names'],
  [after('a,b,c,d,e,f,g,h,i,k,l'), 'over the limit of 10'],
  [after('far'), 'jobs would wait in a cycle: "j" after "far" after "near" after "j"'],
  [after('cron'), '"cron" is periodic or parameterized'],
  [after('cron/periodic-1767225600'), 'does not exist, or has been collected'],
])('submission %# is refused by name', async (job, cause) => {
  const { run, send } = await apiForTest();
  await run('near', {}, after('j'));
  await run('far', {}, after('near'));
  await run('cron', {}, { ...BATCH, Periodic: { Specs: ['0 3 * * *'] } });
  expect(await send('PUT /v1/jobs', submission('j', {}, job))).toEqual(refused(400, cause));
});

describe('a job that names others', () => {
  async function heldRelease(group = {}) {
    const api = await cluster();
    await api.run('web', group);
    await api.migrate();
    return { ...api, reply: await api.release('two', group) };
  }

  test('keeps its old version up, with no deadline, until the migration has succeeded', async () => {
    const { world, versions, end, job, why, get, node, reply } = await heldRelease();
    expect(reply.Warnings).toContain('held for job "migrate", which has not finished');
    expect(await get(`/v1/evaluation/${reply.EvalID}`)).toMatchObject({ Status: 'complete', DeploymentID: '' });
    await end('web', 'failed');
    await world.pass(15 * MINUTE);
    expect(versions('web')).toEqual([0]);
    const other = await world.addNode();
    await world.after(drainNode(world, node.id, { deadlineMs: HOUR, ignoreSystemJobs: false }));
    await world.pass(MINUTE);
    expect(world.running('web')).toMatchObject([{ version: 0, nodeId: other.id }]);
    expect((await job('web')).StatusDescription).toBe('Version 1 is held for job "migrate"; version 0 stays in force');
    expect((await why('web')).Summary).toMatch(/held for job "migrate", which has not finished. Version 0 stays/);
    await world.pass(HOUR);
    await end('migrate', 'complete');
    await world.pass(MINUTE);
    expect([versions('web'), (await world.deployment('web')).status]).toEqual([[1], 'successful']);
  });

  test('stays held through a failure and through more versions, and starts after a retry', async () => {
    const { versions, end, why, retry, release } = await heldRelease();
    await end('migrate', 'failed');
    for (let at = 0; at < 8; at++) await release(`v${at}`);
    expect(JSON.stringify(await why('web'))).toMatch(/which has failed.*drover job retry migrate/);
    expect(versions('web')).toEqual([0]);
    await retry('migrate');
    await end('migrate', 'complete');
    expect(versions('web')).toEqual([9]);
  });

  test('leaves the version in force its own pool and priority', async () => {
    const { run, ok, migrate, end, world, node, versions } = await cluster();
    await ok('PUT /v1/node/pools', { Name: 'gpu' });
    await run('web', { memory: 6000, ...NO_ROLLOUT }, { Priority: 80 });
    await migrate();
    await run('web', { memory: 6000, ...NO_ROLLOUT }, { Priority: 10, NodePool: 'gpu', ...after('migrate') });
    await world.after(drainNode(world, node.id, { deadlineMs: 1, ignoreSystemJobs: false }));
    await world.pass(10 * SECOND);
    expect(versions('web')).toEqual([]);
    const [plain, gpu] = [await world.addNode(), await world.addNode({ pool: 'gpu' })];
    const priorityOn = async ({ id }) =>
      (await readClaims(world.platform, id)).filter(({ jobId }) => jobId === 'web').map(({ priority }) => priority);
    expect(await priorityOn(plain)).toEqual([80]);
    await end('migrate', 'complete');
    expect(await priorityOn(gpu)).toEqual([10]);
  });

  test('waits for the main task of a service, and not only for its prestart task', async () => {
    const { run, versions, node, world, states } = await cluster();
    const tasks = (state) => [{ name: 't', state, failed: false, restarts: 0, events: [] }];
    node.onStart = () => ({ status: 'pending' });
    await run('db', NO_ROLLOUT);
    const [{ id }] = await world.live('db');
    node.report(id, { status: 'running', tasks: tasks('pending') });
    await world.settle();
    node.onStart = () => ({ status: 'running', healthy: true });
    await run('web', {}, after('db'));
    await world.pass(20 * SECOND);
    expect([await states('web'), versions('web')]).toEqual([['deploying'], []]);
    node.report(id, { tasks: tasks('running') });
    await world.pass(20 * SECOND);
    expect(versions('web')).toEqual([0]);
  });

  test('tells a service that is yet to be planned from one that has no room', async () => {
    const { run, send, states } = await cluster();
    await run('db');
    await run('cache', { memory: 60_000, ...NO_ROLLOUT });
    await run('web', {}, after('db, cache'));
    await send('PUT /v1/jobs', submission('db', { image: 'two' }));
    expect(await states('web')).toEqual(['deploying', 'blocked']);
  });

  test('is not freed by a retry of a sysbatch job that the node could not take', async () => {
    const { run, ok, world, end, retry, states, versions } = await cluster();
    await world.addNode();
    await run('patch', {}, { Type: 'sysbatch' });
    await run('web', {}, after('patch'));
    await end('patch', 'complete');
    const [{ nodeId }] = await world.live('patch');
    await end('patch', 'failed');
    await ok(`PUT /v1/node/${nodeId}/eligibility`, { Eligibility: 'ineligible' });
    for (const _ of [1, 2]) await retry('patch');
    expect([await states('web'), versions('web')]).toEqual([['failed'], []]);
    await ok(`PUT /v1/node/${nodeId}/eligibility`, { Eligibility: 'eligible' });
    await end('patch', 'complete');
    expect(versions('web')).toEqual([0]);
  });

  test('is not held again by a scale or a rollback', async () => {
    const { versions, end, release, migrate, ok, send, world } = await heldRelease();
    await end('migrate', 'complete');
    await world.pass(MINUTE);
    await migrate('two');
    const scale = (Count) => world.after(send('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count }));
    await scale(2);
    expect(versions('web')).toEqual([2, 2]);
    await release('three');
    // The held version's own count is 1, and what runs would not follow that either.
    for (const count of [1, 3])
      expect(await scale(count)).toEqual(refused(400, 'version 3 is held; revert to version 2'));
    await ok('PUT /v1/job/web/revert', { JobVersion: 2 });
    expect(versions('web')).toEqual([4, 4]);
  });

  test('lets the rollout that was under way be promoted, and its failure displaces nothing', async () => {
    const { run, migrate, release, world, ok, versions, end } = await cluster();
    const group = { Update: { Canary: 1, AutoRevert: true } };
    await run('web', group);
    await world.pass(MINUTE);
    await run('web', { ...group, image: 'two' });
    await migrate();
    await release('three', group);
    await world.pass(MINUTE);
    await ok(`PUT /v1/deployment/fail/${(await world.deployment('web')).id}`, {});
    expect([versions('web'), (await world.view('web')).head.version]).toEqual([[0], 2]);
    await end('migrate', 'complete');
    expect(versions('web')).toEqual([0, 2]);
  });

  test.each(['service', 'system', 'batch'])(
    'as a new %s job waits with no timer for one that is not there',
    async (Type) => {
      const { run, migrate, end, versions, job, platform } = await cluster();
      expect((await run('web', {}, { Type, ...after('migrate') })).Warnings).toContain('which does not exist');
      expect([(await job('web')).Status, (await getHead(platform, ref('web'))).timerAt]).toEqual([
        'pending',
        undefined,
      ]);
      await migrate();
      expect(versions('web')).toEqual([]);
      await end('migrate', 'complete');
      expect(versions('web')).toEqual([0]);
    },
  );

  test('keeps a success from collection, warns when it is an old one, and leaves no row behind', async () => {
    const { versions, end, release, ok, world, platform } = await heldRelease();
    await end('migrate', 'complete');
    await ok('PUT /v1/system/gc');
    expect((await release('two')).Warnings).toBe('');
    expect((await release('three')).Warnings).toContain('on an earlier success of job "migrate"');
    await world.pass(MINUTE);
    expect(versions('web')).toEqual([2]);
    await ok('DELETE /v1/job/migrate?purge=true');
    expect((await release('four')).Warnings).toContain('which does not exist');
    const rows = () => queryAll(platform, { partition: 'dependants#default#migrate' });
    expect(await rows()).toHaveLength(2);
    await ok('DELETE /v1/job/web?purge=true');
    expect(await rows()).toEqual([]);
  });

  test.each([
    ['with', {}],
    ['without', NO_ROLLOUT],
  ])('waits for a service %s deployments to be healthy', async (_, group) => {
    const { run, versions, node, world, states } = await cluster();
    node.onStart = () => ({ status: 'pending' });
    await run('db', group);
    await run('web', {}, after('db'));
    expect([await states('web'), versions('web')]).toEqual([['deploying'], []]);
    node.onStart = () => ({ status: 'running', healthy: true });
    const [{ id, deploymentId }] = await world.live('db');
    node.report(id, { status: 'running', health: deploymentId && { deploymentId, healthy: true, at: world.now } });
    await world.pass(20 * SECOND);
    expect(versions('web')).toEqual([0]);
  });

  test('holds each launch, and tells a chain that is stuck from one that is not', async () => {
    const { run, ok, migrate, end, groups, states, retry } = await cluster();
    await migrate();
    await run('seed', NO_RETRY, { ...BATCH, ...after('migrate') });
    await run('mail', {}, { ...BATCH, ParameterizedJob: {}, ...after('seed') });
    const { DispatchedJobID: id } = await ok('PUT /v1/job/mail/dispatch', {});
    expect(await states(id)).toEqual(['held', 'held']);
    await end('migrate', 'failed');
    expect(await states(id)).toEqual(['stalled', 'held']);
    await retry('migrate');
    await end('migrate', 'complete');
    await end('seed', 'complete');
    expect(await groups(id)).toEqual(['g']);
  });

  test('holds the launches of a queue, and a retried one takes its turn again', async () => {
    const { run, ok, migrate, end, groups, retry } = await cluster();
    await migrate();
    const Meta = { drover_after: 'migrate', drover_max_running: '1' };
    await run('etl', {}, { ...graph(step('a'), step('b', 'a')), ParameterizedJob: {}, Meta });
    const dispatch = async () => (await ok('PUT /v1/job/etl/dispatch', {})).DispatchedJobID;
    const [first, second] = [await dispatch(), await dispatch()];
    const both = async () => [await groups(first), await groups(second)];
    expect(await both()).toEqual([[], []]);
    await end('migrate', 'complete');
    await end(first, 'complete', 'a');
    expect(await both()).toEqual([['b'], []]);
    await end(first, 'failed', 'b');
    await retry(first);
    expect(await both()).toEqual([[], ['a']]);
    await end(second, 'failed', 'a');
    expect(await both()).toEqual([['b'], []]);
  });

  test('tells nothing of a job that the token may not read', async () => {
    const { release, migrate, tokenWith, send, get, run } = await cluster({ acl: true });
    const token = await tokenWith('namespace "default" {\n job "web*" {\n policy = "write"\n}\n}');
    const needs = refused(403, 'read-job on job "migrate"');
    await migrate();
    expect(await send('PUT /v1/jobs', submission('web', {}, after('migrate')), { token })).toEqual(needs);
    await run('web-mail', {}, { ...BATCH, ParameterizedJob: { MetaOptional: ['drover_after'] } });
    expect(await send('PUT /v1/job/web-mail/dispatch', after('migrate'), { token })).toEqual(needs);
    await release('one');
    expect((await get('/drover/v1/job/web/dependencies', { token })).Jobs).toMatchObject([{ State: 'hidden' }]);
    expect((await get('/drover/v1/job/web/why', { token })).Summary).toContain('which this token may not read');
  });
});

describe('a retry', () => {
  test.each(['batch', 'sysbatch'])('of a %s job runs only what failed, though it must wait for room', async (Type) => {
    const { run, world, end, retry, job, get, ok } = await cluster();
    await world.addNode();
    await run('sum', { memory: 6000, ...(Type === 'batch' && { Count: 2, ...NO_RETRY }) }, { Type });
    await end('sum', 'complete');
    await end('sum', 'failed');
    await run('hog', { memory: 6000, Count: 2 });
    await retry('sum');
    expect((await job('sum')).Status).toBe('pending');
    await ok('DELETE /v1/job/hog');
    await end('sum', 'complete');
    expect((await world.view('sum')).allocations).toHaveLength(3);
    expect((await get('/drover/v1/job/sum/outcome')).Status).toBe('complete');
    expect(JSON.stringify(await get('/drover/v1/audit?job=sum'))).toContain('job.retry');
  });

  test('says why there is nothing to retry', async () => {
    const { run, send, migrate, end, ok } = await cluster();
    const refuses = async (id, cause, status = 400) =>
      expect(await send(`PUT /drover/v1/job/${id}/retry`)).toEqual(refused(status, cause));
    await run('web');
    await refuses('web', 'is no batch job');
    await run('mail', {}, { ...BATCH, ParameterizedJob: {} });
    await refuses('mail', 'retry one of its launches');
    await refuses('mail/periodic-1767225600', 'has been collected', 404);
    await migrate();
    await refuses('migrate', 'is under way');
    await run('seed', {}, { ...BATCH, ...after('migrate') });
    await refuses('seed', 'is held for job "migrate"');
    await end('migrate', 'complete');
    await refuses('migrate', 'has nothing that failed');
    await ok('DELETE /v1/job/migrate');
    await refuses('migrate', 'is stopped');
  });
});
