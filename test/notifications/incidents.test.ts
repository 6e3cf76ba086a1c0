import { describe, expect, test } from 'vitest';
import { incidentOf } from '../../src/model/incident.ts';
import { putUnsent } from '../../src/store/outbox.ts';
import { HOUR, MINUTE, ns, SECOND } from '../control/fixtures.ts';
import { crashing, listenedTo } from './listeners.ts';

const NO_ROLLOUT = { Update: { MaxParallel: 0 } };
const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const everyMinute = (more = {}) => ({ Type: 'batch', Periodic: { Specs: ['* * * * *'], ...more } });

async function withNode(options = {}) {
  const api = await listenedTo(options);
  return { ...api, node: await api.world.addNode() };
}

test('a cluster in which all goes well tells nothing, and never reads the outbox', async () => {
  const { run, ok, told, platform, world } = await withNode();
  const partitions = [];
  const query = platform.table.query.bind(platform.table);
  platform.table.query = (asked) => {
    partitions.push(asked.partition);
    return query(asked);
  };
  await run('web', { Count: 2 });
  await run('web', { Count: 2, image: 'two' });
  await ok('DELETE /v1/job/web');
  await world.pass(2 * MINUTE);
  expect(await told()).toEqual([]);
  expect(partitions.filter((each) => /outbox|notifications/.test(each))).toEqual([]);
});

test('a failed deployment is one event, which says why and where it rolls back to', async () => {
  const { run, ok, told, events, node, world } = await withNode();
  const group = (image) => ({ Count: 2, image, Update: { AutoRevert: true, ProgressDeadline: 0 } });
  await run('web', group('one'));
  const tasks = [crashing(world.now, 1, { state: 'dead', failed: true })];
  node.onStart = ({ version }) => (version === 1 ? { status: 'failed', tasks } : { status: 'running', healthy: true });
  await run('web', group('two'));
  await told();
  await ok('PUT /v1/job/web/evaluate', {});
  expect(await told()).toEqual(['deployment.failed']);
  expect(events[0]).toMatchObject({
    ...{ detailType: 'Deployment Failed', namespace: 'default', jobId: 'web', version: 1, revertTo: 0 },
    title: 'The deployment of version 1 of job "web" failed, and is rolled back to version 0.',
    summary: expect.stringContaining('task "t" exited with code 3'),
  });
});

describe('a crash loop', () => {
  test('of many allocations is one event, until it has paused or a new release loops too', async () => {
    const { run, ok, told, events, node, world } = await withNode();
    const crash = async (times) => {
      for (const { allocId } of node.running) node.report(allocId, { tasks: [crashing(world.now, times)] });
      return told();
    };
    await run('web', { Count: 30, ...NO_ROLLOUT });
    expect(await crash(2)).toEqual([]);
    expect(await crash(3)).toEqual(['job.crash-loop']);
    expect(events[0].summary).toContain('Task "t" exited with code 3');
    await ok('PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: 31 });
    expect(await crash(9)).toHaveLength(1);
    await run('web', { Count: 3, image: 'two', ...NO_ROLLOUT });
    expect(await crash(3)).toHaveLength(2);
    await world.outage(3 * HOUR);
    expect(await told()).toHaveLength(2);
    expect(await crash(12)).toHaveLength(3);
  });

  test('is told of the version in force while a newer one is held', async () => {
    const { run, told, node, world } = await withNode();
    await run('web', NO_ROLLOUT);
    await run('web', { image: 'two', ...NO_ROLLOUT }, { Meta: { drover_after: 'migrate' } });
    node.report(node.running[0].allocId, { tasks: [crashing(world.now, 3)] });
    expect(await told()).toEqual(['job.crash-loop']);
  });

  test('is not made of restarts that were asked for', async () => {
    const { run, told, node, world } = await withNode();
    await run('web', NO_ROLLOUT);
    for (const times of [3, 4, 9]) {
      node.report(node.running[0].allocId, { tasks: [crashing(world.now, times, { killed: true })] });
      expect(await told()).toEqual([]);
    }
  });

  test('of reschedules is told at the third failure', async () => {
    const { run, told, node, world } = await withNode();
    const ReschedulePolicy = { Delay: ns(5 * SECOND), DelayFunction: 'constant', Unlimited: true };
    await run('web', { ReschedulePolicy, ...NO_ROLLOUT });
    const counts = [];
    for (let failures = 1; failures <= 5; failures++) {
      await world.end({ ...node.running[0], nodeId: node.id }, 'failed');
      await world.pass(5 * SECOND);
      counts.push((await told()).length);
    }
    expect(counts).toEqual([0, 0, 1, 1, 1]);
  });
});

describe('a launch', () => {
  test('that fails is one event, though it crashed again and again first', async () => {
    const { run, ok, told, events, node, world } = await withNode();
    await run('report', NO_RETRY, { Type: 'batch', ParameterizedJob: {} });
    const { DispatchedJobID } = await ok('PUT /v1/job/report/dispatch', {});
    const [{ allocId }] = node.running;
    node.report(allocId, { tasks: [crashing(world.now, 3)] });
    expect(await told()).toEqual([]);
    node.report(allocId, { status: 'failed', tasks: [crashing(world.now, 4, { state: 'dead', failed: true })] });
    await ok('PUT /v1/job/report/dispatch', {});
    await world.end({ ...node.running[0], nodeId: node.id }, 'complete');
    expect(await told()).toEqual(['launch.failed']);
    expect(events[0]).toMatchObject({ jobId: DispatchedJobID, parentId: 'report' });
    expect(events[0].summary).toContain('exited with code 3');
  });

  test('is missed for an overlap, and in an outage', async () => {
    const { run, told, events, world } = await withNode();
    await run('strict', {}, everyMinute({ ProhibitOverlap: true }));
    await run('loose', {}, everyMinute());
    await world.pass(2 * MINUTE);
    await told();
    expect(events).toMatchObject([{ jobId: 'strict', cause: 'overlap', dueAt: '2026-01-01T00:02:00.000Z' }]);
    await world.outage(5 * MINUTE);
    await told();
    expect(events.filter(({ jobId }) => jobId === 'loose')).toMatchObject([
      { type: 'launch.missed', cause: 'late', dueAt: '2026-01-01T00:03:00.000Z' },
    ]);
  });
});

test('a job is told as blocked after ten minutes, once for each wait', async () => {
  const { run, ok, told, events, world } = await withNode();
  for (const waits of [1, 2]) {
    await run('big', { memory: 20_000, ...NO_ROLLOUT });
    await world.outage(9 * MINUTE);
    expect(await told()).toHaveLength(waits - 1);
    for (const minutes of [1, 10]) await world.outage(minutes * MINUTE);
    expect(await told()).toHaveLength(waits);
    await ok('DELETE /v1/job/big');
  }
  expect(events[0]).toMatchObject({ type: 'job.blocked', summary: expect.stringContaining('20000 MiB') });
});

test('a node that goes down is told each time, unless it had been drained', async () => {
  const { run, ok, told, events, world, node } = await withNode();
  await run('web');
  const spare = await world.addNode();
  await ok(`PUT /v1/node/${spare.id}/drain`, { DrainSpec: {} });
  await world.cutOff(spare);
  for (const _ of [1, 2]) {
    await world.cutOff(node);
    await told();
    await world.reconnect(node);
  }
  expect(await told()).toEqual(['node.down', 'node.down']);
  expect(events[0]).toMatchObject({ nodeId: node.id, title: 'Node n0 is down.' });
  expect(events[0].summary).toContain('1 allocation on it may or may not be running');
});

test('nothing that a task, a check or a store has said leaves the cluster, though `why` shows it', async () => {
  const { run, get, told, events, node, world } = await withNode();
  await run('web', { Count: 4, ...NO_ROLLOUT });
  const [exits, breaks, waits, denied] = node.running.map(({ allocId }) => allocId);
  const failing = (more = {}) => ({
    ...crashing(world.now, 3),
    events: [0, 1, 2].map(() => ({ type: 'Driver Failure', at: world.now, message: 'https://u:LEAK-2@x', ...more })),
  });
  const check = { id: 'c', name: 'c', service: 's', status: 'failure', mode: 'healthiness', at: world.now };
  const secret = { code: 'denied', source: 'vault', name: 'kv/db', identity: 'i', detail: 'LEAK-5' };
  node.report(exits, {
    tasks: [crashing(world.now, 3, { stderrTail: 'LEAK-1' })],
    checks: [{ ...check, output: 'LEAK-3' }],
  });
  node.report(breaks, { tasks: [failing()] });
  node.report(waits, { tasks: [{ ...crashing(0, 0), waiting: 'LEAK-4', templateWait: { code: 'other' } }] });
  node.report(denied, { tasks: [failing({ type: 'Setup Failure', secret })] });
  expect(await told()).toEqual(['job.crash-loop']);
  const leaks = (value) => [...new Set(JSON.stringify(value).match(/LEAK-\d/g))].sort();
  expect(leaks(await get('/drover/v1/job/web/why'))).toEqual(['LEAK-1', 'LEAK-2', 'LEAK-3', 'LEAK-4', 'LEAK-5']);
  expect(events[0].findings.map(({ kind }) => kind).sort()).toEqual([
    'check',
    'crash',
    'secret',
    'task-failure',
    'template',
  ]);
  expect(leaks([events, await get('/drover/v1/notifications')])).toEqual([]);
});

test('nor does what an agent said of a launch that has been collected', async () => {
  const { run, ok, get, told, events, node, world } = await withNode();
  const task = { ...crashing(0, 0), state: 'dead', failed: true };
  const failure = { type: 'Driver Failure', at: world.now, message: 'LEAK' };
  node.onStart = () => ({ status: 'failed', tasks: [{ ...task, events: [failure] }] });
  await run('report', NO_RETRY, { Type: 'batch', ParameterizedJob: {} });
  await ok('PUT /v1/job/report/dispatch', {});
  await ok('PUT /v1/system/gc');
  const incident = { type: 'launch.missed', namespace: 'default', jobId: 'report', cause: 'late', dueAt: 0 };
  await world.platform.table.write([putUnsent(incidentOf(world.now, incident))]);
  await told();
  expect((await get('/drover/v1/job/report/why')).Summary).toContain('task "t" failed: LEAK');
  expect(events.find(({ type }) => type === 'launch.missed').summary).toContain('task "t" failed: its message');
  expect(JSON.stringify(events)).not.toContain('LEAK');
});

test("nor does a node's meta, or what its driver said, of a job that is blocked", async () => {
  const { run, get, told, events, world } = await listenedTo();
  await world.addNode({ meta: { key: 'LEAK-1' } });
  await world.addNode({ meta: { key: 'x' }, drivers: [{ name: 'raw_exec', healthy: false, description: 'LEAK-2' }] });
  await run('web', NO_ROLLOUT, { Constraints: [{ LTarget: `\${meta.key}`, Operand: '=', RTarget: 'x' }] });
  await world.outage(10 * MINUTE);
  expect(await told()).toEqual(['job.blocked']);
  const leaks = (value) => [...new Set(JSON.stringify(value).match(/LEAK-\d/g))].sort();
  expect([leaks(await get('/drover/v1/job/web/why')), leaks(events)]).toEqual([['LEAK-1', 'LEAK-2'], []]);
  expect(events[0].findings[0].fix).toBe('`drover why web` finds a change that would fit.');
});

test.each([
  ['the command "/LEAK" was not found', 'its command was not found'],
  ['Failed to pull LEAK: manifest unknown', 'its image could not be pulled'],
  ['Artifact https://LEAK failed: the server answered 403', 'an artifact could not be fetched'],
  ['Template local/x failed: line 1: LEAK', 'a template could not be rendered'],
  ['LEAK', 'Driver Failure'],
])('a start that fails with `%s` is told as: %s', async (message, cause) => {
  const { run, told, events, node, world } = await withNode();
  await run('web', NO_ROLLOUT);
  const failures = Array(3).fill({ type: 'Driver Failure', at: world.now, message });
  node.report(node.running[0].allocId, { tasks: [crashing(world.now, 3, { events: failures })] });
  await told();
  expect(events[0].summary).toContain(`: ${cause} (`);
  expect(JSON.stringify(events)).not.toContain('LEAK');
});

test('a check that is refused a connection keeps the fix that `why` gives', async () => {
  const { run, told, events, node, world } = await withNode();
  await run('web', NO_ROLLOUT);
  const check = { id: 'c', name: 'c', service: 's', status: 'failure', mode: 'healthiness', at: world.now };
  const checks = [{ ...check, output: 'connect ECONNREFUSED LEAK' }];
  node.report(node.running[0].allocId, { tasks: [crashing(world.now, 3)], checks });
  await told();
  expect(events[0].findings.find(({ kind }) => kind === 'check').fix).toContain('Make the task listen');
  expect(JSON.stringify(events)).not.toContain('LEAK');
});

describe('a flood', () => {
  test('of nodes is ten events and one summary', async () => {
    const { world, told, events, get } = await listenedTo();
    const nodes = await world.addNodes(25);
    for (const node of nodes) node.silent = true;
    await world.pass(4 * MINUTE);
    expect(await told()).toEqual(Array(10).fill('node.down'));
    await world.outage(15 * MINUTE);
    expect(await told()).toHaveLength(11);
    expect(events[10]).toMatchObject({ type: 'summary', of: 'node.down', count: 15 });
    const named = [...events.flatMap(({ nodeName }) => nodeName ?? []), ...events[10].names];
    expect(named.sort()).toEqual(nodes.map(({ fingerprint }) => fingerprint.name).sort());
    expect((await get('/drover/v1/notifications')).filter(({ Folded }) => Folded)).toHaveLength(15);
  });

  test("of one job's launches hides no other job's", async () => {
    const { run, ok, told, events, node } = await withNode();
    node.onStart = () => ({ status: 'failed' });
    for (const id of ['noisy', 'quiet']) await run(id, NO_RETRY, { Type: 'batch', ParameterizedJob: {} });
    for (const id of [...Array(12).fill('noisy'), 'quiet']) await ok(`PUT /v1/job/${id}/dispatch`, {});
    await told();
    expect(events.map(({ parentId }) => parentId).sort()).toEqual(['noisy', 'noisy', 'noisy', 'quiet']);
  });
});

test('a reader is shown the notifications of its own jobs alone, and can narrow and page them', async () => {
  const { run, ok, get, send, pages, told, node, world, tokenWith } = await withNode({ acl: true });
  await ok('PUT /v1/namespace/other', {});
  node.onStart = () => ({ status: 'failed' });
  for (const Namespace of ['default', 'other']) {
    await run('report', NO_RETRY, { Namespace, Type: 'batch', ParameterizedJob: {} });
    await ok(`PUT /v1/job/report/dispatch?namespace=${Namespace}`, {});
    await told();
  }
  await world.cutOff(node);
  await told();
  const list = async (query = '', token?) =>
    (await get(`/drover/v1/notifications?${query}`, token && { token })).map(
      ({ Namespace, Type }) => Namespace || Type,
    );
  expect(await list()).toEqual(['node.down', 'other', 'default']);
  expect(await list('job=report&namespace=other')).toEqual(['other']);
  const [, { ID, Time }] = await get('/drover/v1/notifications');
  expect([await list(`until=${Time}`), await list(`since=${Time}`)]).toEqual([
    ['other', 'default'],
    ['node.down', 'other'],
  ]);
  expect((await pages('/drover/v1/notifications?per_page=2')).map(({ length }) => length)).toEqual([2, 1]);
  const token = await tokenWith('namespace "default" { policy = "read" }');
  expect(await list('', token)).toEqual(['default']);
  expect((await send(`GET /drover/v1/notification/${ID}`, undefined, { token })).status).toBe(404);
  expect(await list('', await tokenWith('node { policy = "read" }'))).toEqual(['node.down']);
});
