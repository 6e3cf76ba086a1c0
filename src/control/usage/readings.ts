import type { Platform } from '../../platform/platform.ts';
import { allocationKey, type TaskFigures, taskKey, type UsageReport, unpackUsage } from '../../protocol/usage.ts';
import { type HostRef, readUsageData } from '../../store/host-rows.ts';

/** What hosts have said that they use. It is their word, and each is believed only about its own allocations. */

/** A report that rides in beats is at most this old. Past it, a newer one may lie in the host's other row. */
const RIDING_AGE_MS = 35_000;
/** A report is stale once its host has missed this many, within these bounds. */
const STALE = { reports: 3, leastMs: 90_000, mostMs: 15 * 60_000 };
/** A host learns the time from its syncs. A report from further ahead would pass for fresh too long. */
const MAX_AHEAD_MS = 15_000;

/** Stale figures are withheld, so that no reader can act on them by mistake. Absence is never a zero. */
export type Measured<T> =
  | { state: 'fresh'; at: number; value: T }
  | { state: 'stale'; at: number; value?: undefined }
  | { state: 'missing'; at?: undefined; value?: undefined };

const MISSING = { state: 'missing' } as const;

function believed(data: unknown, now: number) {
  const at = unpackUsage(data)?.host.at;
  return data instanceof Uint8Array && at !== undefined && at <= now + MAX_AHEAD_MS ? { at, data } : undefined;
}

/** Each host's newest report, still packed. A host whose reports ride in its beats costs half a read unit. */
export async function readReports(platform: Platform, hosts: readonly HostRef[]): Promise<Map<string, Uint8Array>> {
  const riding = await readUsageData(platform, hosts, 'beat');
  const now = platform.clock.now();
  const newest = new Map(hosts.map((host, at) => [host, believed(riding[at], now)]));
  const others = hosts.filter((host) => (newest.get(host)?.at ?? 0) < now - RIDING_AGE_MS);
  const apart = await readUsageData(platform, others, 'apart');
  for (const [at, host] of others.entries()) {
    const report = believed(apart[at], now);
    if (report && report.at >= (newest.get(host)?.at ?? 0)) newest.set(host, report);
  }
  return new Map([...newest].flatMap(([{ nodeId }, report]) => (report ? [[nodeId, report.data]] : [])));
}

const keyOf = (allocation: string, task: number): string => `${allocation}/${task}`;

/** The reports of some nodes, as they stand at one time. */
export class Usage {
  private readonly nodes = new Map<string, { report: UsageReport; tasks: Map<string, TaskFigures> }>();

  constructor(
    reports: Iterable<readonly [nodeId: string, data: Uint8Array]>,
    private readonly now: number,
  ) {
    for (const [nodeId, data] of reports) {
      const report = unpackUsage(data);
      if (!report) continue;
      const tasks = new Map(report.tasks.map(({ allocation, task, figures }) => [keyOf(allocation, task), figures]));
      this.nodes.set(nodeId, { report, tasks });
    }
  }

  ofNode(nodeId: string): Measured<UsageReport> {
    const report = this.nodes.get(nodeId)?.report;
    if (!report) return MISSING;
    const { at, everyMs } = report.host;
    const lifeMs = Math.min(STALE.mostMs, Math.max(STALE.leastMs, STALE.reports * everyMs));
    return this.now - at > lifeMs ? { state: 'stale', at } : { state: 'fresh', at, value: report };
  }

  /** The allocation comes from the records, so only the node that it is placed on can speak for it. */
  ofTask(
    { id, nodeId }: { id: string; nodeId: string },
    tasks: readonly string[],
    task: string,
  ): Measured<TaskFigures> {
    const figures = this.nodes.get(nodeId)?.tasks.get(keyOf(allocationKey(id), taskKey(tasks, task)));
    const ofNode = this.ofNode(nodeId);
    if (!figures) return MISSING;
    return ofNode.state === 'fresh' ? { ...ofNode, value: figures } : ofNode;
  }
}

export async function readUsage(platform: Platform, hosts: readonly HostRef[]): Promise<Usage> {
  return new Usage(await readReports(platform, hosts), platform.clock.now());
}

/** Percent of one core, as the MHz that a job would ask for on this node. */
export const mhzOf = (percent: number, { cpu, cores }: { cpu: number; cores: number }): number =>
  (percent / 100) * (cpu / Math.max(1, cores));
