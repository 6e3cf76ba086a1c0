import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { clusterForTest } from '../support/cluster.ts';
import { PATIENCE } from '../support/processes.ts';

const JOB = `job "web" {
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "cat local/password; exec sleep 600"]
      }
      template {
        destination = "local/password"
        data        = "{{ (nomadVar \\"nomad/jobs/web\\").password }}"
      }
    }
  }
}`;

test('a snapshot under a passphrase sets a job going in a new cluster, and a second restore leaves its task alone', async () => {
  const [old, fresh] = await Promise.all([clusterForTest({ acl: true }), clusterForTest({ acl: true })]);
  await fresh.startAgent();
  await old.api('PUT', '/v1/var/nomad/jobs/web', { Items: { password: 'hunter2' } });
  expect(await old.cli(['job', 'run', '--detach', '-'], { input: JOB })).toMatchObject({ code: 0 });
  const [file, passphrase] = ['backup.snap', 'passphrase.txt'].map((name) => join(old.directory, name));
  writeFileSync(passphrase, '\uFEFFcorrect horse battery é\r\n');
  expect(await old.cli(['operator', 'snapshot', 'save', '--passphrase-file', passphrase, file])).toMatchObject({
    code: 0,
  });

  const restore = (DROVER_SNAPSHOT_PASSPHRASE) =>
    fresh.cli(['operator', 'snapshot', 'restore', '--yes', file], { env: { DROVER_SNAPSHOT_PASSPHRASE } });
  expect(await restore('correct horse battery')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('passphrase does not open'),
  });
  expect((await restore('correct horse battery é')).stdout).toContain('Made 2 of 2 changes.');
  await vi.waitFor(
    async () => expect((await fresh.cli(['alloc', 'logs', '--job', 'web'])).stdout).toBe('hunter2'),
    PATIENCE,
  );
  expect((await restore('correct horse battery é')).stdout).toContain('There is nothing to change.');
  expect(await fresh.api('GET', '/v1/allocations')).toMatchObject([
    { JobVersion: 0, TaskStates: { t: { State: 'running', Restarts: 0 } } },
  ]);
  expect((await fresh.api('GET', '/v1/job/web/submission?version=0')).Source).toBe(JOB);
});
