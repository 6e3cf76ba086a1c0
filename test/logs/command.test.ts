import { expect, test } from 'vitest';
import { inTurn, refusal, scriptedApi, uuid } from '../cli/scripted-api.ts';

const LIST = 'GET /drover/v1/job/web/logs';
const PARTS = 'GET /drover/v1/job/web/log-parts';
const JOB = { 'GET /v1/job/web': { ID: 'web', TaskGroups: [{ Name: 'g', Tasks: [{ Name: 't' }] }] } };

const iso = (agoMs = 0) => new Date(Date.now() - agoMs).toISOString();
const allocation = (id, more = {}) => ({
  ID: uuid(id),
  JobID: 'web',
  NodeID: uuid('0'),
  Tasks: ['t'],
  CreatedAt: iso(60_000),
  ...more,
});
const part = (text, end = Buffer.byteLength(text), Left = 0) => ({ Data: btoa(text), Offset: end, Left });
const namedIn = (response) => new URL(response.req.url, 'http://localhost').searchParams.getAll('log');

test('a job of 500 allocations takes one call for each node, four at a time, and is printed in order', async () => {
  const ids = Array.from({ length: 500 }, (_, n) => (0x1000 + n).toString(16));
  const Allocations = ids.map((id, n) => allocation(id, { NodeID: uuid(`${10 + (n % 25)}`) }));
  let [open, most] = [0, 0];
  const api = await scriptedApi({
    ...JOB,
    [LIST]: { Allocations, Now: iso() },
    [PARTS]: (_, response) => {
      most = Math.max(most, ++open);
      const Parts = namedIn(response).map((name) => part(name.includes('stdout') ? 'hello\n' : ''));
      setImmediate(() => response.end(JSON.stringify({ Parts }), () => open--));
    },
  });
  const { stdout } = await api.drover('job logs web');
  expect(stdout).toBe(ids.map((id) => `[${id}0000 t] hello\n`).join(''));
  expect([api.seen.length, most <= 4]).toEqual([2 + 25, true]);
});

test('what a node no longer has comes from the archive, and what cannot be known is said', async () => {
  const ended = { EndedAt: iso(1000) };
  const Allocations = [
    allocation('a', ended),
    allocation('b', { ...ended, CreatedAt: iso(2000) }),
    allocation('c', { NodeID: uuid('1') }),
  ];
  const archived =
    (text) =>
    ({ query }, response) =>
      query.type === 'stdout'
        ? part(text)
        : refusal(503, 'node is gone, and the archive has nothing more of this log')({}, response);
  const api = await scriptedApi({
    ...JOB,
    [LIST]: { Allocations, MoreEnded: true, Now: iso() },
    [PARTS]: ({ query }) =>
      query.node_id === uuid('1')
        ? { Fault: 'unreachable', Reason: 'node 1 is down' }
        : { Parts: [null, null, null, null] },
    ...Object.fromEntries(
      ['a', 'b', 'c'].map((id) => [`GET /v1/client/fs/logs/${uuid(id)}`, archived(`skip\nfrom ${id}`)]),
    ),
  });
  const { code, stdout, stderr } = await api.drover('job logs --since 30s --grep ^from web');
  expect([code, stdout]).toEqual([0, '[a0000000 t] from a\n[b0000000 t] from b\n[c0000000 t] from c\n']);
  expect(stderr.trim().split('\n').sort()).toEqual([
    expect.stringContaining('only the last 20 are shown'),
    expect.stringContaining('behind or missing: node 1 is down'),
    expect.stringContaining('[a0000000 t] may have lines from before --since'),
    expect.stringContaining('[c0000000 t] may have lines from before --since'),
  ]);
});

test('an older agent is followed one log at a time, from its last lines', async () => {
  const log = { text: 'one\ntwo\nthr' };
  const api = await scriptedApi({
    ...JOB,
    [LIST]: () => ({ Allocations: [allocation('a')], Now: iso() }),
    [PARTS]: { Fault: 'old-agent' },
    [`GET /v1/client/fs/logs/${uuid('a')}`]: ({ query }) =>
      part(log.text.slice(query.origin === 'end' ? 0 : query.offset), log.text.length),
  });
  const running = api.launch('job logs -f -n 2 --stdout web');
  await expect.poll(running.stdout).toBe('[a0000000 t] two\n');
  log.text += 'ee\n';
  await expect.poll(running.stdout, { timeout: 20_000 }).toBe('[a0000000 t] two\n[a0000000 t] three\n');
  running.interrupt();
  expect([await running.done, running.stderr()]).toEqual([130, '']);
});

test('a task that starts while its job is followed is read from its first line, however long it had waited', async () => {
  const listed = (Tasks) => () => ({ Allocations: [allocation('a', { Tasks })], Now: iso() });
  const api = await scriptedApi({
    ...JOB,
    [LIST]: inTurn(listed([]), listed(['t'])),
    [PARTS]: { Parts: [{ ...part('first\n'), Final: true }] },
  });
  const running = api.launch('job logs -f --stdout web');
  await expect.poll(running.stdout, { timeout: 20_000 }).toBe('[a0000000 t] first\n');
  expect(api.calls(PARTS)[0].query.log).toBe(`${uuid('a')}.stdout.0.t`);
});

test('with no ended allocation asked for, it does not say that none has run', async () => {
  const api = await scriptedApi({ ...JOB, [LIST]: { Allocations: [], MoreEnded: true, Now: iso() } });
  expect((await api.drover('job logs --ended 0 web')).stderr).toContain('No task of job "web" is running');
});

test.each([
  ['job logs --grep ( web', '--grep takes a regular expression'],
  ['job logs --task x web', 'Job "web" has no task "x". Its tasks are: t'],
  ['job logs --ended 1001 web', '--ended takes up to 1000'],
  ['job logs --since soon web', 'must be an age'],
])('`%s` is refused with its cause', async (command, cause) => {
  expect(await (await scriptedApi(JOB)).drover(command)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(cause),
  });
});
