import { expect, test } from 'vitest';
import { clusterForTest } from '../snapshot/cluster.ts';
import { inTurn, scriptedApi } from './scripted-api.ts';

const JOB = JSON.stringify({
  ID: 'web',
  TaskGroups: [{ Name: 'g', Tasks: [{ Name: 't', Driver: 'raw_exec', Config: { command: 'true' } }] }],
});
const held = (State, more = {}) => ({ Held: true, Jobs: [{ ID: 'migrate', State, Words: `is ${State}` }], ...more });

test.each([
  ['service', held('succeeded', { Held: false, DeploymentID: 'd1' }), 0, /is running.\n.*is succeeded.\n.*successful/s],
  ['service', held('failed'), 1, /stays held/],
  ['service', held('missing'), 2, /stays held/],
  ['service', held('running', { Version: 1 }), 1, /was changed while it was held/],
  ['batch', held('failed'), 0, /is held, and starts by itself/],
])('job run follows the hold of a %s job to %j', async (Type, last, code, words) => {
  const api = await scriptedApi({
    'PUT /v1/jobs': { EvalID: 'e1' },
    'GET /v1/evaluation/e1': { ID: 'e1', JobID: 'web', Type, Status: 'complete', DroverHeldFor: ['migrate'] },
    'GET /v1/evaluation/e1/allocations': [],
    'GET /drover/v1/job/web/dependencies': inTurn(held('running'), last),
    'GET /v1/deployment/d1': { ID: 'd1', JobID: 'web', Status: 'successful' },
  });
  expect(await api.drover('job run -', { input: JOB })).toMatchObject({ code, stdout: expect.stringMatching(words) });
});

test('dispatch --wait gives up on a queued launch whose dependency has failed', async () => {
  const { run, world, drover } = await clusterForTest();
  await run('migrate', { ReschedulePolicy: { Attempts: 0, Unlimited: false } }, { Type: 'batch' });
  await world.end((await world.live('migrate'))[0], 'failed');
  const Meta = { drover_after: 'migrate', drover_max_running: '1' };
  await run('mail', {}, { Type: 'batch', ParameterizedJob: {}, Meta });
  expect(await drover('job dispatch --wait mail')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Job "migrate" has failed.\n.*stays held/),
  });
});
