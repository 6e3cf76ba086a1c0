import { setTimeout as sleep } from 'node:timers/promises';
import type { Fingerprint } from '../../model/fingerprint.ts';
import type { Result } from '../../protocol/relay.ts';
import { measureHost } from '../host/measure.ts';
import type { TaskRunner } from '../task/runner.ts';
import { coreShares } from '../usage/sampler.ts';

/** Use of the processor is measured when it is asked for, over this long, so that the answer is of the present. */
const SAMPLE_MS = 250;

type Total = Fingerprint['total'];

export async function taskStats(tasks: readonly TaskRunner[], total: Total): Promise<Result<'allocStats'>> {
  const measure = async ({ run, record }: TaskRunner) => {
    if (!run) return [];
    const before = await run.stats();
    const began = performance.now();
    await sleep(SAMPLE_MS);
    const { cpuSeconds, memoryBytes } = await run.stats();
    const cores = Math.max(0, cpuSeconds - before.cpuSeconds) / ((performance.now() - began) / 1000);
    return [{ task: record.name, cpuPercent: 100 * cores, cpuMhz: (cores * total.cpu) / total.cores, memoryBytes }];
  };
  return (await Promise.all(tasks.map(measure))).flat();
}

export async function nodeStats(dataDir: string, total: Total): Promise<Result<'nodeStats'>> {
  const before = await measureHost(dataDir);
  await sleep(SAMPLE_MS);
  const host = await measureHost(dataDir);
  const cores = coreShares(before.cores, host.cores).map((core) => ({ ...core, idle: 100 - core.user - core.system }));
  const busy = cores.reduce((sum, { idle }) => sum + (100 - idle) / 100, 0) / Math.max(1, cores.length);
  return {
    uptimeSeconds: host.uptimeSeconds,
    cpuMhz: busy * total.cpu,
    cores,
    memory: { total: host.memoryTotal, available: host.memoryAvailable, free: host.memoryFree },
    disk: { path: dataDir, size: host.diskSize, available: host.diskAvailable },
  };
}
