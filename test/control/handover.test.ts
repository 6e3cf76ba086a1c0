import { describe, expect, test } from 'vitest';
import { promoteDeployment } from '../../src/control/jobs/deployments.ts';
import { dryRun } from '../../src/control/jobs/dry-run.ts';
import { scaleJob } from '../../src/control/jobs/scale.ts';
import { cancelDrain, drainNode } from '../../src/control/nodes/nodes.ts';
import { PROBATION_MS } from '../../src/scheduler/probation.ts';
import { get, short, why } from '../why/ask.ts';
import { constraint, HOUR, jobOf, MINUTE, NO_ROLLOUT, ns, SECOND } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

/** Replacement first: a drained allocation serves until its replacement is healthy. */

const unjudged = () => ({ status: 'running' });

/** A job runs on `old`. What starts on `spare` has no verdict until `prove` gives it one. */
async function cluster(group = {}, { oldNode = {}, spareNode = {} } = {}) {
  const world = worldForTest();
  const old = await world.addNode(oldNode);
  const job = (more = {}) => jobOf('app', { Count: 2, ...NO_ROLLOUT, ...group, ...more });
  await world.run(job());
  const addSpare = async (options) => Object.assign(await world.addNode(options), { onStart: unjudged });
  const spare = await addSpare(spareNode);
  const prove = (agent = spare, healthy = true) => {
    for (const { allocId, deploymentId } of agent.running)
      agent.report(allocId, { health: { deploymentId, healthy, at: world.now } });
    return world.settle();
  };
  const drain = (request = { deadlineMs: HOUR }, agent = old) => world.after(drainNode(world, agent.id, request));
  const counts = () => world.agents.map((agent) => agent.running.filter(({ jobId }) => jobId === 'app').length);
  return { world, old, spare, job, addSpare, prove, drain, counts };
}

test('each original serves until its replacement is healthy, max_parallel at a time', async () => {
  const { world, old, spare, job, prove, drain, counts } = await cluster();
  await drain();
  expect(counts()).toEqual([2, 1]);
  const [replacement] = spare.running;
  const original = old.running.find(({ index }) => index === replacement.index);
  // An agent restarts no task of an allocation that it is told is superseded.
  expect(original.superseded).toBeUndefined();

  const answer = await why(world, 'app');
  expect(answer.Summary).toContain('2 of 2 running');
  expect(answer.findings.map(({ Summary }) => Summary)).toEqual([
    expect.stringContaining(
      `its replacement, allocation ${short({ id: replacement.allocId })} on node n1, is not healthy yet`,
    ),
    expect.stringContaining('is being replaced before it'),
  ]);
  expect(JSON.parse((await get(world, `/v1/allocation/${original.allocId}`)).body)).toMatchObject({
    DesiredStatus: 'run',
    ClientDescription: expect.stringContaining('until its replacement is healthy'),
    NextAllocation: replacement.allocId,
  });
  expect((await dryRun(world.platform, job())).counts.get('g')).toMatchObject({ ignore: 2, place: 0, stop: 0 });

  await prove();
  expect(counts()).toEqual([1, 2]);
  await prove();
  expect([counts(), (await world.node(old)).lastDrain.status]).toEqual([[0, 2], 'complete']);
});

test.each([
  ['a sticky disk', { EphemeralDisk: { SizeMB: 10, Sticky: true } }, [1, 1], 'disk is sticky'],
  ['a count of one', { Count: 1 }, [0, 1], 'a group of one'],
  ['a count of one and a canary', { Count: 1, Update: { Canary: 1 } }, [1, 1], undefined],
  ['a count of one and the key', { Count: 1, Meta: { drover_overlap: 'true' } }, [1, 1], undefined],
])('a group with %s does as the forecast says', async (_, group, expected, reason) => {
  const { world, old, drain, counts } = await cluster(group);
  const { Summary } = JSON.parse((await get(world, `/drover/v1/node/${old.id}/forecast`)).body);
  expect(/Stopped before.*/.exec(Summary)?.[0]).toEqual(reason && expect.stringContaining(reason));
  await drain();
  expect(counts()).toEqual(expected);
});

describe('without room for both, the original stops first', () => {
  const RACK = { meta: { rack: 'a' } };

  test('when distinct_property has room for only one of them', async () => {
    const group = constraint('${meta.rack}', 'distinct_property', '2');
    const { world, old, drain, counts } = await cluster(group, { oldNode: RACK, spareNode: RACK });
    expect((await get(world, `/drover/v1/node/${old.id}/forecast`)).body).toContain('no room for both');
    await drain();
    expect([counts(), await world.reasons('app')]).toEqual([[1, 1], []]);
  });

  test('when there is none at all, and only max_parallel do, however near the deadline', async () => {
    const { world, drain, counts } = await cluster({ Count: 3 }, { spareNode: { memory: 50 } });
    await drain({ deadlineMs: 40 * SECOND });
    expect([counts(), (await world.view('app')).failures]).toMatchObject([[2, 0], [{ count: 1 }]]);
  });

  test('when the room is only to be had by preempting', async () => {
    const { world, old, spare, drain, counts } = await cluster({}, { spareNode: { memory: 150 } });
    await world.configure({ preemption: { service: true } });
    await world.run(jobOf('low', { ...NO_ROLLOUT, ...constraint('${node.unique.name}', '=', 'n1') }, { Priority: 10 }));
    await drain();
    expect([counts(), old.running.length, spare.running.length]).toEqual([[1, 1], 1, 1]);
  });
});

test("a spread does not count the original, so its replacement goes to the original's zone", async () => {
  const world = worldForTest();
  const [old] = await world.addNodes(2, (at) => ({ meta: { zone: 'ab'[at] } }));
  await world.run(jobOf('app', { Count: 2, ...NO_ROLLOUT, Spreads: [{ Attribute: '${meta.zone}', Weight: 100 }] }));
  await world.addNodes(2, (at) => ({ meta: { zone: 'ab'[at] }, memory: at ? 150 : 10_000 }));
  await world.pass(SECOND);
  await world.after(drainNode(world, old.id, {}));
  expect(world.agents.map(({ running }) => running.length)).toEqual([0, 1, 1, 0]);
});

describe('a deadline', () => {
  const SLOW = { ShutdownDelay: ns(5 * SECOND), task: { KillTimeout: ns(15 * SECOND) } };

  test('of a Spot notice starts the last replacements in time, and leaves the originals their whole stop', async () => {
    const { world, drain, counts } = await cluster({ Count: 3, ...SLOW });
    await drain({ deadlineMs: 90 * SECOND });
    const seen = [];
    for (const seconds of [19, 2, 38, 2]) {
      await world.pass(seconds * SECOND);
      seen.push(counts());
    }
    expect(seen.join(' ')).toBe('3,1 3,3 3,3 0,3');
  });

  test('that leaves no time for it means no overlap, and -force ends one', async () => {
    const hurried = await cluster(SLOW);
    await hurried.drain({ deadlineMs: 25 * SECOND });
    expect(hurried.counts()).toEqual([1, 1]);
    const { drain, counts } = await cluster();
    await drain();
    await drain({ deadlineMs: 0 });
    expect(counts()).toEqual([0, 2]);
  });
});

describe('a replacement', () => {
  test('that is judged unhealthy costs no original before the deadline, and why says so', async () => {
    const { world, spare, prove, drain, counts } = await cluster();
    await drain({ deadlineMs: 2 * MINUTE });
    await prove(spare, false);
    await prove(spare, false);
    expect(counts()).toEqual([2, 2]);
    expect((await why(world, 'app')).findings).toMatchObject([
      { Summary: expect.stringContaining('was judged unhealthy'), Fix: expect.stringContaining('drover alloc stop') },
    ]);
    await world.pass(2 * MINUTE);
    expect(counts()).toEqual([0, 2]);
  });

  test('that fails is rescheduled while the original serves', async () => {
    const { world, spare, prove, drain, counts } = await cluster();
    await drain();
    await world.end({ ...spare.running[0], nodeId: spare.id }, 'failed');
    expect(counts()).toEqual([2, 0]);
    expect((await why(world, 'app')).Summary).toMatch(/2 of 2 running.*its replacement has failed/);
    await world.pass(31 * SECOND);
    await prove();
    expect(counts()).toEqual([1, 2]);
  });

  test.each(['drains', 'dies'])('whose node %s is placed again while the original serves', async (fate) => {
    const { world, old, spare, addSpare, prove, drain } = await cluster();
    await drain();
    const third = await addSpare();
    await (fate === 'drains' ? drain({}, spare) : world.cutOff(spare));
    expect([old.running.length, third.running.length]).toEqual([2, 1]);
    await prove(third);
    expect([old.running.length, third.running.length]).toEqual([1, 2]);
  });

  test('on an agent that can call a dead task healthy takes over only after a probation', async () => {
    const { world, prove, drain, counts } = await cluster({}, { spareNode: { capabilities: [] } });
    await drain();
    await prove();
    expect(counts()).toEqual([2, 1]);
    await world.pass(PROBATION_MS + SECOND);
    expect(counts()).toEqual([1, 2]);
  });
});

describe('in mid-handover', () => {
  test('a cancelled drain keeps the original, and a second drain begins afresh', async () => {
    const { world, old, drain, counts } = await cluster();
    await drain();
    await world.after(cancelDrain(world, old.id, true));
    expect([counts(), old.starts, (await world.live('app')).length]).toEqual([[2, 0], 2, 2]);
    await drain();
    expect(counts()).toEqual([2, 1]);
  });

  test('an original whose node is down is stopped when its replacement is healthy', async () => {
    const { world, old, prove, drain, counts } = await cluster();
    await drain();
    await world.cutOff(old);
    await prove();
    await world.reconnect(old);
    expect(counts()).toEqual([0, 2]);
  });

  test.each([
    ['a stop', ({ world }) => world.stop('app'), [0, 0]],
    ['a scale to 0', ({ world }) => world.after(scaleJob(world, ref('app'), { group: 'g', count: 0 })), [0, 0]],
    ['a scale to 1', ({ world }) => world.after(scaleJob(world, ref('app'), { group: 'g', count: 1 })), [0, 1]],
    ['a scale to 3', ({ world }) => world.after(scaleJob(world, ref('app'), { group: 'g', count: 3 })), [2, 2]],
    ['a stateful version', ({ world, job }) => world.run(job({ Disconnect: { Replace: false } })), [0, 2]],
  ])('%s is obeyed', async (_, change, expected) => {
    const made = await cluster();
    await made.drain();
    await change(made);
    expect(made.counts()).toEqual(expected);
  });

  test('a new version replaces the replacement, and the original serves until that is healthy', async () => {
    const { world, old, spare, job, prove, drain } = await cluster({ Update: { MaxParallel: 1 } });
    await drain();
    await world.run(job({ image: 'two' }));
    expect([old.running.length, spare.running.map(({ version }) => version)]).toEqual([2, [1]]);
    await prove();
    await prove();
    expect([old.running.length, (await world.deployment('app')).status]).toEqual([0, 'successful']);
  });

  test('a promoted canary takes over from both', async () => {
    const { world, spare, job, drain, counts } = await cluster({ Count: 1, Update: { Canary: 1 } });
    await drain();
    spare.onStart = () => ({ status: 'running', healthy: true });
    await world.run(job({ image: 'two' }));
    expect(counts()).toEqual([1, 2]);
    await world.after(promoteDeployment(world, { ...ref('app'), id: (await world.deployment('app')).id }));
    expect(world.running('app')).toMatchObject([{ version: 1 }]);
  });
});
