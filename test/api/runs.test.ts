import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { sweepExpired } from '../../src/control/history/expiry.ts';
import { withheldAmong } from '../../src/control/relay/logged-allocations.ts';
import { RUN_RETENTION_MS } from '../../src/model/run.ts';
import { putStretch } from '../../src/store/log-archives.ts';
import { putTails } from '../../src/store/log-tails.ts';
import { HOUR, MINUTE } from '../control/fixtures.ts';
import { apiForTest, refused, submission } from './api.ts';

const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const MIB = 1024 * 1024;
const EVERY_HOUR = { Specs: ['0 * * * *'] };

async function cluster(options = {}) {
  const api = await apiForTest(options);
  const { platform, world } = api;
  const node = await world.addNode();
  return {
    ...api,
    node,
    batch: (id, group = {}, job = {}) => api.run(id, { ...NO_RETRY, ...group }, { Type: 'batch', ...job }),
    runs: (job, query = '') => api.get(`/drover/v1/job/${job}/runs?${query}`),
    collect: () => api.ok('PUT /v1/system/gc'),

    /** The newest task writes to its log, and exits. */
    async exit(exitCode, more = {}) {
      const { allocId } = node.running.at(-1);
      await putStretch(platform, { allocId, task: 't', stream: 'stderr' }, 0, Buffer.from('no such table\n'));
      const events = [{ type: 'Terminated', at: world.now, message: '', exitCode, ...more }];
      const task = { name: 't', state: 'dead', failed: exitCode !== 0, restarts: 0, events, peakBytes: 70 * MIB };
      node.report(allocId, { status: exitCode === 0 ? 'complete' : 'failed', tasks: [task] });
      await world.settle();
      return allocId;
    },

    /** Runs the hourly sweep, at the first hour after so long. */
    async sweepAfter(ms) {
      const now = vi.spyOn(platform.clock, 'now').mockReturnValue(Math.ceil((world.now + ms) / HOUR) * HOUR);
      await sweepExpired(platform);
      now.mockRestore();
    },
  };
}

const logOf = (id) => `GET /v1/client/fs/logs/${id}?task=t&type=stderr&plain=true`;

describe('a finished allocation', () => {
  test('leaves a record that is found at once after its collection, with its logs and its explanation', async () => {
    const { batch, exit, runs, collect, send, get, node } = await cluster();
    await batch('report');
    expect(await runs('report')).toMatchObject([{ Status: 'running', EndedAt: null }]);
    const id = await exit(137, { signal: 9, outOfMemory: true });
    await collect();
    expect([(await send(`GET /v1/allocation/${id}`)).status, (await send('GET /v1/job/report')).status]).toEqual([
      404, 404,
    ]);

    const facts = { AllocID: id, NodeID: node.id, Status: 'failed', ExitCode: 137, PeakMemoryBytes: 70 * MIB };
    expect(await runs('report')).toMatchObject([{ ...facts, Cause: 'task "t" ran out of memory' }]);
    expect(await get(`/drover/v1/runs?prefix=${id.slice(0, 3)}`)).toMatchObject([facts]);
    expect((await send(logOf(id))).text).toBe('no such table\n');
    expect(await send(logOf(id).replace('stderr', 'stdout'))).toMatchObject({ status: 200, text: '' });
    expect(await send(logOf(id).replace('task=t', 'task=u'))).toEqual(refused(400, 'there is t'));
    for (const path of ['job/report', `allocation/${id}`]) {
      expect(await get(`/drover/v1/${path}/why`)).toMatchObject({
        Healthy: false,
        Summary: expect.stringContaining('failed: task "t" ran out of memory'),
        Groups: [
          {
            Findings: [
              {
                Details: expect.arrayContaining(['The end of its stderr:\nno such table']),
                Fix: expect.stringContaining('above 100 MiB'),
              },
            ],
          },
        ],
      });
    }
  });

  test('has its logs deleted on request once it is collected, with what its node still holds of them', async () => {
    const { batch, exit, runs, collect, send, get, ok, platform, node } = await cluster();
    await batch('report');
    const id = await exit(1);
    const tail = { namespace: 'default', jobId: 'report', allocId: id, task: 't', stream: 'stderr', offset: 0 };
    await putTails(platform, node.id, gzipSync(JSON.stringify([{ ...tail, latin1: 'no such' }])));
    const deletion = `DELETE /drover/v1/allocation/${id}/logs`;
    expect(await send(deletion)).toEqual(refused(409, 'system gc'));
    expect(await withheldAmong(platform, [id])).toEqual(new Set());
    await collect();
    expect(await withheldAmong(platform, [id])).toEqual(new Set());
    await ok(deletion);
    await ok(deletion);
    expect(await withheldAmong(platform, [id])).toEqual(new Set([id]));
    expect(await platform.blobs.list(`logs/${id}/`)).toEqual([]);
    expect(await send(logOf(id))).toMatchObject({ status: 200, text: '' });
    expect(JSON.stringify(await get(`/drover/v1/allocation/${id}/why`))).not.toMatch(/no such|alloc logs/);
    expect(await runs('report')).toMatchObject([{ Status: 'failed', LogsDeleted: true }]);
    const entries = await get('/drover/v1/audit?job=report');
    expect(entries.filter(({ Action }) => Action === 'allocation.delete-logs')).toHaveLength(1);
  });

  test('has one record, though the reply to its end is lost and the report comes again', async () => {
    const { batch, runs, node, platform, world } = await cluster();
    await batch('report');
    node.report(node.running[0].allocId, { status: 'complete' });
    const write = platform.table.write.bind(platform.table);
    const losing = vi.spyOn(platform.table, 'write').mockImplementation(async (operations) => {
      await write(operations);
      if (operations.some(({ item }) => item?.kind === 'run')) throw new Error('reset');
    });
    await expect(node.sync()).rejects.toThrow('reset');
    losing.mockRestore();
    await world.pass(MINUTE);
    expect(await runs('report')).toMatchObject([{ Status: 'complete' }]);
  });

  test('is shown as lost while its node is down, and has its record once that is retired', async () => {
    const { run, runs, node, world, ok } = await cluster();
    await run('web', { Disconnect: { LostAfter: 1e9 } });
    await world.cutOff(node);
    await world.pass(10_000);
    expect(await runs('web', 'status=lost')).toMatchObject([{ EndedAt: null }]);
    await ok(`PUT /v1/node/${node.id}/purge`);
    expect(await runs('web', 'status=lost')).toMatchObject([{ NodeName: 'n0', EndedAt: expect.any(String) }]);
  });

  test('is not shown after 30 days, and its logs go with the sweep of its record', async () => {
    const { batch, exit, runs, collect, send, platform, world, sweepAfter } = await cluster();
    await batch('report');
    const id = await exit(0);
    await collect();
    await world.pass(MINUTE);
    await sweepAfter(RUN_RETENTION_MS - 2 * HOUR);
    expect(await platform.blobs.list('logs/')).toHaveLength(1);

    const now = vi.spyOn(platform.clock, 'now').mockReturnValue(world.now + RUN_RETENTION_MS);
    expect([await runs('report'), (await send(logOf(id))).status]).toEqual([[], 404]);
    now.mockRestore();
    await sweepAfter(RUN_RETENTION_MS + HOUR);
    expect([await runs('report'), await platform.blobs.list('logs/')]).toEqual([[], []]);
  });

  test('keeps its logs for as long as it outlives its record', async () => {
    const { batch, exit, collect, platform, world, sweepAfter, ok } = await cluster();
    await batch('report');
    await ok('PUT /v1/job/report/versions/kept/tag', {});
    await exit(0);
    await world.pass(MINUTE);
    await sweepAfter(RUN_RETENTION_MS + HOUR);
    expect(await platform.blobs.list('logs/')).toHaveLength(1);
    await world.outage(RUN_RETENTION_MS + HOUR);
    await ok('DELETE /v1/job/report?purge=true');
    await collect();
    expect(await platform.blobs.list('logs/')).toEqual([]);
  });

  test("is under its namespace's rules, and is not left to a later namespace of that name", async () => {
    const { ok, send, get, exit, collect, tokenWith, world, platform } = await cluster({ acl: true });
    await ok('PUT /v1/namespace/team', {});
    await ok('PUT /v1/jobs?namespace=team', submission('report', NO_RETRY, { Type: 'batch' }));
    const id = await exit(1);
    await collect();
    await world.pass(MINUTE);
    const [stranger, reader] = [
      await tokenWith('namespace "default" { policy = "write" }'),
      await tokenWith('namespace "team" { policy = "read" }'),
    ];
    for (const line of [
      logOf(id),
      `GET /drover/v1/allocation/${id}/why`,
      'GET /drover/v1/job/report/runs?namespace=team',
    ])
      expect((await send(line, undefined, { token: stranger })).status, line).toBe(403);
    for (const query of ['', `&prefix=${id}`]) {
      expect(await get(`/drover/v1/runs?namespace=*${query}`, { token: stranger })).toEqual([]);
      expect(await get(`/drover/v1/runs?namespace=*${query}`, { token: reader })).toHaveLength(1);
    }
    expect((await send(logOf(id), undefined, { token: reader })).status).toBe(403);
    expect(JSON.stringify(await get(`/drover/v1/allocation/${id}/why`, { token: reader }))).not.toContain(
      'no such table',
    );

    await ok('DELETE /v1/namespace/team');
    await ok('PUT /v1/namespace/team', {});
    expect([await get('/drover/v1/runs?namespace=team'), (await send(logOf(id))).status]).toEqual([[], 404]);
    expect(await get('/drover/v1/job/report/logs?namespace=team')).toMatchObject({ Allocations: [] });
    expect(await withheldAmong(platform, [id])).toEqual(new Set([id]));
  });
});

describe("a parent's runs", () => {
  test('are its launches: made, skipped and missed, newest first, in pages', async () => {
    const { batch, exit, runs, collect, world, pages, get } = await cluster();
    await batch('nightly', {}, { Periodic: { ...EVERY_HOUR, ProhibitOverlap: true } });
    const advance = async (hours) => {
      await world.outage(hours * HOUR);
      await world.pass(20_000);
    };
    await advance(1);
    await advance(1);
    expect(await get('/drover/v1/job/nightly/why')).toMatchObject({
      Healthy: true,
      Summary: expect.stringContaining('Its last launch was skipped'),
    });
    await exit(0);
    await advance(3);
    const failed = await exit(3);
    await collect();
    expect((await get('/drover/v1/job/nightly/why')).Summary).toContain('failed: task "t" exited with code 3');
    await advance(1);

    const hourOf = ({ JobID }) => new Date(JobID.split('-').at(-1) * 1000).getUTCHours();
    const listed = await runs('nightly');
    expect(listed.map((run) => [hourOf(run), run.Status])).toEqual([
      [6, 'running'],
      [5, 'failed'],
      [3, 'missed'],
      [2, 'skipped'],
      [1, 'complete'],
    ]);
    expect(listed[1]).toMatchObject({ AllocID: failed, ExitCode: 3, PeakMemoryBytes: 70 * MIB, Allocations: 1 });
    expect(listed[2].Cause).toContain('up to 2026-01-01T04:00:00Z');
    expect(listed[3].Cause).toContain(`${listed[4].JobID} had not finished`);
    expect((await pages('/drover/v1/job/nightly/runs?per_page=1')).flat()).toEqual(listed);
    expect(await runs('nightly', 'since=2026-01-01T02:00:00Z&until=2026-01-01T03:00:00Z')).toEqual(listed.slice(2, 4));
    expect(await runs(listed[1].JobID)).toMatchObject([{ Kind: 'allocation', AllocID: failed }]);
    expect(await runs(listed[3].JobID)).toEqual([listed[3]]);
    expect((await get(`/drover/v1/job/${listed[3].JobID}/why`)).Summary).toContain('was skipped');
    expect(await get('/drover/v1/runs?status=failed,missed')).toEqual(expect.arrayContaining(listed.slice(1, 3)));
    expect(await get('/drover/v1/runs')).toHaveLength(4);
  });

  test('keep one record of a launch that is run again', async () => {
    const { batch, exit, runs, ok } = await cluster();
    await batch('greet', {}, { ParameterizedJob: {} });
    const { DispatchedJobID } = await ok('PUT /v1/job/greet/dispatch', {});
    await exit(1);
    await ok(`PUT /v1/job/${DispatchedJobID}/evaluate`, { EvalOptions: { ForceReschedule: true } });
    expect(await runs('greet')).toMatchObject([{ Status: 'running' }]);
    await exit(0);
    expect(await runs('greet')).toMatchObject([{ JobID: DispatchedJobID, Status: 'complete', Allocations: 2 }]);
  });
});

test.each([
  ['a launch', { ParameterizedJob: {} }],
  ['a job', {}],
])('%s that never finds a node says why, while it waits and after its purge', async (_, job) => {
  const { batch, runs, ok, collect } = await cluster();
  await batch('huge', { memory: 20_000 }, job);
  const id = job.ParameterizedJob ? (await ok('PUT /v1/job/huge/dispatch', {})).DispatchedJobID : 'huge';
  expect(await runs('huge')).toMatchObject([
    { Status: 'pending', Cause: expect.stringMatching(/waits for a node.*memory/) },
  ]);
  await ok(`DELETE /v1/job/${id}?purge=true`);
  await collect();
  expect(await runs('huge')).toMatchObject([
    { JobID: id, Status: 'unplaced', Cause: expect.stringMatching(/stopped while 1 allocation waited.*memory/) },
  ]);
});

test.each([
  ['status=broken', 'status'],
  ['since=yesterday', 'since: expected a time'],
  ['since=2026-01-02T00:00:00Z&until=2026-01-01T00:00:00Z', 'later than until'],
  ['prefix=web', "start of an allocation's ID"],
  ['next_token=a%23b', 'next_token'],
])('a list of runs with %s is refused', async (query, cause) => {
  expect(await (await apiForTest()).send(`GET /drover/v1/runs?${query}`)).toEqual(refused(400, cause));
});

test("a crash loop's first cause is kept in the table for an agent that sends only its last events", async () => {
  const { batch, node, world, get, runs } = await cluster();
  await batch('report');
  const { allocId } = node.running[0];
  const events = [];
  const happen = (type, more) => events.push({ type, at: world.now, message: type, ...more });
  for (let restarts = 1; restarts <= 8; restarts++) {
    happen('Started');
    happen('Terminated', { exitCode: restarts === 1 ? 3 : 1 });
    happen('Restarting');
    node.report(allocId, {
      tasks: [{ name: 't', state: 'pending', failed: false, restarts, events: events.slice(-10) }],
    });
    await world.pass(1000);
  }
  const { Events } = (await get(`/v1/allocation/${allocId}`)).TaskStates.t;
  expect(Events.map(({ Type }) => Type)).toEqual(['Terminated', ...events.slice(-9).map(({ type }) => type)]);
  expect(Events[0].Details).toEqual({ exit_code: '3', first_failure: 'true' });
  expect(JSON.stringify(await get('/drover/v1/job/report/why'))).toMatch(/At first, \w+ ago, it exited with code 3/);

  node.report(allocId, {
    status: 'failed',
    tasks: [{ name: 't', state: 'dead', failed: true, restarts: 8, events: events.slice(-10) }],
  });
  await world.settle();
  expect((await runs('report'))[0].Cause).toBe(
    'task "t" exited with code 1 after 8 restarts; at first it exited with code 3',
  );
});
