import { EVENTS } from './events.ts';
import { seconds, taskOf } from './tasks.ts';

/** A migration, a service that waits for it, and a graph of groups that waits for either, in any order of submission. */

const NEVER = { Unlimited: false, Attempts: 0 };
const ALWAYS = { Unlimited: true, Attempts: 0, Delay: seconds(5), DelayFunction: 'constant' };

function groupOf(weather, Name, { after = [], isBatch = true, ...more } = {}) {
  const Env = { BUILD: weather.uuid(), FLAW: weather.odds(0.15) ? 'exits' : '' };
  return {
    Name,
    Count: isBatch ? weather.pick([1, 1, 2]) : 2,
    Meta: { drover_after: after.join(', ') },
    Tasks: [taskOf('t', 100, isBatch ? { ...Env, RUNS: String(weather.pick([1, 3, 6])) } : Env)],
    EphemeralDisk: { SizeMB: 10 },
    RestartPolicy: { Attempts: 0, Mode: 'fail' },
    ReschedulePolicy: isBatch ? weather.pick([NEVER, ALWAYS]) : ALWAYS,
    ...more,
  };
}

function graphOf(weather) {
  const names = ['a', 'b', 'c', 'd'];
  return names.map((name, at) => groupOf(weather, name, { after: names.slice(0, at).filter(() => weather.odds(0.6)) }));
}

const ROLLING = { MaxParallel: 1, HealthCheck: 'task_states', MinHealthyTime: seconds(1) };

const JOBS = {
  migrate: (weather) => ({ Type: 'batch', TaskGroups: [groupOf(weather, 'g')] }),
  web: (weather) => ({
    Meta: { drover_after: 'migrate' },
    TaskGroups: [groupOf(weather, 'g', { isBatch: false, Update: weather.pick([ROLLING, { MaxParallel: 0 }]) })],
  }),
  etl: (weather) => ({
    Type: 'batch',
    Meta: { drover_after: weather.pick(['', 'migrate', 'web', 'migrate,web']) },
    TaskGroups: graphOf(weather),
  }),
  mail: (weather) => ({ ...JOBS.etl(weather), ParameterizedJob: { Payload: 'optional' } }),
};

const submit = (run, ID = run.weather.pick(Object.keys(JOBS))) => run.submit({ ID, ...JOBS[ID](run.weather) });

function retry(run) {
  const failed = run.weather.pick(run.mirror.all('allocation').filter(({ report }) => report?.status === 'failed'));
  return failed && run.call('PUT', `/drover/v1/job/${encodeURIComponent(failed.jobId)}/retry`);
}

const SHARED = [
  ...['stop', 'purge', 'launch', 'stop an allocation', 'drain', 'end a drain', 'collect garbage', 'crash a task'],
  ...['restart an agent', 'reboot', 'partition', 'outage'],
];

export const DEPENDENCY_EVENTS = {
  ...Object.fromEntries(SHARED.map((name) => [name, EVENTS[name]])),
  'submit a job with dependencies': [10, submit],
  'migrate and release': [5, (run) => submit(run, 'migrate').then(() => submit(run, 'web'))],
  retry: [6, retry],
};

export function openDependencies(run) {
  for (const ID of Object.keys(JOBS)) if (run.weather.odds(0.85)) void submit(run, ID);
}
