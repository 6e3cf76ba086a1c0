import { briefJob } from './jobs.ts';

/** Short launches rush a queue whose limit keeps changing, while they and their job are stopped, purged and run again. */

const PARENT = 'a';
const RETRIES = { Attempts: 0, Unlimited: true, Delay: 5e9, DelayFunction: 'constant' };

function queuedJob(weather, limit) {
  const job = briefJob(PARENT, 200, weather.pick([1, 4, 15]));
  const TaskGroups = job.TaskGroups.map((group) => ({ ...group, ReschedulePolicy: RETRIES }));
  return { ...job, TaskGroups, ParameterizedJob: {}, Meta: limit ? { drover_max_running: `${limit}` } : {} };
}

async function dispatch(run) {
  const { weather, witness } = run;
  const token = weather.pick(['', '', '', 'x']);
  const body = { Priority: weather.pick([20, 50, 50, 80]) };
  const reply = await run.call('PUT', `/v1/job/${PARENT}/dispatch?idempotency_token=${token}`, body);
  const child = reply?.status === 200 && JSON.parse(reply.body).DispatchedJobID;
  if (child && !witness.storedJobs.has(child)) witness.found('work', `${child} was acknowledged and not stored`);
}

const rush = (run) => Promise.all(Array.from({ length: run.weather.pick([2, 4, 6]) }, () => dispatch(run)));

/** An order about any one launch, be it held, running or over. */
const toLaunch = (order) => (run) => {
  const launch = run.weather.pick(run.mirror.all('job').filter(({ parent }) => parent));
  return launch && order(run, `/v1/job/${launch.jobId}`, launch);
};

export const QUEUE_EVENTS = {
  'rush a queue': [8, rush],
  'change a limit': [5, (run) => run.submit(queuedJob(run.weather, run.weather.pick([1, 1, 2, 3, undefined])))],
  'stop a launch': [3, toLaunch((run, url) => run.call('DELETE', `${url}?purge=${run.weather.odds(0.4)}`))],
  'scale a launch': [
    2,
    toLaunch((run, url) =>
      run.call('PUT', `${url}/scale`, { Target: { Group: 'g' }, Count: run.weather.pick([0, 2]) }),
    ),
  ],
  'run a launch again': [
    3,
    toLaunch((run, url, head) => run.call('PUT', url, { Job: run.mirror.spec(head), Force: true })),
  ],
  'revert a launch': [1, toLaunch((run, url) => run.call('PUT', `${url}/revert`, { JobVersion: 0 }))],
  'cancel what is held': [1, (run) => run.call('DELETE', `/drover/v1/job/${PARENT}/queue`)],
};

export async function openQueue(run) {
  const { weather } = run;
  run.jobIds = [PARENT];
  await run.until(run.submit(queuedJob(weather, weather.pick([1, 2, 2, undefined]))));
  void run.happen('rush a queue', rush);
}
