import { expect, test } from 'vitest';
import { evaluateJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { drainNode, retireNode } from '../../src/control/nodes/nodes.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { Refused } from '../../src/platform/table.ts';
import { deleteAllocation, updatePlacement, updateReported } from '../../src/store/allocations.ts';
import { advance, getHead, putHead } from '../../src/store/heads.ts';
import { jobOf, NO_ROLLOUT } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

/** Another worker, whose first reading of a whole partition is cut after so many rows, with something done in the gap. */
function interrupted(platform, rows, meanwhile) {
  const { table } = platform;
  let isCut = false;
  const query = async (asked) => {
    if (isCut || asked.range || !asked.partition.startsWith('job#')) return table.query(asked);
    isCut = true;
    const page = await table.query({ ...asked, limit: rows });
    await meanwhile();
    return page;
  };
  return { ...platform, table: Object.assign(Object.create(table), { query }) };
}

test.each([1, 4, 8, 9, 10])(
  'a pass that has read %i rows when two others commit places nothing twice',
  async (rows) => {
    const world = worldForTest();
    const { platform } = world;
    await world.addNode();
    await world.run(jobOf('j', { Count: 8, ...NO_ROLLOUT }));
    await submitJob({ platform }, jobOf('j', { Count: 16, ...NO_ROLLOUT }));
    const twoPasses = async () => {
      await runPass(platform, ref('j'));
      await evaluateJob({ platform }, ref('j'));
      await runPass(platform, ref('j'));
    };
    await runPass(interrupted(platform, rows, twoPasses), ref('j'));
    expect((await world.view('j')).allocations).toHaveLength(16);
  },
);

test.each(['batch', 'sysbatch'])(
  '%s work that finishes after a pass has read it, on a node that is then purged, stays finished',
  async (Type) => {
    const world = worldForTest();
    const { platform } = world;
    await world.addNodes(2);
    await world.run(jobOf('j', {}, { Type }));
    const before = (await world.view('j')).allocations;
    const agent = world.agentOf(before[0]);
    const finishAndGo = async () => {
      agent.report(before[0].id, { status: 'complete' });
      await agent.sync();
      agent.silent = true;
      await retireNode({ platform }, agent.id);
    };
    await evaluateJob({ platform }, ref('j'));
    await runPass(interrupted(platform, 100, finishAndGo), ref('j'));
    await world.settle();
    const after = (await world.view('j')).allocations;
    expect(after.map(({ id }) => id)).toEqual(before.map(({ id }) => id));
    expect(after[0]).toMatchObject({ report: { status: 'complete' } });
    expect(after[0].disconnectedAt).toBeUndefined();
  },
);

test('a task that comes up after a pass has read it, on a node that then drains, is replaced before it is stopped', async () => {
  const world = worldForTest();
  const { platform } = world;
  const agent = await world.addNode();
  agent.onStart = () => ({ status: 'pending' });
  await world.run(jobOf('j', { ...NO_ROLLOUT, Meta: { drover_overlap: 'true' } }));
  await world.addNode();
  const [original] = await world.live('j');
  const comeUpAndDrain = async () => {
    agent.report(original.id, { status: 'running' });
    await agent.sync();
    await drainNode({ platform }, agent.id, {});
  };
  await evaluateJob({ platform }, ref('j'));
  await runPass(interrupted(platform, 100, comeUpAndDrain), ref('j'));
  const { allocations } = await world.view('j');
  expect(allocations.find(({ id }) => id === original.id)).toMatchObject({ desired: 'run', handover: 'waiting' });
});

test('a second copy of a sync changes no allocation', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.run(jobOf('j', NO_ROLLOUT));
  const before = await world.live('j');
  const copy = updateReported(before[0], before[0].id, { report: before[0].report, sequence: before[0].sequence });
  await expect(world.platform.table.write([copy])).rejects.toBeInstanceOf(Refused);
});

test('a change to an allocation that has been collected is refused, and leaves no fragment', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.run(jobOf('j'));
  await world.stop('j');
  const [ended] = (await world.view('j')).allocations;
  const { table } = world.platform;
  const head = await getHead(world.platform, ended);
  await table.write([deleteAllocation(ended), putHead(head, advance(head, world.now, 0))]);
  await expect(table.write([updatePlacement(ended, { ...ended, next: 'another' }, 1)])).rejects.toThrow(Refused);
});
