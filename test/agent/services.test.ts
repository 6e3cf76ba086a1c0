import { describe, expect, it } from 'vitest';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

const ports = [{ label: 'web', value: 21_000, to: 80, address: '10.0.0.7', dynamic: true }];
const check = (more = '') => `check {\ntype = "http"\npath = "/"\ninterval = "5s"\ntimeout = "1s"\n${more}\n}`;

function webJob({ service = check(), group = '', task = '', env = {} } = {}) {
  const block = `service {\nname = "web"\nport = "web"\n${service}\n}`;
  return jobOf(`network {\nport "web" {}\n}\n${block}\n${group}\n${fakeTask('t', env, task)}`);
}

describe('a service', () => {
  it('changes its tags in place, for a promotion and for a new version', async () => {
    const { plane, place, report, driver } = await simulatedNode();
    const allocId = await place(webJob({ service: 'tags = ["v0", "${node.datacenter}"]\ncanary_tags = ["canary"]' }), {
      ports,
      canary: true,
    });
    expect(report(allocId).services).toMatchObject([
      { name: 'web', address: '10.0.0.7', port: 21_000, tags: ['canary'] },
    ]);
    plane.amend(allocId, { canary: false });
    await pass(1);
    expect(report(allocId).services[0].tags).toEqual(['v0', 'dc1']);
    plane.amend(allocId, { version: 1 }, webJob({ service: 'tags = ["v1"]' }));
    await pass(1);
    expect(report(allocId).services[0].tags).toEqual(['v1']);
    expect(driver.history).toEqual(['start t']);
  });

  it.each([
    [false, 7000],
    [true, 0],
  ])('leaves the catalogue before the delays and the signal (skip: %s)', async (skipShutdownDelay, delayMs) => {
    const { plane, place, driver } = await simulatedNode();
    const allocId = await place(webJob({ group: 'shutdown_delay = "5s"', task: 'shutdown_delay = "2s"' }), { ports });
    const before = plane.syncs.length;
    plane.stop(allocId, { skipShutdownDelay });
    await pass(20);
    const told = plane.syncs.slice(before).find(({ reports }) => reports[0]?.services.length === 0);
    expect(told.reports[0].tasks[0].events.at(-1).type).toBe('Started');
    expect(driver.processes[0].signalledAt - told.at).toBe(delayMs);
  });

  it('of a poststop task is listed while that runs', async () => {
    const { place, report } = await simulatedNode();
    const cleaner = fakeTask('c', { RUNS: 10 }, 'lifecycle { hook = "poststop" }\nservice { name = "cleaner" }');
    const allocId = await place(jobOf(`service { name = "main" }\n${fakeTask('t', { RUNS: 10 })}${cleaner}`, 'batch'));
    for (const names of [['main'], ['cleaner'], []]) {
      expect(report(allocId).services.map(({ name }) => name)).toEqual(names);
      await pass(12);
    }
  });

  it('is left out, with a warning, if it is too large for the catalogue', async () => {
    const { place, report, plane } = await simulatedNode();
    const large = `service {\nname = "large"\ntags = ["${'x'.repeat(300_000)}"]\n}\n`;
    const allocId = await place(jobOf(`${large}service { name = "small" }\n${fakeTask('t')}`));
    expect(report(allocId).services).toMatchObject([{ name: 'small' }]);
    expect(plane.task(allocId).events.filter(({ type }) => type === 'Warning')).toMatchObject([
      { message: expect.stringContaining('service "large" is not registered') },
    ]);
  });

  it('has its initial_status until enough checks agree', async () => {
    const { place, report } = await simulatedNode();
    const service = check('initial_status = "critical"\nsuccess_before_passing = 3');
    const allocId = await place(webJob({ service }), { ports });
    await pass(7);
    expect(report(allocId).checks).toMatchObject([{ status: 'failure' }]);
    await pass(5);
    expect(report(allocId).checks).toMatchObject([{ status: 'success' }]);
  });

  it('is stopped all the same if the catalogue cannot be reached', async () => {
    const { place, network, driver } = await simulatedNode();
    await place(webJob({ group: 'disconnect { stop_on_client_after = "30s" }' }), { ports });
    network.mode = 'down';
    await pass(45);
    expect(driver.live).toEqual([]);
  });

  it('is reported when a check changes its status, and not when only the figures in its output do', async () => {
    const { plane, place, report, faults } = await simulatedNode();
    const allocId = await place(webJob(), { ports });
    const before = plane.syncs.length;
    await pass(60);
    faults.httpStatus = 500;
    await pass(60);
    expect(plane.syncs.slice(before).flatMap(({ reports }) => reports)).toHaveLength(1);
    expect(report(allocId)).toMatchObject({
      checks: [{ status: 'failure', statusCode: 500 }],
      services: [{ passing: false }],
    });
  });

  it('tells how a check fails now, and since when it has failed', async () => {
    const { place, report, deps } = await simulatedNode();
    deps.host.probe = () => Promise.reject(new Error('connect ECONNREFUSED'));
    const allocId = await place(webJob(), { ports });
    const [{ at, output }] = report(allocId).checks;
    expect(output).toBe('connect ECONNREFUSED');
    for (const answer of [
      { statusCode: 404, output: 'not found' },
      { statusCode: 503, output: 'no database' },
      { statusCode: 503, output: 'no cache' },
    ]) {
      deps.host.probe = async () => answer;
      await pass(10);
      expect(report(allocId).checks).toMatchObject([{ status: 'failure', at, ...answer }]);
    }
  });

  it.each([
    ['fails steadily', 0, () => ({ statusCode: 503, output: 'down' })],
    ['fails with the time', 2, (n) => ({ statusCode: 503, output: `down at ${n}` })],
    ['fails in two ways by turns', 20, (n) => ({ statusCode: 502 + (n % 2), output: 'down' })],
    ['passes in other words each time', 0, (n) => ({ statusCode: 200, output: 'a'.repeat(n % 1000) })],
  ])('whose check %s costs at most %d reports in 20 minutes', async (_, most, answer) => {
    const { plane, place, deps } = await simulatedNode();
    let probes = 0;
    deps.host.probe = async () => answer(probes++);
    await place(webJob(), { ports });
    await pass(120);
    const before = plane.syncs.length;
    await pass(1200);
    const reports = plane.syncs.slice(before).flatMap(({ reports }) => reports);
    expect(reports.length).toBeLessThanOrEqual(most);
    expect(reports.length > 0).toBe(most > 0);
  });

  it('stays in the catalogue, passing, through a restart of the agent', async () => {
    const node = await simulatedNode();
    const task = `service {\nname = "own"\nport = "web"\n${check()}\n}`;
    const allocId = await node.place(webJob({ task }), { ports });
    const [before, told] = [node.report(allocId), node.plane.syncs.length];
    node.driver.unreachable = true;
    await node.restart(30);
    await pass(10);
    node.driver.unreachable = false;
    await pass(10);
    const since = node.plane.syncs.slice(told).flatMap(({ reports }) => reports);
    expect(before.services).toMatchObject([{ passing: true }, { passing: true }]);
    expect(since.length).toBeGreaterThan(0);
    for (const { services, checks } of since) expect([services, checks]).toEqual([before.services, before.checks]);
  });

  it('restarts its task after the grace and the limit, at the cost of an attempt', async () => {
    const { plane, place, driver, faults } = await simulatedNode();
    faults.httpStatus = 500;
    const service = check('check_restart {\nlimit = 3\ngrace = "20s"\n}');
    const allocId = await place(webJob({ service, group: 'restart { attempts = 1 }' }), { ports });
    await pass(200);
    expect(driver.processes.map(({ startedAt, signalledAt }) => signalledAt - startedAt)).toEqual([33_000, 33_000]);
    expect(plane.status(allocId)).toBe('failed');
  });
});

describe('health', () => {
  const update = (more = '') => `update {\nmin_healthy_time = "10s"\nhealthy_deadline = "1m"\n${more}\n}\n`;

  it.each([
    { when: 'checks pass', job: { group: update() }, status: 200, healthy: true, seconds: 10 },
    { when: 'a check fails', job: { group: update() }, status: 500, healthy: false, seconds: 60 },
    {
      when: 'only task states count',
      job: { group: update('health_check = "task_states"') },
      status: 500,
      healthy: true,
      seconds: 10,
    },
    {
      when: 'the failing check is for readiness',
      job: { group: update(), service: check('on_update = "ignore"') },
      status: 500,
      healthy: true,
      seconds: 10,
    },
    {
      when: 'the task fails',
      job: { group: `${update()}restart { attempts = 0 }`, env: { RUNS: 4 } },
      status: 200,
      healthy: false,
      seconds: 4,
    },
    {
      when: 'the task keeps restarting',
      job: { group: `${update()}restart {\nattempts = 50\ndelay = "1s"\n}`, env: { RUNS: 8 } },
      status: 200,
      healthy: false,
      seconds: 60,
    },
  ])('is $healthy after $seconds s when $when', async ({ job, status, healthy, seconds }) => {
    const { place, report, faults } = await simulatedNode();
    faults.httpStatus = status;
    const at = Date.now() + seconds * 1000;
    const allocId = await place(webJob(job), { ports, deploymentId: 'd1' });
    await pass(120);
    expect(report(allocId).health).toEqual({ deploymentId: 'd1', healthy, at });
  });

  it.each([
    ['manual health', { deploymentId: 'd1' }, update('health_check = "manual"')],
    ['no deployment', {}, update()],
  ])('gives no verdict with %s', async (_, claim, group) => {
    const { place, report } = await simulatedNode();
    const allocId = await place(webJob({ group }), { ports, ...claim });
    await pass(120);
    expect(report(allocId).health).toBeUndefined();
  });

  it('gives no verdict on an allocation that is stopped first', async () => {
    const { plane, place, report } = await simulatedNode();
    const allocId = await place(webJob({ group: update() }), { ports, deploymentId: 'd1' });
    plane.stop(allocId);
    await pass(120);
    expect([report(allocId).status, report(allocId).health]).toEqual(['complete', undefined]);
  });

  it('keeps a verdict across a restart of the agent, and judges afresh for a new deployment', async () => {
    const node = await simulatedNode();
    const allocId = await node.place(webJob({ group: update() }), { ports, deploymentId: 'd1' });
    await pass(15);
    const { health } = node.report(allocId);
    node.faults.httpStatus = 500;
    await node.restart();
    await pass(120);
    expect(node.report(allocId).health).toEqual(health);
    node.plane.amend(allocId, { deploymentId: 'd2' });
    await pass(61);
    expect(node.report(allocId).health).toMatchObject({ deploymentId: 'd2', healthy: false });
    expect(node.plane.task(allocId).events.at(-1).message).toMatch(/healthy_deadline of 1m: check .* does not pass/);
  });

  it('does not condemn a good task because the agent was down at the deadline', async () => {
    const node = await simulatedNode();
    const allocId = await node.place(webJob({ group: update() }), { ports, deploymentId: 'd1' });
    await node.restart(120);
    await pass(15);
    expect(node.report(allocId).health.healthy).toBe(true);
  });

  it('judges the replacement of a drained allocation by the migrate block', async () => {
    const { place, report } = await simulatedNode();
    const at = Date.now() + 3000;
    const allocId = await place(webJob({ group: 'migrate { min_healthy_time = "3s" }' }), { ports, migrated: true });
    await pass(10);
    expect(report(allocId).health).toEqual({ healthy: true, at });
  });
});
