import { expect, test } from 'vitest';
import { PAGE_HAPPENINGS } from '../../src/control/history/timeline/read.ts';
import { HOUR, MINUTE, SECOND } from '../control/fixtures.ts';
import { apiForTest, refused, submission } from './api.ts';

const CLUSTER = '/drover/v1/timeline';
const REVERTS = {
  Update: { AutoRevert: true, ProgressDeadline: 0 },
  ReschedulePolicy: { Attempts: 0, Unlimited: false },
};
const iso = (time) => new Date(time).toISOString();
const told = ({ Entries }) => Entries.map(({ Summary, Actor }) => (Actor ? `${Summary}: ${Actor.Name}` : Summary));

function crashed(at) {
  const events = [{ type: 'Terminated', at, message: 'Exit Code: 3', exitCode: 3 }];
  return { status: 'failed', healthy: false, tasks: [{ name: 't', state: 'dead', failed: true, restarts: 0, events }] };
}

/** A good version, a bad one by a pipeline that is rolled back, and a node that goes down. */
async function badNight() {
  const api = await apiForTest({ acl: true, indexLagMs: 0 });
  const { world } = api;
  const [agent, spare] = [await world.addNode(), await world.addNode({ pool: 'spare' })];
  agent.onStart = ({ version }) => (version === 1 ? crashed(world.now) : { status: 'running', healthy: true });
  const { SecretID: token } = await api.ok('PUT /v1/acl/token', { Name: 'pipeline', Type: 'management' });
  for (const image of ['one', 'two']) {
    await world.pass(MINUTE);
    await api.ok('PUT /v1/jobs', submission('web', { image, ...REVERTS }), { token });
  }
  await world.pass(MINUTE);
  await api.ok('PUT /v1/var/db', { Items: { password: 'hunter2' } }, { token });
  await world.cutOff(spare);
  await world.pass(MINUTE);
  return api;
}

test('a timeline tells once of each thing, with its author, and outlasts the records of the job', async () => {
  const { get, ok, world } = await badNight();
  const all = await get(CLUSTER);
  expect(told(all).map((line) => line.replace(/ [\da-f]{8} /, ' ID '))).toMatchInlineSnapshot(`
    [
      "Node n1 is down",
      "Variable "db" was written: pipeline",
      "The deployment of version 1 of job "web" failed, and is rolled back to version 0",
      "The deployment of version 2 of job "web" succeeded",
      "Allocation ID of job "web" failed on node "n0"",
      "Job "web" was submitted: pipeline",
      "The deployment of version 0 of job "web" succeeded",
      "Job "web" was submitted: pipeline",
      "Node "n0" joined",
      "Node "n1" joined",
      "Token "pipeline" was created: Management token of the deployment",
    ]
  `);
  expect(JSON.stringify(all)).not.toContain('hunter2');
  expect(told(await get(`${CLUSTER}/job/web?view=changes`))).toMatchInlineSnapshot(`
    [
      "Version 2 of job "web" was made",
      "Job "web" was submitted: pipeline",
      "Job "web" was submitted: pipeline",
    ]
  `);
  expect((await get(`${CLUSTER}?view=trouble`)).Entries).toEqual(
    all.Entries.filter(({ Outcome }) => Outcome === 'bad'),
  );

  const first = all.Entries.findLast(({ Summary }) => Summary.endsWith('submitted'));
  expect((await get(`${CLUSTER}?view=changes&until=${first.Time}`)).Entries[0]).toEqual(first);

  await ok('DELETE /v1/job/web?purge=true');
  await world.outage(5 * HOUR);
  await ok('PUT /v1/system/gc');
  expect(told(await get(`${CLUSTER}/job/web?view=trouble`))).toEqual([
    expect.stringMatching(/^The deployment of version 1 of job "web" failed/),
    expect.stringMatching(/^Allocation \w{8} of job "web" failed/),
  ]);
});

test("a job's timeline lists a launch at its start, and says when it ended", async () => {
  const { get, ok, world } = await apiForTest({ indexLagMs: 0 });
  const agent = await world.addNode();
  await ok('PUT /v1/jobs', submission('nightly', {}, { Type: 'batch', Periodic: { Specs: ['0 0 29 2 *'] } }));
  await ok('PUT /v1/job/nightly/periodic/force');
  await world.pass(5 * MINUTE);
  agent.report(agent.running[0].allocId, { status: 'complete' });
  await world.pass(MINUTE);
  expect((await get(`${CLUSTER}/job/nightly`)).Entries[0]).toMatchObject({
    Summary: expect.stringMatching(/^Launch .* completed/),
    Details: [expect.stringMatching(/^It was launched at this time, and ended [45]m.* later\.$/)],
  });
});

test('a token is told only of what it may read', async () => {
  const { get, send, tokenWith } = await badNight();
  const kinds = async (rules) => {
    const { Entries } = await get(CLUSTER, { token: await tokenWith(rules) });
    return new Set(Entries.map(({ JobID, NodeID, Summary }) => JobID ?? (NodeID ? 'a node' : Summary)));
  };
  expect(await kinds('namespace "default" { capabilities = ["read-job"] }')).toEqual(new Set(['web']));
  const named = (job) => `namespace "default" {\n job "${job}" { capabilities = ["read-job"] }\n}`;
  expect([await kinds(named('web')), await kinds(named('db'))]).toEqual([new Set(['web']), new Set()]);
  expect(await kinds('node { policy = "read" }')).toEqual(new Set(['a node']));
  expect(await kinds('namespace "other" { policy = "write" }')).toEqual(new Set());
  expect(await send(`GET ${CLUSTER}?until=yesterday`)).toEqual(refused(400, 'until: expected a time'));
  expect(await send(`GET ${CLUSTER}?view=some`)).toEqual(refused(400, 'view'));
});

test('pages neither lose nor repeat an entry, though several share a millisecond', async () => {
  const { get, send, world } = await apiForTest({ indexLagMs: 0 });
  const count = 2 * PAGE_HAPPENINGS + 20;
  for (let at = 0; at < count; at++) {
    if (at % 7 === 0) await world.pass(SECOND);
    await send(`PUT /v1/namespace/n${at}`, {});
  }
  const pages = [];
  for (let until = iso(world.now); until; until = pages.at(-1).Next) pages.push(await get(`${CLUSTER}?until=${until}`));
  expect(pages).toHaveLength(3);
  expect(new Set(pages.flatMap(told)).size).toBe(count);
  expect(pages.flatMap(told)).toHaveLength(count);
});

test('a millisecond that no page can hold is cut, and says so', async () => {
  const { get, send, world } = await apiForTest({ indexLagMs: 0 });
  await send('PUT /v1/namespace/before', {});
  await world.pass(SECOND);
  for (let at = 0; at <= 4 * PAGE_HAPPENINGS; at++) await send(`PUT /v1/namespace/n${at}`, {});
  const first = await get(CLUSTER);
  expect([first.Cut, first.Entries.length]).toEqual([true, 4 * PAGE_HAPPENINGS]);
  expect(told(await get(`${CLUSTER}?until=${first.Next}`))).toEqual([expect.stringContaining('"before"')]);
});
