import { allocationKey, packUsage } from '../../src/protocol/usage.ts';
import { writeForHost } from '../../src/store/host-rows.ts';
import { hostFigures, MIB } from './host-figures.ts';

export { hostFigures, MIB };

export const writeReport = (platform, { id }, data: Buffer) =>
  writeForHost(platform, { nodeId: id }, { kind: 'usage', data: data.toString('base64') });

/** Has a fake agent say that the first task of each of these allocations uses so much. */
export function tellUsage(platform, agent, figures = {}, allocIds = agent.running.map(({ allocId }) => allocId)) {
  const tasks = allocIds.map((allocId, at) => ({
    allocation: allocationKey(allocId),
    task: 0,
    figures: { cpuUser: 8, cpuSystem: 2, memory: 64 * MIB, ...(typeof figures === 'function' ? figures(at) : figures) },
  }));
  const cores = [{ user: 25, system: 5 }];
  return writeReport(platform, agent, packUsage({ host: hostFigures(platform.clock.now()), cores, tasks }));
}

/** For a fake agent's `onStart`: its task `t` runs. */
export const runsTask =
  (world, task = {}) =>
  () => ({
    status: 'running',
    healthy: true,
    tasks: [{ name: 't', state: 'running', failed: false, restarts: 0, startedAt: world.now, events: [], ...task }],
  });
