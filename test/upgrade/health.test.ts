import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { test } from '../e2e/scenario.ts';
import { PATIENCE } from '../support/processes.ts';
import { RELEASE } from './release.ts';

/** The stray child holds the task's stdout, so the released agent learns of the exit only after its verdict. */
const DIES = 'setsid env -i /bin/sleep 5 & sleep 0.5; exit 1';

const app = (script) => ({
  ID: 'app',
  TaskGroups: [
    {
      Name: 'g',
      Update: { Canary: 1, AutoPromote: true, MinHealthyTime: 2e9 },
      RestartPolicy: { Attempts: 0 },
      Tasks: [{ Name: 't', Driver: 'raw_exec', Config: { command: '/bin/sh', args: ['-c', script] } }],
    },
  ],
});

test('a dead canary that the released agent calls healthy is not promoted', async ({ start }) => {
  const scenario = await start();
  const { cluster } = scenario;
  cluster.use(join(RELEASE, 'dist'));
  await cluster.startAgent();
  const deployment = () => cluster.api('GET', '/v1/job/app/deployment');

  await scenario.submit(app('exec sleep 600'));
  await vi.waitFor(async () => expect((await deployment()).Status).toBe('successful'), PATIENCE);
  await scenario.submit(app(DIES));
  const refused = { JobVersion: 1, TaskGroups: { g: { Promoted: false, HealthyAllocs: 0, UnhealthyAllocs: 1 } } };
  await vi.waitFor(async () => expect(await deployment()).toMatchObject(refused), PATIENCE);
  const good = (await scenario.allocations('app')).filter(({ JobVersion }) => JobVersion === 0);
  expect(good).toMatchObject([{ DesiredStatus: 'run', ClientStatus: 'running' }]);
});
