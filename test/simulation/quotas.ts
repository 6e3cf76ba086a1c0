import { briefJob } from './jobs.ts';

/** Two namespaces under two quotas, which are raised, lowered, shared, swapped and taken away while jobs come and go. */

const QUOTAS = ['q', 'r'];
const NAMESPACES = ['default', 'default', 'other'];
const LIMITS = [-1, 300, 600, 600, 900, 1500, 0];

const limit = (run, Name, MemoryMB) =>
  run.call('PUT', '/v1/quota', { Name, Limits: [{ Region: 'global', RegionLimit: { MemoryMB } }] });
const attach = (run, Name, Quota) => run.call('PUT', '/v1/namespace', { Name, Quota });

/** Each fits alone, and their passes book at the same moment. */
function rush(run) {
  const { weather } = run;
  const submit = () => {
    const Job = { ...briefJob(`rush-${weather.uuid().slice(0, 4)}`, 250, 3), Namespace: weather.pick(NAMESPACES) };
    return run.call('PUT', '/v1/jobs', { Job });
  };
  return Promise.all(Array.from({ length: weather.pick([3, 4, 5]) }, submit));
}

export const QUOTA_EVENTS = {
  'change a quota': [5, (run) => limit(run, run.weather.pick(QUOTAS), run.weather.pick(LIMITS))],
  'give a quota': [6, (run) => attach(run, run.weather.pick(NAMESPACES), run.weather.pick([...QUOTAS, 'q', '']))],
  'delete a quota': [1, (run) => run.call('DELETE', `/v1/quota/${run.weather.pick(QUOTAS)}`)],
  'rush a quota': [3, rush],
};

export async function openQuotas(run) {
  const { weather } = run;
  for (const name of QUOTAS) await run.until(limit(run, name, weather.pick([300, 600, 900])));
  await run.until(attach(run, 'other', weather.pick(QUOTAS)));
  if (weather.odds(0.7)) await run.until(attach(run, 'default', 'q'));
  void run.happen('rush a quota', rush);
}
