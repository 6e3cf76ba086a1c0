import { expect, test } from 'vitest';
import { failDeployment, pauseDeployment } from '../../src/control/jobs/deployments.ts';
import { evaluateJob, markStable, stopAllocation, stopJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { getEvaluations } from '../../src/control/jobs/reads.ts';
import { scaleJob } from '../../src/control/jobs/scale.ts';
import { runPass } from '../../src/control/scheduling/pass/run.ts';
import { Contended } from '../../src/platform/table.ts';
import { getWaitingOrder, putWaitingOrder } from '../../src/store/orders.ts';
import { jobOf, SECOND } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const COUNT = 400;
const big = (group = {}) => jobOf('big', { Count: COUNT, cpu: 1, memory: 10, ...group });
const turn = () => new Promise((resolve) => setImmediate(resolve));

/** The platform with a table whose writes take some turns of the event loop, and with pauses that take one. */
function slowed(platform, write) {
  const table = Object.assign(Object.create(platform.table), { write });
  return { ...platform, table, clock: { ...platform.clock, sleep: turn } };
}

const ORDERS = {
  stop: (operator) => stopJob(operator, ref('big')),
  purge: (operator) => stopJob(operator, ref('big'), { purge: true }),
  submit: (operator) => submitJob(operator, big({ Count: 1 })),
  scale: (operator) => scaleJob(operator, ref('big'), { group: 'g', count: 1 }),
  evaluate: (operator) => evaluateJob(operator, ref('big')),
  'mark stable': (operator) => markStable(operator, ref('big'), 0, true),
  'stop an allocation': (operator, view) => stopAllocation(operator, ref('big'), view.allocations[0].id),
  pause: (operator, view) => pauseDeployment(operator, { ...ref('big'), id: view.deployments[0].id }, true),
  fail: (operator, view) => failDeployment(operator, { ...ref('big'), id: view.deployments[0].id }),
};

test.each([...Object.keys(ORDERS).map((name) => [name, 'is refused']), ['stop', 'conflicts']])(
  '%s gets through a pass that is placing, although it %s in every race',
  async (name, loss) => {
    const world = worldForTest();
    const { platform } = world;
    await world.addNodes(2);
    for (const agent of world.agents) agent.silent = true;
    await submitJob(world, big());
    let pieces = 0;
    const scheduler = slowed(platform, async (operations) => {
      await turn();
      await platform.table.write(operations);
      pieces++;
    });
    // The order's transaction is slower than a piece, so it loses whenever the pass commits at all.
    const operator = slowed(platform, async (operations) => {
      const before = pieces;
      if (operations.length > 1) for (let turns = 0; turns < 2; turns++) await turn();
      if (loss === 'conflicts' && pieces > before) throw new Contended('conflict');
      await platform.table.write(operations);
    });

    const pass = runPass(scheduler, ref('big'));
    while (pieces === 0) await turn();
    await ORDERS[name]({ platform: operator }, await world.view('big'));
    expect(pieces).toBeLessThan(6);
    expect(await getWaitingOrder(platform, ref('big'))).toBeUndefined();
    await stopJob({ platform: operator }, ref('big')).catch(({ kind }) => expect(kind).toBe('notFound'));
    await pass;
    for (const agent of world.agents) agent.silent = false;
    await world.settle();
    expect(world.running('big')).toEqual([]);
  },
);

test('an order whose caller died holds a job up for a few seconds only', async () => {
  const world = worldForTest();
  await world.addNode();
  await world.platform.table.write([putWaitingOrder(ref('web'), { token: 'dead', until: world.now + 5 * SECOND })]);
  await world.run(jobOf('web'));
  expect(world.running('web')).toHaveLength(1);
  expect(await getWaitingOrder(world.platform, ref('web'))).toBeUndefined();
});

test("a purge that lands between a pass's reads of the prompts and of the job still gets its evaluation", async () => {
  const world = worldForTest();
  const { platform } = world;
  await submitJob(world, jobOf('nightly', {}, { Type: 'batch', Periodic: { Specs: ['@daily'] } }));
  let purge: ReturnType<typeof stopJob> | undefined;
  const query = async (request) => {
    const page = await platform.table.query(request);
    purge ??= stopJob(world, ref('nightly'), { purge: true });
    await purge;
    return page;
  };
  await runPass({ ...platform, table: Object.assign(Object.create(platform.table), { query }) }, ref('nightly'));
  await world.settle();
  expect(await getEvaluations(platform, [(await purge).evalId])).toMatchObject([{ status: 'complete' }]);
});
