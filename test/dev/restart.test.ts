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
