import { allocationKey, packUsage } from '../../src/protocol/usage.ts';
import { openBeat, writeForHost } from '../../src/store/host-rows.ts';
import { hostFigures, MIB } from '../../test/metrics/host-figures.ts';
import type { MeteredCluster } from './cluster.ts';

/** Has every node beat once, with a report of its tasks. */
export async function tellUsage({ platform, nodes }: MeteredCluster): Promise<void> {
  const figures = { cpuUser: 8, cpuSystem: 2, memory: 20 * MIB };
  const at = platform.clock.now();
  for (const { nodeId, runs } of nodes) {
    const tasks = [...runs.keys()].map((allocId) => ({ allocation: allocationKey(allocId), task: 0, figures }));
    const usage = packUsage({ host: hostFigures(at), cores: [], tasks }).toString('base64');
    await openBeat(platform, { nodeId });
    await writeForHost(platform, { nodeId }, { kind: 'beat', at, summons: at, usage });
  }
}
