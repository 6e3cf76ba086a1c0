import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import type { Node } from '../../model/node.ts';
import { hasEnded, type Report, TaskStatus } from '../../model/report.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { LIMITS } from '../../platform/table.ts';
import type { SyncRequest } from '../../protocol/sync.ts';
import { updateReported } from '../../store/allocations.ts';
import { getClaim } from '../../store/claims.ts';
import { tryWrite, untilFresh, write } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { putDetails } from '../../store/details.ts';
import { putPrompt } from '../../store/prompts.ts';
import { replaceServices } from '../../store/services.ts';
import { release } from './release.ts';

const REPORTS_AT_ONCE = 16;
/** A description is cut here, which keeps the allocation near 1 KB. The full text stays in its details. */
const MAX_DESCRIPTION = 256;

function brief({ status, description, interrupted, portsTaken, health, tasks }: Report, now: number) {
  const facts = { status, description: description?.slice(0, MAX_DESCRIPTION), interrupted, portsTaken, health };
  return { ...facts, index: nextIndex(0, now), tasks: tasks.map((task) => TaskStatus.parse(task)) };
}

async function recordProgress(platform: Platform, node: Node, claim: Claim, report: Report, sequence: number) {
  const { namespace, jobId, allocId } = claim;
  const { name: nodeName, datacenter } = node.fingerprint;
  const place = { namespace, jobId, allocId, nodeId: node.id, nodeName, datacenter };
  const entries = report.services.map((service) => ({ ...service, ...place }));
  await untilFresh(platform, async () => {
    const services = replaceServices(node.id, claim, entries, sequence);
    // Renaming every service at once can take more than one transaction holds, so then the old ones go first.
    if (services.length > LIMITS.transactionOperations)
      await tryWrite(platform, replaceServices(node.id, claim, [], sequence));
    else if (services.length === 0 || (await tryWrite(platform, services))) return;
    const current = await getClaim(platform, node.id, allocId);
    const again = current ? replaceServices(node.id, current, entries, sequence) : [];
    if (again.length > 0) await write(platform, again);
  });
  await tryWrite(platform, [updateReported(claim, allocId, { report: brief(report, platform.clock.now()), sequence })]);
}

/**
 * Records a sync's reports. Every step can be repeated, and the agent sends a report again until a sync that carried it
 * succeeds.
 */
export async function recordReports(
  platform: Platform,
  node: Node,
  claims: Claim[],
  { reports, sequence }: SyncRequest,
) {
  const byId = new Map(reports.map((report) => [report.allocId, report]));
  const told = claims.flatMap((claim) => {
    const report = byId.get(claim.allocId);
    return report ? [{ claim, report }] : [];
  });
  const record = async ({ claim, report }: (typeof told)[number]) => {
    await tryWrite(platform, [putDetails(claim.allocId, report, sequence)]);
    if (!hasEnded(report.status)) await recordProgress(platform, node, claim, report, sequence);
  };
  await pMap(told, record, { concurrency: REPORTS_AT_ONCE });

  const ended = told.filter(({ report }) => hasEnded(report.status));
  const endings = ended.map(({ claim, report }) => ({ claim, report: brief(report, platform.clock.now()) }));
  await release(platform, node.id, endings);

  const judged = told.filter(
    ({ claim, report }) => report.health && claim.desired === 'run' && !hasEnded(report.status),
  );
  const jobs = new Map(judged.map(({ claim }) => [jobKey(claim), claim])).values();
  const prompt = (job: Claim) => write(platform, [putPrompt(platform, job, { kind: 'health', nodeId: node.id })]);
  await pMap(jobs, prompt, { concurrency: REPORTS_AT_ONCE });
  return new Set(ended.map(({ claim }) => claim.allocId));
}
