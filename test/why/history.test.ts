import { expect, test } from 'vitest';
import { dispatchJob } from '../../src/control/jobs/launch.ts';
import { scaleJob } from '../../src/control/jobs/scale.ts';
import { archiveLog } from '../../src/control/relay/log-archives.ts';
import { UNDECLARED_CAPABILITIES } from '../../src/model/capabilities.ts';
import { HOUR, jobOf, MINUTE, NO_ROLLOUT, ns, SECOND } from '../control/fixtures.ts';
import { ref, worldForTest } from '../control/world.ts';
import { get, toldTo, why } from './ask.ts';
import { CHECKED, crashed, event, task } from './reports.ts';

const NO_RETRY = { Update: null, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const row = async (world, id) =>
  JSON.parse((await get(world, '/drover/v1/overview/jobs')).body).find(({ ID }) => ID === id);

async function nightly() {
  const world = worldForTest({ startAt: Date.UTC(2026, 0, 1) + HOUR - MINUTE });
  const agent = await world.addNode();
  agent.onStart = () => crashed(world);
  await world.run(jobOf('report', NO_RETRY, { Type: 'batch', Periodic: { Specs: ['0 1 * * *'] } }));
  await world.pass(2 * MINUTE);
  return { world, agent };
}

test('a periodic job whose last launch failed says how, until a later launch succeeds', async () => {
  const { world, agent } = await nightly();
  const answer = await why(world, 'report');
  expect(answer).toMatchObject({
    Healthy: false,
    Summary: expect.stringMatching(/^The last launch of job "report" failed: task "t" exited with code 3 in /),
    findings: [{ Kind: 'launch-failed', JobID: expect.stringMatching(/^report\/periodic-/) }],
  });
  expect(answer.findings[0].Details.join()).toContain('password rejected');
  expect(await row(world, 'report')).toMatchObject({ Healthy: false, Finding: { Kind: 'launch-failed' } });

  await world.outage(12 * HOUR);
  expect((await why(world, 'report')).Summary).toBe(answer.Summary);
  agent.onStart = () => ({ status: 'complete' });
  await world.outage(12 * HOUR);
  expect((await why(world, 'report')).Healthy).toBe(true);
  await world.outage(5 * HOUR);
  expect(await world.view(answer.findings[0].JobID)).toBeUndefined();
});

test('a launch that bars the next ones is named', async () => {
  const world = worldForTest();
  await world.addNode();
  const Periodic = { Specs: ['* * * * *'], ProhibitOverlap: true };
  await world.run(jobOf('report', NO_RETRY, { Type: 'batch', Periodic }));
  await world.pass(1.5 * MINUTE);
  expect((await why(world, 'report')).Summary).toMatch(/Until "report\/periodic-\d+" ends, `prohibit_overlap` passes/);
});

test('the launches of a purged job are not held against the next of its name', async () => {
  const { world } = await nightly();
  const { job } = await world.view('report');
  await world.stop('report', { purge: true });
  await world.run(job);
  expect((await why(world, 'report')).Healthy).toBe(true);
});

test('a dispatched job that crashes while it still has attempts is told by its parent', async () => {
  const world = worldForTest();
  (await world.addNode()).onStart = () => crashed(world);
  await world.run(jobOf('encode', { Update: null }, { Type: 'batch', ParameterizedJob: {} }));
  await world.after(dispatchJob(world, ref('encode'), { payload: new Uint8Array(), meta: {} }));
  expect((await why(world, 'encode')).Summary).toMatch(/^Launch "encode\/dispatch-.*" is in trouble: task "t" exited/);
});

const QUICK = { HealthyDeadline: ns(20 * SECOND), ProgressDeadline: ns(25 * SECOND) };

async function failedUpdate(update, reportOf, group = {}) {
  const world = worldForTest();
  const agent = await world.addNode();
  const settings = { Count: 3, Update: { ...QUICK, ...update }, ...group };
  await world.run(jobOf('web', settings));
  const well = agent.onStart;
  agent.onStart = ({ version }) => (version === 1 ? reportOf(world) : well());
  await world.run(jobOf('web', { ...settings, image: 'two' }));
  await world.pass(28 * SECOND);
  return { world, agent, well };
}

const unhealthy = (patch) => () => ({ status: 'running', healthy: false, ...patch });
const FAILING = { id: 'c', name: 'alive', service: 'web', status: 'failure', mode: 'healthiness', output: '', at: 0 };
const LATE = {
  type: 'Alloc Unhealthy',
  at: 0,
  message: 'Unhealthy at healthy_deadline of 20s: task "t" is not running',
};

test.each([
  ['a crash', crashed, /task "t" exited with code 3 in allocation/],
  ['a check', unhealthy({ checks: [{ ...FAILING, statusCode: 503 }] }), /check "alive" .* failing with status 503/],
  ['a deadline', unhealthy({ tasks: [task({ events: [LATE] })] }), /was unhealthy at healthy_deadline of 20s/],
  ['nothing that a node reported', unhealthy({}), /no allocation became healthy within the progress deadline/],
])('after an automatic revert for %s, the cause is told', async (_, reportOf, cause) => {
  const { world } = await failedUpdate({ AutoRevert: true }, reportOf, CHECKED);
  const { Healthy, Summary, kinds } = await why(world, 'web');
  expect(Summary).toMatch(
    /^Job "web" is healthy: 3 of 3 running\. Version 1 failed, and was rolled back to version 0: /,
  );
  expect(Summary).toMatch(cause);
  expect([Healthy, kinds]).toEqual([true, ['reverted']]);
});

test('a rollout that failed for want of room blames that, and not the job', async () => {
  const world = worldForTest();
  await world.addNode({ memory: 1500 });
  await world.run(jobOf('web', { Count: 2, memory: 1000 }));
  await world.pass(11 * MINUTE);
  expect((await why(world, 'web')).findings.at(-1)).toMatchObject({
    Summary: 'The rollout of version 0 failed, with 1 of 2 healthy: only 1 of its allocations could be placed.',
    Fix: 'Run the job again once there is room.',
  });
});

test('a scale does not hide the revert before it', async () => {
  const { world } = await failedUpdate({ AutoRevert: true }, crashed);
  await world.after(scaleJob(world, ref('web'), { group: 'g', count: 4, message: '', error: false }));
  expect((await why(world, 'web')).Summary).toMatch(/4 of 4 running\. Version 1 failed, and was rolled back .*: task/);
});

test("an older agent's verdict is waited on, with a reason", async () => {
  const world = worldForTest();
  await world.addNode({ capabilities: UNDECLARED_CAPABILITIES });
  await world.run(jobOf('web'));
  expect((await why(world, 'web')).Summary).toMatch(/counts as healthy if it stays up for 8s more\.$/);
});

test('a dead canary is the cause of a failed rollout, and not a present fault', async () => {
  const { world } = await failedUpdate({ Canary: 1 }, crashed);
  const { Summary, kinds } = await why(world, 'web');
  expect(Summary).toMatch(/3 of 3 running\. The rollout of version 1 failed, with 0 of 3 healthy: task "t" exited/);
  expect(kinds).toEqual(['rollout-failed']);
});

test('a dead allocation is not blamed once all the replacements run', async () => {
  const { world, agent, well } = await failedUpdate({ MaxParallel: 3 }, crashed);
  expect((await why(world, 'web')).kinds).toEqual(['crash', 'reschedule', 'rollout-failed']);
  agent.onStart = well;
  await world.pass(2 * MINUTE);
  expect(await why(world, 'web')).toMatchObject({
    Healthy: true,
    Summary: expect.stringMatching(/^Job "web" is healthy: 3 of 3 running\. Version 1 is not marked stable/),
    kinds: ['recovered'],
  });
});

test.each([
  ['is dead', (world) => crashed(world, { exitCode: 137, outOfMemory: true }), ['resource']],
  [
    'still restarts',
    (world) => ({ tasks: [task({ restarts: 1, events: [event(world, 'Terminated', { outOfMemory: true })] })] }),
    ['resource', 'crash'],
  ],
])('a new version that does not fit is the answer, when the old one %s', async (_, reportOf, expected) => {
  const world = worldForTest();
  const agent = await world.addNode();
  await world.run(jobOf('oom'));
  agent.report((await world.live('oom'))[0].id, reportOf(world));
  await world.settle();
  await world.run(jobOf('oom', { memory: 9_999_999 }));
  const { Summary, kinds, findings } = await why(world, 'oom');
  expect(Summary).toContain('It needs 9999999 MiB of memory');
  expect(kinds).toEqual(expected);
  expect(findings.map(({ Fix }) => Fix).join()).not.toContain('Raise');
});

test('the end of stdout is quoted, across runs, to a token that may read logs', async () => {
  const world = worldForTest();
  const agent = await world.addNode();
  await world.run(jobOf('web', NO_ROLLOUT));
  const [{ id: allocId }] = await world.live('web');
  const log = { ...ref('web'), allocId, task: 't', stream: 'stdout' };
  for (const [offset, text] of [
    [0, 'starting\n'],
    [5, 'ing\nFATAL: no config\n'],
  ]) {
    await archiveLog(world.platform, agent.id, { ...log, offset, data: Buffer.from(text).toString('base64') });
  }
  agent.report(allocId, crashed(world));
  await world.settle();
  expect((await why(world, 'web')).findings[0].Details).toContain('The end of its stdout:\nstarting\nFATAL: no config');
  expect(await toldTo(world, { default: ['read-job'] }, ref('web'))).not.toContain('FATAL');
});
