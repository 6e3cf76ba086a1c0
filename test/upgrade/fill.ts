import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually, type Scenario, SECOND } from '../e2e/scenario.ts';
import { RELEASE } from './release.ts';

const ROLLING = { MaxParallel: 1, MinHealthyTime: 0.1 * SECOND };
const on = (name: string) => ({ Constraints: [{ LTarget: '${node.unique.name}', Operand: 'regexp', RTarget: name }] });

const shell = (ID: string, script: string, { job = {}, group = {}, task = {} } = {}) => {
  const Config = { command: '/bin/sh', args: ['-c', script] };
  const Tasks = [{ Name: 't', Driver: 'raw_exec', Config, Resources: { CPU: 10, MemoryMB: 16 }, ...task }];
  return { ID, ...job, TaskGroups: [{ Name: 'g', Tasks, ...group }] };
};

/** Files that the release's manual shows. They go through the command, so their text is stored too. */
export const EXAMPLES = ['hello', 'periodic', 'dispatch'].map((name) => join(RELEASE, `examples/${name}.nomad.hcl`));

export function jobsOf(scenario: Scenario) {
  const template = (path: string) => ({
    Templates: [
      { DestPath: 'local/env', Envvars: true, Splay: 0, EmbeddedTmpl: `RELEASE={{ (nomadVar "${path}").release }}` },
    ],
  });
  const templated = scenario.job('templated', { job: on('upgraded') });
  Object.assign(templated.TaskGroups[0].Tasks[0], template('nomad/jobs/templated'));
  const versioned = (id: string, RELEASE: string, Update: object) =>
    scenario.job(id, { env: { RELEASE }, group: { Count: 2, Update }, job: on('kept|upgraded') });
  const port = 18_099;
  return {
    steady: [
      scenario.job('daemon', { job: { Type: 'system', ...on('kept|upgraded') } }),
      scenario.job('listed', {
        group: { Services: [{ Name: 'listed', PortLabel: 'http', Provider: 'nomad' }] },
        job: on('kept'),
      }),
      templated,
      scenario.job('holder', { port, job: on('kept') }),
    ],
    blocked: [
      scenario.job('too-large', { resources: { MemoryMB: 6000 } }),
      scenario.job('port-held', { port, job: on('kept') }),
      scenario.job('elsewhere', { job: { Datacenters: ['moon'] } }),
    ],
    waiting: shell('waiting', 'sleep 600', {
      job: on('kept'),
      group: { Update: { MaxParallel: 0 } },
      task: template('nomad/jobs/waiting'),
    }),
    finished: shell('finished', 'echo archived', { job: { Type: 'batch', ...on('gone') } }),
    // Random text does not compress, so the body goes to a blob.
    large: shell('large', 'true', {
      job: { Meta: { noise: randomBytes(150_000).toString('base64') } },
      group: { Count: 0 },
    }),
    canary: (release: string) => versioned('canary', release, { ...ROLLING, Canary: 1 }),
    reverted: (release: string) => versioned('reverted', release, { ...ROLLING, Canary: 1, AutoRevert: true }),
    // Its servers linger after their signal until the test lets them go, which holds the drain open.
    moving: scenario.job('moving', {
      env: { EXIT_MS: '0' },
      group: { Count: 2, Migrate: ROLLING },
      job: on('drained|spare'),
    }),
    unscheduled: scenario.job('unscheduled', { job: on('kept') }),
  };
}

/** Fills a released cluster with every kind of record, and leaves a rollout and a drain in flight. */
export async function fill(scenario: Scenario, jobs: ReturnType<typeof jobsOf>) {
  const { cluster } = scenario;
  const put = (path: string, body: object = {}) => cluster.api('PUT', path, body);
  const deployment = (id: string) => cluster.api('GET', `/v1/job/${id}/deployment`);
  const reaches = (id: string, state: object) =>
    eventually(async () => expect(await deployment(id)).toMatchObject(state));

  await put('/v1/namespace/staging', { Description: 'before production' });
  await put('/v1/node/pool/spot', { Description: 'may go at any time' });
  await put('/v1/operator/scheduler/configuration', { SchedulerAlgorithm: 'spread' });
  await put('/v1/var/nomad/jobs/templated', { Items: { release: 'from a variable' } });
  const Rules = 'namespace "default" { policy = "read" }';
  await put('/v1/acl/policy/readers', { Rules, JobACL: { Namespace: 'default', JobID: 'templated' } });
  const reader = await put('/v1/acl/token', { Type: 'client', Policies: ['readers'] });

  const gone = await scenario.addNode({ name: 'gone' });
  await scenario.submit(jobs.finished);
  await eventually(async () =>
    expect(await scenario.allocations('finished')).toMatchObject([{ ClientStatus: 'complete' }]),
  );
  await gone.kill('SIGTERM');
  await put(`/v1/node/${gone.nodeId}/purge`);

  const [kept, upgraded] = [await scenario.addNode({ name: 'kept' }), await scenario.addNode({ name: 'upgraded' })];
  for (const job of [...jobs.steady, jobs.waiting, jobs.large, jobs.canary('one'), jobs.reverted('one')])
    await scenario.submit(job);
  for (const job of jobs.steady) await scenario.serving(job.ID, job.ID === 'daemon' ? 2 : 1);
  for (const file of EXAMPLES) await scenario.drover('job', 'run', file);
  const dispatch = '/v1/job/greet/dispatch?idempotency_token=once';
  const order = { Payload: btoa('text'), Meta: { who: 'the upgrade' } };
  const { DispatchedJobID } = await put(dispatch, order);
  await eventually(async () =>
    expect(await cluster.api('GET', `/v1/job/${DispatchedJobID}`)).toMatchObject({ Status: 'dead' }),
  );
  await put('/v1/job/large/scale', { Target: { Group: 'g' }, Message: 'only an event' });

  for (const id of ['canary', 'reverted'] as const) {
    await reaches(id, { Status: 'successful' });
    await scenario.submit(jobs[id]('two'));
    await reaches(id, { JobVersion: 1, TaskGroups: { web: { HealthyAllocs: 1 } } });
  }
  await put(`/v1/deployment/fail/${(await deployment('reverted')).ID}`);
  await reaches('reverted', { JobVersion: 2, Status: 'successful' });
  await scenario.serving('reverted', 2, { release: 'one' });

  const drained = await scenario.addNode({ name: 'drained' });
  await scenario.submit(jobs.moving);
  const leaving = await scenario.serving('moving', 2);
  await put(`/v1/node/${drained.nodeId}/drain`, {
    DrainSpec: { Deadline: 3600 * SECOND },
    Meta: { message: 'kernel' },
  });
  await eventually(() => expect(scenario.journal.entries({ job: 'moving', event: 'signalled' })).toHaveLength(1));

  for (const job of jobs.blocked) await scenario.submit(job);
  for (const { ID } of [...jobs.blocked, jobs.moving])
    await eventually(async () => expect(await scenario.reasons(ID)).not.toEqual([]));
  await eventually(async () =>
    expect(JSON.stringify(await scenario.allocations('waiting'))).toContain('does not exist'),
  );
  return { kept, upgraded, drained, leaving, reader, redispatch: () => put(dispatch, order), DispatchedJobID };
}
