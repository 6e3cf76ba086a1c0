import { execFileSync } from 'node:child_process';
import { mkdirSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { expectUntouched, outlastLease, SHORT_LEASE } from '../e2e/pair.ts';
import { eventually, Scenario } from '../e2e/scenario.ts';
import { Cluster } from '../support/cluster.ts';

const DISK_BYTES = 16 * 2 ** 20;

/** A control plane whose data directory is a small disk of its own. */
async function onSmallDisk() {
  expect(process.env.DROVER_TEST_HOST_MOUNTS, 'run this with `npm run test:faults`').toMatch(/^mnt:/);
  expect(readlinkSync('/proc/self/ns/mnt')).not.toBe(process.env.DROVER_TEST_HOST_MOUNTS);
  const cluster = new Cluster();
  const scenario = new Scenario(cluster);
  mkdirSync(cluster.dataDir);
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${DISK_BYTES}`, 'tmpfs', cluster.dataDir]);
  onTestFailed(() => console.error(cluster.output()));
  onTestFinished(async () => {
    execFileSync('umount', ['--lazy', cluster.dataDir]);
    await scenario.end();
  });
  await cluster.start(SHORT_LEASE);
  return scenario;
}

test('drover dev on a full disk reads, refuses writes with the cause, stops no task, and recovers', async () => {
  const scenario = await onSmallDisk();
  const { cluster } = scenario;
  const agent = await scenario.addWiredNode();
  await scenario.submit(scenario.job('web'));
  const servers = await scenario.serving('web');

  const filler = join(cluster.dataDir, 'filler');
  expect(() => writeFileSync(filler, Buffer.alloc(DISK_BYTES))).toThrow('ENOSPC');
  // The store takes writes until its own free pages are used up.
  const stored = [];
  let refusal: Response | undefined;
  while (!refusal) {
    const path = `/v1/var/v${stored.length}`;
    const reply = await cluster.request('PUT', path, { Items: { text: 'x'.repeat(30_000) } });
    if (reply.ok) stored.push(path);
    else refusal = reply;
  }
  expect([refusal.status, await refusal.text()]).toEqual([507, expect.stringContaining('its disk is full')]);
  await outlastLease(agent);
  expect(await cluster.api('GET', '/v1/nodes')).toMatchObject([{ Status: 'ready' }]);

  rmSync(filler);
  await eventually(() => scenario.submit(scenario.job('next')));
  await scenario.serving('next');
  await expectUntouched(scenario, 'web', servers);
  for (const path of stored) expect((await cluster.request('GET', path)).status).toBe(200);
  await scenario.check();
});
