import { submitJob } from '../../src/control/jobs/jobs.ts';
import { dispatchJob } from '../../src/control/jobs/launch.ts';
import { readQueue } from '../../src/control/jobs/queue/reads.ts';
import { getHead } from '../../src/store/heads.ts';
import { jobOf } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

export const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };

export const limited = (limit, group = {}, job = {}) =>
  jobOf('work', group, {
    Type: 'batch',
    ParameterizedJob: {},
    Meta: limit ? { drover_max_running: `${limit}` } : {},
    ...job,
  });

/** A world with one node and the job `work`. */
export async function queueWorld(job) {
  const world = worldForTest();
  const agent = await world.addNode();
  await world.run(job);
  const sent = [];
  const send = async (request = {}) => {
    await world.platform.clock.sleep(1);
    const { jobId } = await dispatchJob(world, ref('work'), { payload: new Uint8Array(), meta: {}, ...request });
    sent.push(jobId);
    return jobId;
  };
  return {
    world,
    agent,
    send,
    async dispatch(count = 1, request = {}) {
      const ids = [];
      while (ids.length < count) ids.push(await send(request));
      await world.settle();
      return ids;
    },
    /** The launches that the hosts really run, in the order of their dispatch. */
    running: () =>
      [...new Set(world.agents.flatMap((each) => each.running.map(({ jobId }) => jobId)))].sort(
        (a, b) => sent.indexOf(a) - sent.indexOf(b),
      ),
    finish: (jobId, status = 'complete') => world.end(world.running(jobId)[0], status),
    queue: () => readQueue(world.platform, ref('work'), 1000),
    line: async () => (await readQueue(world.platform, ref('work'), 1000)).line.map(({ jobId }) => jobId),
    head: (jobId) => getHead(world.platform, ref(jobId)),
    runAgain: async (jobId, options) => world.after(submitJob(world, (await world.view(jobId)).job, options)),
  };
}
