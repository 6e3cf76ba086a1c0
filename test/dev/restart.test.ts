import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startDev } from '../../src/dev/start.ts';
import { getLastTick } from '../../src/store/leases.ts';
import { PATIENCE } from '../support/processes.ts';
import { scratchForTest } from '../support/scratch.ts';

it('gives agents a whole lease after a restart, however short the outage was', async () => {
  const options = { port: 0, dataDir: scratchForTest(), leaseMs: 3_600_000 };
  const first = await startDev(options);
  await expect.poll(() => getLastTick(first.platform), PATIENCE).toBeDefined();
  await first.stop();

  const restartedAt = Date.now();
  const second = await startDev(options);
  const { holdUntil } = await getLastTick(second.platform);
  await second.stop();
  // One tick of ten seconds is added.
  expect(holdUntil).toBeGreaterThanOrEqual(restartedAt + options.leaseMs + 10_000);
});

it('keeps the root key across a restart, and refuses a damaged one', async () => {
  const options = { port: 0, dataDir: scratchForTest() };
  const first = await startDev(options);
  await fetch(`${first.address}/v1/var/db`, { method: 'PUT', body: JSON.stringify({ Items: { k: 'kept' } }) });
  await first.stop();

  const second = await startDev(options);
  const read = await (await fetch(`${second.address}/v1/var/db`)).text();
  await second.stop();
  expect(read).toContain('"k":"kept"');

  truncateSync(join(options.dataDir, 'root-key'), 10);
  await expect(startDev(options)).rejects.toThrow('root-key is damaged');
});
