/** Saves the cluster, and some time later restores its jobs, while the storm goes on. Any call may fail, and ends it. */
export async function restoreLater(run) {
  const { weather } = run;
  const ask = async (...call) => {
    const reply = await run.call(...call);
    return reply?.status === 200 ? JSON.parse(reply.body) : undefined;
  };
  const saved = (await ask('GET', '/drover/v1/snapshot'))?.Entries ?? [];
  await run.timeline.sleep(weather.span(100, 30_000));
  const lost = weather.odds(0.6) && weather.pick(saved.filter(({ Kind }) => Kind === 'job'));
  if (lost) await run.call('DELETE', `/v1/job/${lost.Value.job.ID}?purge=true`);

  const terms = { Source: 'snapshot', Start: ['services', 'periodic', ...(weather.odds(0.5) ? ['batch'] : [])] };
  for (const kind of ['job', 'job-version']) {
    const Entries = saved.filter(({ Kind }) => Kind === kind);
    const verdicts = Entries.length > 0 && (await ask('PUT', '/drover/v1/snapshot/plan', { ...terms, Entries }));
    if (!verdicts) return;
    const planned = verdicts.map(({ Index }, at) => ({ ...Entries[at], Index }));
    await ask('PUT', '/drover/v1/snapshot/load', { ...terms, Entries: planned });
  }
}
