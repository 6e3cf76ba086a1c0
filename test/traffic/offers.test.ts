import { expect, test } from 'vitest';
import { siteWith, upstreams } from '../discovery/site.ts';

const offering = (to) => ({
  Services: [{ Name: 'web', Provider: 'nomad', PortLabel: 'http', Meta: to ? { drover_offer_to: to } : {} }],
});

/** The job `web` runs in `default`, and `proxy` in `shop`. */
async function twoTeams(to, template = upstreams('web?ns=default')) {
  const jobs = { web: { group: offering(to) }, proxy: { task: { Templates: [template] }, namespace: 'shop' } };
  const site = await siteWith(jobs);
  const [{ ID: served }] = await site.allocations('web');
  const ofProxy = (path) => site.get(`${path}?namespace=shop`);
  return {
    ...site,
    served,
    offer: (to) => Object.assign(jobs.web, { group: offering(to) }) && site.run('web'),
    whyProxy: async () => (await ofProxy('/drover/v1/job/proxy/why')).Summary,
    async told() {
      const [{ TaskStates }] = await ofProxy('/v1/job/proxy/allocations');
      return TaskStates.t.Events.map(({ DisplayMessage }) => DisplayMessage).filter((text) => text.includes('finds'));
    },
  };
}

const UNOFFERED = 'finds no instance of service "web" that namespace "default" offers to "shop"';

test('an offer is followed, a stop waits for its consumer, and taking it back restarts nothing', async () => {
  const site = await twoTeams('billing, sh*', upstreams('web?ns=default', { Wait: { Min: 2e9, Max: 2e9 } }));
  expect([site.isRouted(site.served), await site.told()]).toEqual([true, []]);
  expect(await site.kill(() => site.run('web', 'green'))).toEqual({ seconds: 3, routed: 0 });
  await site.pass(10);
  const { ID: next } = (await site.allocations('web')).at(-1);
  expect(site.isRouted(next)).toBe(true);

  await site.api('PUT', '/v1/jobs', { Job: withoutOffer(await site.get('/v1/job/web')) });
  await site.pass(10);
  expect([site.isRouted(next), site.kills.length]).toEqual([false, 1]);
  expect(await site.whyProxy()).toContain(UNOFFERED);
});

function withoutOffer(job) {
  job.TaskGroups[0].Services[0].Meta = {};
  return job;
}

test('a service that is not offered looks just like one that does not exist, and its reader delays no stop', async () => {
  const site = await twoTeams('billing', upstreams('web?ns=default', { Wait: { Min: 20e9, Max: 20e9 } }));
  const seen = async () => [await site.told(), await site.whyProxy()];
  const whileItRuns = await seen();
  expect(whileItRuns).toEqual([[`A template ${UNOFFERED}`], expect.stringContaining(UNOFFERED)]);
  expect(await site.kill(() => site.stop('web'))).toEqual({ seconds: 0, routed: 0 });
  await site.pass(30);
  expect(await seen()).toEqual(whileItRuns);

  await site.offer('shop');
  await site.pass(30);
  expect(await site.whyProxy()).toBe('Job "proxy" is healthy: 1 of 1 running.');
});

test("a plain name never leaves the task's namespace, and the task is told how to", async () => {
  const site = await twoTeams('*', upstreams('web'));
  await site.pass(10);
  expect([site.isRouted(site.served), await site.told()]).toEqual([
    false,
    [
      'A template finds no instance of service "web" in namespace "shop"; one of another namespace is looked up as "web?ns=NAMESPACE"',
    ],
  ]);
});

test("another team's broken template fails no rollout, and is named only by its namespace", async () => {
  const broken = upstreams('web?ns=default', {}, '{{ if nomadVarExists "typo" }}{{ sprig_fail "oops" }}{{ end }}');
  const site = await twoTeams('shop', broken);
  await site.api('PUT', '/v1/var/typo?namespace=shop', { Items: { a: 'b' } });
  await site.run('web', 'green');
  await site.pass(5);
  const answer = JSON.stringify(await site.get('/drover/v1/job/web/why'));
  expect(answer).toContain('waits for a task in namespace \\"shop\\" to stop routing');
  expect(answer).not.toMatch(/oops|job \\"proxy/);
  await site.pass(40);
  expect((await site.get('/v1/job/web/deployment')).Status).toBe('successful');
});
