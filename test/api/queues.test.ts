import { describe, expect, test } from 'vitest';
import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { MAX_HELD } from '../../src/model/queue.ts';
import { getHead } from '../../src/store/heads.ts';
import { addToTally, heldRecord, orderOf, readLine, seatName } from '../../src/store/queues.ts';
import { MINUTE } from '../control/fixtures.ts';
import { ref } from '../control/world.ts';
import { apiForTest, refused, submission } from './api.ts';

const QUEUE = '/drover/v1/job/work/queue';
const limit = (most) => ({ Meta: { drover_max_running: `${most}` } });
const PARAMETERIZED = { Type: 'batch', ParameterizedJob: {} };

async function queued(count, job = PARAMETERIZED) {
  const api = await apiForTest();
  const agent = await api.world.addNode();
  await api.run('work', {}, { ...job, ...limit(1) });
  const ids = [];
  const dispatch = async () => {
    await api.platform.clock.sleep(1);
    ids.push((await api.ok('PUT /v1/job/work/dispatch', {})).DispatchedJobID);
  };
  while (ids.length < count) await dispatch();
  return { ...api, agent, ids, dispatch, why: (jobId) => api.get(`/drover/v1/job/${jobId}/why`) };
}

describe('drover_max_running', () => {
  const examined = (job, group = {}) => prepareJob(submission('work', group, job).Job);

  test.each([
    ['on a service', limit(2), {}, 'Meta.drover_max_running: limits the launches of a periodic or parameterized'],
    ['on plain batch', { Type: 'batch', ...limit(2) }, {}, 'this job is neither'],
    ['in a group', PARAMETERIZED, limit(2), 'set it in the meta of the job'],
    ['in a task', PARAMETERIZED, { task: limit(2) }, 'set it in the meta of the job'],
    ['of zero', { ...PARAMETERIZED, ...limit(0) }, {}, 'drover_max_running'],
    ['that is too high', { ...PARAMETERIZED, ...limit(10_001) }, {}, 'drover_max_running'],
    ['that is no number', { ...PARAMETERIZED, ...limit('two') }, {}, 'must be a whole number, not "two"'],
    [
      'that a dispatch could set',
      { Type: 'batch', ParameterizedJob: { MetaOptional: ['drover_max_running'] } },
      {},
      'a dispatch cannot change the limit',
    ],
  ])('is refused %s', (_, job, group, message) => {
    expect(examined(job, group).problems).toEqual([expect.stringContaining(message)]);
  });

  test('draws a warning beside prohibit_overlap', () => {
    const Periodic = { Specs: ['@daily'], ProhibitOverlap: true };
    expect(examined({ Type: 'batch', Periodic, ...limit(' 3 ') })).toMatchObject({
      job: { MaxRunning: 3 },
      warnings: [expect.stringContaining('holds only forced launches')],
    });
  });

  test('is refused on a job that only claims to be a launch', async () => {
    const { send } = await apiForTest();
    const body = submission('work', {}, { Type: 'batch', ParentID: 'other', ...limit(1) });
    expect(await send('PUT /v1/jobs', body)).toEqual(refused(400, 'drover_max_running'));
  });
});

describe('held launches', () => {
  test('are listed in pages, counted and cancelled', async () => {
    const { get, ok, send, run, ids } = await queued(4);
    const first = await get(`${QUEUE}?per_page=2`);
    expect(first).toMatchObject({
      Limit: 1,
      Held: 3,
      Running: [{ ID: ids[0] }],
      Line: [{ ID: ids[1] }, { ID: ids[2] }],
    });
    expect(await get(`${QUEUE}?next_token=${first.NextToken}`)).toMatchObject({
      Line: [{ ID: ids[3] }],
      NextToken: '',
    });
    expect(await send(`GET ${QUEUE}?next_token=x`)).toEqual(refused(400, 'not a token of this list'));
    expect((await get('/v1/job/work/summary')).Children).toEqual({ Pending: 3, Running: 1, Dead: 0 });
    expect(await ok(`DELETE ${QUEUE}`)).toEqual({ Cancelled: 3 });
    expect(await get(QUEUE)).toMatchObject({ Held: 0, Line: [], Running: [{ ID: ids[0] }] });
    expect(await get(`/drover/v1/job/${ids[1]}/outcome`)).toMatchObject({ Status: 'stopped' });
    await run('web');
    expect(await get('/drover/v1/job/web/queue')).toMatchObject({ Limit: null, Held: 0 });
    expect(await send('DELETE /drover/v1/job/web/queue')).toEqual(refused(400, 'job "web" has no queue'));
  });

  test("are pending jobs to Nomad's clients, which find them by their whole ID", async () => {
    const { get, ids } = await queued(2);
    expect((await get('/v1/jobs')).map(({ ID }) => ID)).toEqual(['work', ids[0]]);
    for (const scope of ['default', '*'])
      expect(await get(`/v1/jobs?namespace=${scope}&prefix=${ids[1]}`)).toMatchObject([
        { ID: ids[1], Status: 'pending' },
      ]);
    expect(await get(`/v1/job/${ids[1]}`)).toMatchObject({ Status: 'pending', ParentID: 'work' });
    expect(await get(`/v1/job/${ids[1]}/allocations`)).toEqual([]);
  });

  test('add nothing to what routine reads cost', async () => {
    const { platform, world, send, dispatch } = await queued(40);
    const paths = ['/v1/jobs', '/v1/job/work/summary', '/drover/v1/overview/jobs', '/drover/v1/job/work/runs'];
    const cost = async () => {
      await world.pass(5 * MINUTE);
      const before = platform.table.usage.readUnits;
      for (const path of paths) expect((await send(`GET ${path}`)).status).toBe(200);
      return platform.table.usage.readUnits - before;
    };
    const few = await cost();
    for (let more = 0; more < 60; more++) await dispatch();
    expect(await cost()).toBeLessThanOrEqual(few + 2);
  });

  test('are told by why of their place and of a seat that waits, if they have a dependency', async () => {
    const { why, ids, run, dispatch, get } = await queued(0);
    await run('work', {}, { ...PARAMETERIZED, Meta: { drover_max_running: '1', drover_after: 'setup' } });
    await dispatch();
    await dispatch();
    expect((await get(`/v1/job/${ids[1]}`)).StatusDescription).toBe('Held in the queue of job "work"');
    const [{ Summary, Details }] = (await why(ids[1])).Groups[0].Findings;
    expect(Summary).toContain('It is held, number 1 of 1');
    expect(Details.at(-1)).toBe(`Launch "${ids[0]}" keeps its seat while it waits for job "setup".`);
  });

  test('are told their place by why, and their parent stays healthy', async () => {
    const { why, ids, world, agent } = await queued(4);
    expect((await why(ids[2])).Summary).toContain(
      'It is held, number 2 of 3 in the queue of "work": the limit is 1, and 1 launch has a seat.',
    );
    expect(await why('work')).toMatchObject({ Healthy: true, Summary: expect.stringContaining('It holds 3 launches') });
    await world.cutOff(agent);
    await world.stop(ids[0]);
    const [{ Details }] = (await why(ids[1])).Groups[0].Findings;
    expect(Details.at(-1)).toContain(`Launch "${ids[0]}" keeps its seat until allocation`);
  });

  test('of a periodic job are missed only when the queue is full', async () => {
    const { world, platform, get, send } = await queued(0, { Type: 'batch', Periodic: { Specs: ['* * * * *'] } });
    await world.pass(3 * MINUTE + 10_000);
    expect((await get(QUEUE)).Held).toBe(2);
    expect(await get('/drover/v1/notifications')).toEqual([]);
    const { line } = (await getHead(platform, ref('work'))).queue;
    await platform.table.write([addToTally(ref('work'), line, MAX_HELD)]);
    await world.pass(MINUTE);
    expect(await send('PUT /v1/job/work/periodic/force')).toEqual(refused(409, 'is full'));
    await platform.table.write([addToTally(ref('work'), line, -MAX_HELD)]);
    expect(await get('/drover/v1/job/work/runs?status=skipped')).toMatchObject([{ Cause: 'the queue was full' }]);
    expect(JSON.stringify(await get('/drover/v1/notifications'))).toContain('its queue was full');
  });
});

test('operator check finds a lost seat, a false tally and a place without a launch, which the queue then drops', async () => {
  const { world, platform, ids } = await queued(2);
  const { table } = platform;
  const details = async () => (await world.violations()).map(({ detail }) => detail);
  const { line } = (await getHead(platform, ref('work'))).queue;
  const key = { pk: 'queue#default#work', sk: seatName(ids[0]) };
  const seat = await table.get(key);
  await table.write([{ kind: 'delete', key }, addToTally(ref('work'), line, 1)]);
  expect(await details()).toEqual([
    `the queue of job work lacks the seat of ${ids[0]}`,
    'the queue of job work has a tally of 2 and holds 1',
    'the queue of job work holds launches while a seat is free',
  ]);
  const [held] = await readLine(platform, ref('work'), line, { limit: 1 });
  const ghost = { ...held, jobId: 'ghost', since: 1 };
  const place = { pk: key.pk, sk: `line#${line}#${orderOf(ghost)}` };
  await table.write([seat, heldRecord.item(place, ghost)].map((item) => ({ kind: 'put', item })));
  expect(await details()).toEqual(['the queue of job work has a place for ghost, which is not there']);
  await world.end(world.running(ids[0])[0], 'complete');
  expect(world.running(ids[1])).toHaveLength(1);
});
