import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { operatorOf } from '../cli/drover.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { PATIENCE } from '../support/processes.ts';

let cluster: Cluster;
const { attempt, run, json } = operatorOf(() => cluster);

beforeAll(async () => {
  cluster = await startCluster({ acl: true, flags: ['--audit-days', '7'] });
  await cluster.startAgent({ name: 'main' });
});
afterAll(() => cluster?.stop());

const task = (name, script, more = '') =>
  `task "${name}" {\ndriver = "raw_exec"\nconfig {\ncommand = "/bin/sh"\nargs = ["-c", ${JSON.stringify(script)}]\n}\n${more}\n}`;

const LOOP =
  'if [ -e lock ]; then echo locked >&2; exit 1; fi; touch lock; echo begun; echo migration failed >&2; exit 3';

const report = (name) => ({
  input: `job "${name}" {
    type = "batch"
    periodic { crons = ["0 0 29 2 *"] }
    group "g" {
      reschedule { attempts = 0 }
      restart {
        attempts = 4
        delay    = "10ms"
      }
      ${task('prepare', 'true', 'lifecycle { hook = "prestart" }')}
      ${task('write', LOOP)}
    }
  }`,
});

test('a launch that failed is listed, explained and read after its job has been purged and collected', async () => {
  for (const name of ['report', 'report-weekly']) await run('job run --detach -', report(name));
  expect(await run('job history report')).toMatch(/Author += Management token of the deployment/);
  await run('job periodic force --detach report');
  await vi.waitFor(async () => expect(await json('job runs report')).toMatchObject([{ Status: 'failed' }]), PATIENCE);
  const [{ JobID, AllocID }] = await json('job runs report');
  await run('job stop --purge --detach --yes report');
  await vi.waitFor(async () => {
    await run('system gc');
    await expect(cluster.api('GET', `/v1/allocation/${AllocID}`)).rejects.toThrow(/404|not found/);
  }, PATIENCE);

  const id = AllocID.slice(0, 5);
  const cause = 'task "write" exited with code 1 after 4 restarts; at first it exited with code 3';
  // The whole name of a job that has gone comes before the prefix of one that has not.
  for (const line of [
    'job runs report',
    `job runs ${JobID.slice(0, -2)}`,
    `alloc status ${id}`,
    `why ${id}`,
    `why ${JobID}`,
    'why report',
  ])
    expect(await run(line), line).toContain(cause);
  expect(await json(`alloc status ${id}`)).toMatchObject({ AllocID, NodeName: 'main' });
  for (const line of [`alloc logs ${id}`, `alloc logs --stdout -f ${id} write`, 'alloc logs --job report'])
    expect(await run(line), line).toBe('begun\n');
  expect(await run(`alloc logs --stderr ${id}`)).toBe(`migration failed\n${'locked\n'.repeat(4)}`);
  expect((await attempt(`alloc logs ${id} other`)).stderr).toContain('Its tasks are: prepare, write');
  expect((await attempt(`why --exit-code ${id}`)).code).toBe(2);
  await vi.waitFor(async () => expect(await run('job runs --failed --since 1d')).toContain(JobID), PATIENCE);

  const actions = (await json('audit --job report --actor management --since 1h')).map(({ Action }) => Action);
  expect(actions).toEqual(['job.purge', 'job.launch', 'job.submit']);
  expect(await run('audit --until 1h')).toBe('No entries\n');
});
