import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { operatorOf } from '../cli/drover.ts';
import { clusterForTest } from '../support/cluster.ts';
import { PATIENCE } from '../support/processes.ts';

const JOB = `job "diary" {
  group "g" {
    volume "data" {
      type            = "csi"
      source          = "postgres"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }
    update { min_healthy_time = "100ms" }
    migrate { min_healthy_time = "100ms" }
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo \${node.unique.name} >>$DROVER_VOLUME_data/nodes; exec sleep 600"]
      }
    }
  }
}`;

test("a volume outlasts its allocation's collection and a restart of drover dev, follows its task, and goes only when deleted", async () => {
  const cluster = await clusterForTest();
  const { run } = operatorOf(() => cluster);
  const directory = join(cluster.dataDir, 'volumes');
  const settings = { client: { gc_max_allocs: 0, gc_interval: '200ms' }, drover: { volumes: { directory } } };
  const first = await cluster.startAgent(settings);
  await run(['volume', 'create', join(ROOT, 'examples/postgres.volume.hcl')]);
  const data = join(directory, 'data', (await cluster.api('GET', '/v1/volume/csi/postgres')).ExternalID);
  writeFileSync(join(cluster.directory, 'job.hcl'), JOB);
  await run(['job', 'run', join(cluster.directory, 'job.hcl')]);

  await cluster.stopControlPlane();
  await cluster.startControlPlane();
  await cluster.startAgent(settings);
  await run(`node drain --enable --yes ${first.nodeId}`);
  await expect.poll(() => readdirSync(join(first.dataDir, 'alloc')), PATIENCE).toEqual([]);
  await expect.poll(() => readFileSync(join(data, 'nodes'), 'utf8'), PATIENCE).toBe('node-1\nnode-2\n');

  expect((await cluster.cli(['volume', 'delete', 'postgres'])).code).toBe(1);
  await run('job stop diary');
  expect(existsSync(join(data, 'nodes'))).toBe(true);
  await expect.poll(async () => (await cluster.cli(['volume', 'delete', 'postgres'])).code, PATIENCE).toBe(0);
  expect(existsSync(data)).toBe(false);
});
