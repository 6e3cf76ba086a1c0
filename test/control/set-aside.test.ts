import { expect, test } from 'vitest';
import { stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { readNotifications } from '../../src/control/notifications/read.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { setAside } from '../../src/control/scheduling/pass/set-aside.ts';
import { filterFor } from '../../src/scheduler/rules/list.ts';
import { getAttempts } from '../../src/store/attempts.ts';
import { collect } from '../../src/store/core/access.ts';
import { getHead } from '../../src/store/heads.ts';
import { constraint, groupOf, jobOf, MINUTE, SECOND } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const turn = () => new Promise((resolve) => setImmediate(resolve));

/** Gives a batch of jobs to a new worker, which dies as soon as it would place `poison`. Says whether it died. */
async function deliver(world, jobIds) {
  const { platform } = world;
  let died = false;
  let die = () => {};
  const death = new Promise((resolve) => {
    die = resolve;
  });
  const write = async (operations) => {
    await turn();
    died ||= operations.some(({ item }) => item?.kind === 'allocation' && item.jobId === 'poison');
    if (!died) return platform.table.write(operations);
    die();
    return new Promise(() => {});
  };
  const worker = { ...platform, table: Object.assign(Object.create(platform.table), { write }) };
  await platform.clock.sleep(20 * SECOND);
  await Promise.race([death, Promise.all(jobIds.map((id) => runPass(worker, ref(id))))]);
  return died;
}

const asideOf = async ({ platform }, jobId) =>
  setAside(await getHead(platform, ref(jobId)), await getAttempts(platform, ref(jobId)), platform.clock.now());

async function poisoned() {
  const world = worldForTest();
  await world.addNode();
  for (const id of ['poison', 'web']) await submitJob(world, jobOf(id));
  const deaths = [];
  for (let delivery = 0; delivery < 5; delivery++) deaths.push(await deliver(world, ['poison', 'web']));
  expect(deaths).toEqual([true, true, true, false, false]);
  await world.settle();
  return world;
}

test('a job that keeps killing its worker is set aside, and the job that shared its batches is not', async () => {
  const world = await poisoned();
  expect([await asideOf(world, 'poison'), await asideOf(world, 'web')]).toMatchObject([{ crashes: 3 }, undefined]);
  expect([world.running('poison').length, world.running('web').length]).toEqual([0, 1]);

  await world.platform.clock.sleep(5 * MINUTE);
  expect([await deliver(world, ['poison']), await deliver(world, ['poison'])]).toEqual([true, false]);
  expect(await asideOf(world, 'poison')).toEqual({ crashes: 4, until: world.now + 10 * MINUTE });
  await world.pass(11 * MINUTE);
  expect([world.running('poison').length, await getAttempts(world.platform, ref('poison'))]).toEqual([1, undefined]);
});

test('a job that is set aside is one incident, however often it is tried again', async () => {
  const world = await poisoned();
  await world.pass(2 * SECOND);
  await world.platform.clock.sleep(5 * MINUTE);
  for (const _ of [1, 2]) await deliver(world, ['poison']);
  await world.pass(2 * SECOND);
  expect(await collect(readNotifications(world.platform, {}))).toMatchObject([
    { incident: { type: 'job.set-aside', jobId: 'poison' }, account: { summary: expect.stringContaining('3 times') } },
  ]);
});

test('passes that end with the whole of `drover dev` are not held against their job', async () => {
  const world = worldForTest();
  await world.addNode();
  await submitJob(world, jobOf('poison'));
  for (let life = 0; life < 5; life++) {
    const settings = { ...world.platform.settings, startedAt: world.now + 1 };
    expect(await deliver({ platform: { ...world.platform, settings } }, ['poison'])).toBe(true);
  }
  expect(await asideOf(world, 'poison')).toBeUndefined();
});

test.each([false, true])('a job that is set aside can be stopped at once, with purge %s', async (purge) => {
  const world = await poisoned();
  await stopJob(world, ref('poison'), { purge });
  expect(await deliver(world, ['poison'])).toBe(false);
  expect(await getHead(world.platform, ref('poison'))).toMatchObject({ status: 'dead', purged: purge });
  expect(await getAttempts(world.platform, ref('poison'))).toBeUndefined();
});

test("a job's constraints become one set of rules, however many groups it has", async () => {
  const world = worldForTest();
  const node = await world.node(await world.addNode());
  const TaskGroups = [groupOf({ Name: 'a' }), groupOf({ Name: 'b' })];
  const job = jobOf('mx', {}, { TaskGroups, ...constraint('${meta.a}', '=', 'x') });
  const [first, second] = job.TaskGroups.map((group) => filterFor(job, group)(node));
  expect(first.id.code).toBe('constraint');
  expect(second).toBe(first);
});
