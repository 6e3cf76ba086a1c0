import { handleApi } from '../../src/api/handle.ts';

/** A census, a sample and a beat may each be just too old. */
const CATCH_UP_MS = 90_000;
const LOOK_EVERY_MS = 10_000;
const EVENTS_PER_SCRAPE = 3;

/** Scrapes through the storm and under its faults, so that the census at rest is one that was kept up by changes. */
export class Scraper {
  #events = 0;

  constructor(simulation) {
    this.simulation = simulation;
  }

  eventHappened() {
    if (++this.#events % EVENTS_PER_SCRAPE === 0) this.simulation.cloud.request('GET', '/v1/metrics').catch(() => {});
  }

  /** How the metrics differ from what the hosts really run. */
  async #problem() {
    const { cloud, hosts } = this.simulation;
    const request = {
      method: 'GET',
      path: '/v1/metrics',
      query: new URLSearchParams(),
      headers: {},
      body: Buffer.alloc(0),
    };
    let reply: Awaited<ReturnType<typeof handleApi>> | undefined;
    // It may wait for another's census, which takes virtual time.
    void handleApi(cloud.embedded, request).then((answer) => {
      reply = answer;
    });
    await this.simulation.pass(CATCH_UP_MS, () => reply !== undefined);
    if (reply?.status !== 200) return `a scrape is answered ${reply?.status}`;
    const { Gauges } = JSON.parse(reply.body);
    const named = (name) => Gauges.filter(({ Name }) => Name === name);
    const told = named('nomad.client.allocs.memory.usage').map(
      ({ Labels }) => `${Labels.host}/${Labels.alloc_id}/${Labels.task}`,
    );
    const real = hosts.flatMap(({ name, processes }) =>
      processes.map(({ spec }) => `${name}/${spec.allocation.allocId}/${spec.task}`),
    );
    const wrong = [...told.filter((each) => !real.includes(each)), ...real.filter((each) => !told.includes(each))];
    if (wrong.length > 0) return `the metrics and the hosts differ on ${wrong}`;
    const counted = named('nomad.nomad.job_summary.running').reduce((sum, { Value }) => sum + Value, 0);
    const allocations = new Set(real.map((each) => each.split('/')[1])).size;
    return counted === allocations ? undefined : `the metrics count ${counted} running allocations of ${allocations}`;
  }

  /** At rest. A lost stream record is made up for only by a later sweep. */
  async judge() {
    const { simulation } = this;
    if (simulation.cloud.losses > 0) return;
    const endAt = simulation.timeline.now + CATCH_UP_MS;
    for (let problem = await this.#problem(); problem; problem = await this.#problem()) {
      if (simulation.timeline.now > endAt) return simulation.witness.found('numbers', problem);
      if (await simulation.pass(LOOK_EVERY_MS)) return;
    }
  }
}
