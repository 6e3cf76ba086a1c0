import { EVENTS } from './events.ts';
import { briefJob, rebuilt } from './jobs.ts';
import { seconds, taskOf } from './tasks.ts';

/** Gangs that each want most of a small fleet, among small jobs. */

export const gangHosts = (weather) =>
  Array.from({ length: weather.pick([2, 3, 3]) }, () => ({ memory: 1000, zone: 'a' }));

function gangOf(ID, Type, Count, memory, Env, more = {}) {
  const group = {
    Name: 'g',
    Count,
    Meta: { drover_gang: 'true' },
    Tasks: [taskOf('t', memory, Env)],
    EphemeralDisk: { SizeMB: 10 },
    RestartPolicy: { Attempts: 0, Mode: 'fail' },
    ReschedulePolicy: { Unlimited: true, Attempts: 0, Delay: seconds(5), DelayFunction: 'constant' },
  };
  return { ID, Type, TaskGroups: [{ ...group, ...more }] };
}

function randomGang({ weather, hosts }, ID) {
  const Type = ID === 'c' ? 'service' : 'batch';
  const [perHost, memory] = weather.pick([
    [1, 600],
    [2, 400],
    [3, 300],
  ]);
  // A small gang leaves room for its successor to start beside it.
  const Count = perHost > 1 && weather.odds(0.5) ? 2 : hosts.length * perHost + weather.pick([-1, 0, 0, 0, 1]);
  const Env = {
    LINGERS: String(weather.pick([0, 8])),
    ...(Type === 'batch' && { RUNS: String(weather.pick([1, 5, 25])) }),
  };
  const Update = { MinHealthyTime: seconds(1), HealthyDeadline: seconds(20), ProgressDeadline: seconds(60) };
  const job = gangOf(ID, Type, Count, memory, Env, {
    Networks: weather.odds(0.5) ? [{ DynamicPorts: [{ Label: 'http' }] }] : [],
    Disconnect: weather.odds(0.25) ? { LostAfter: seconds(20) } : undefined,
    ...(Type === 'service' && { Update: { ...Update, AutoRevert: weather.odds(0.5) } }),
  });
  return { ...job, Priority: weather.pick([20, 50, 50, 80]) };
}

function submitGang(run, ID = run.weather.pick(['a', 'b', 'c'])) {
  const known = run.jobs.get(ID);
  return run.submit(known && run.weather.odds(0.6) ? rebuilt(run.weather, known) : randomGang(run, ID));
}

const BORROWED = [
  ...['scale', 'stop', 'purge', 'revert', 'stop an allocation', 'fail a deployment', 'drain', 'end a drain'],
  ...['toggle eligibility', 'purge a node', 'collect garbage', 'crash a task', 'take a port', 'restart an agent'],
  ...['reboot', 'partition', 'outage', 'outage of sync'],
];

export const GANG_EVENTS = {
  ...Object.fromEntries(BORROWED.map((name) => [name, EVENTS[name]])),
  'submit a gang': [8, submitGang],
  'submit two gangs at once': [4, (run) => Promise.all(['a', 'b'].map((ID) => submitGang(run, ID)))],
  'submit a small job': [4, (run) => run.submit(briefJob(`small-${run.weather.uuid().slice(0, 4)}`, 300, 20))],
};

/** A member is cut off and runs on, and its peer fails for want of it. There is room for another gang beside it. */
export async function splitGang(run) {
  const { hosts, weather } = run;
  void run.submit(gangOf('split', 'batch', 2, 600, { RUNS: '200' }));
  const busy = () => hosts.filter(({ processes }) => processes.length > 0);
  await run.pass(60_000, () => busy().length === 2);
  const [silent, peer] = busy();
  if (!peer) return;
  silent.network = 'cut off';
  peer.processes[0].exit(1);
  await run.pass(weather.between(30_000, 150_000));
  silent.network = 'up';
}

/** Longer than a lost wake, a dead worker and a small job take together, several times over. */
const MAX_WAIT_MS = 12 * 60_000;

/**
 * Small jobs come faster than hosts finish them, and end at different times, so that every host would always have one.
 * Two gangs that each need every host must both run all the same.
 */
export async function playStream(run) {
  const { weather, mirror, hosts, timeline } = run;
  let submitted = 0;
  const feed = async (until) => {
    while (!until() && run.witness.violations.length === 0) {
      const waiting = mirror.all('job').filter(({ jobId, status }) => jobId.startsWith('s') && status === 'pending');
      if (waiting.length < 2) void run.submit(briefJob(`s${submitted++}`, 450, Math.round(weather.between(20, 40))));
      await run.pass(3000);
    }
  };
  await feed(() => submitted > hosts.length * 2);
  const hasRun = (jobId) => mirror.allocations({ jobId }).some(({ gang }) => gang.open);
  for (const ID of ['a', 'b']) {
    while (!mirror.head(ID) && run.witness.violations.length === 0)
      await run.until(
        run.happen('submit a gang', () => run.submit(gangOf(ID, 'batch', hosts.length, 900, { RUNS: '5' }))),
      );
  }
  const deadline = timeline.now + MAX_WAIT_MS;
  await feed(() => timeline.now > deadline || (hasRun('a') && hasRun('b')));
  const starved = ['a', 'b'].find((jobId) => !hasRun(jobId));
  if (starved && timeline.now > deadline)
    run.witness.found('no gang starves', `${starved} waits behind ${submitted} small jobs`);
}
