import pMap from 'p-map';
import type { Claim } from '../../model/allocation.ts';
import { RESTARTS_WITHIN_MS, restartLoopAt } from '../../model/crash-loop.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Node } from '../../model/node.ts';
import { hasEnded, type Report, TaskStatus } from '../../model/report.ts';
import { nextIndex } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { InvalidCall, LIMITS } from '../../platform/table.ts';
import { withOmission } from '../../protocol/salvage.ts';
import type { SyncRequest } from '../../protocol/sync.ts';
import { updateReported } from '../../store/allocations.ts';
import { getClaim } from '../../store/claims.ts';
import { tryWrite, untilFresh, write } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { type Details, putDetails } from '../../store/details.ts';
import { putPrompt } from '../../store/prompts.ts';
import { noteReports } from '../../store/reports.ts';
import { readServicesOf, replaceServices } from '../../store/services.ts';
import { orderTransfer } from '../disks/sending.ts';
import { recordFormats } from '../volumes/claims.ts';
import { withFirstFaults } from './first-faults.ts';
import { type EndedClaim, MAX_SERVICE_NAMES, release } from './release.ts';

const REPORTS_AT_ONCE = 16;
/** A description is cut here, which keeps the allocation near 1 KB. The full text stays in its details. */
const MAX_DESCRIPTION = 256;

type Brief = EndedClaim['report'];

function brief(report: Report, now: number): Brief {
  const { status, description, interrupted, portsTaken, hasDisk, diskNews, health, roll, tasks } = report;
  const facts = { status, description: description?.slice(0, MAX_DESCRIPTION), interrupted, portsTaken, health };
  const known = tasks.filter(({ name }) => name.length <= JOB_LIMITS.nameBytes).slice(0, JOB_LIMITS.tasksPerGroup);
  const awaits = report.awaiting?.kind;
  return {
    ...facts,
    hasDisk,
    diskNews,
    isReady: report.isReady,
    roll,
    awaits,
    loopedAt: restartLoopAt(tasks),
    index: nextIndex(0, now),
    tasks: known.map((task) => TaskStatus.parse(task)),
  };
}

/** What is kept of a report whose brief form the table will not take. */
const bare = ({ allocId, status, interrupted }: Report): Report =>
  withOmission({ allocId, status, interrupted, tasks: [], checks: [], services: [] }, 'it cannot be stored');

/** Makes a write, and says whether the table could take it. A fault that may pass is thrown, so that the agent repeats. */
export async function isStored(platform: Platform, what: string, store: () => Promise<unknown>): Promise<boolean> {
  try {
    await store();
    return true;
  } catch (error) {
    if (!(error instanceof InvalidCall)) throw error;
    platform.log.warn('part of a sync cannot be stored', { what, error });
    return false;
  }
}

async function register(
  platform: Platform,
  node: Node,
  claim: Claim,
  instances: Report['services'],
  sequence: number,
  source?: 'stored',
) {
  const { namespace, jobId, allocId } = claim;
  const { name: nodeName, datacenter } = node.fingerprint;
  const place = { namespace, jobId, allocId, nodeId: node.id, nodeName, datacenter, canary: claim.canary || undefined };
  const entries = instances.map((service) => ({ ...service, ...place }));
  await untilFresh(platform, async () => {
    const services = replaceServices(platform, node.id, claim, entries, sequence, source);
    // Renaming every service at once can take more than one transaction holds, so then the old ones go first.
    if (services.length > LIMITS.transactionOperations)
      await tryWrite(platform, replaceServices(platform, node.id, claim, [], sequence, 'stored'));
    else if (services.length === 0 || (await tryWrite(platform, services))) return;
    const current = await getClaim(platform, node.id, allocId);
    const again = current ? replaceServices(platform, node.id, current, entries, sequence, source) : [];
    if (again.length > 0) await write(platform, again);
  });
}

/** Puts a report's services in the catalogue, or none if they do not fit. Returns the report as it should be kept. */
async function recordServices(platform: Platform, node: Node, claim: Claim, report: Report, sequence: number) {
  const { allocId, services } = report;
  const fits =
    new Set(services.map(({ name }) => name)).size <= MAX_SERVICE_NAMES &&
    (await isStored(platform, `services of ${allocId}`, () => register(platform, node, claim, services, sequence)));
  if (fits) return report;
  await register(platform, node, claim, [], sequence);
  return withOmission(report, 'its services are too many or too large to register');
}

/** A promotion may change nothing in a canary's report, so then its entries are written again as they stand. */
async function recordPromotion(platform: Platform, node: Node, claim: Claim, sequence: number): Promise<void> {
  await register(platform, node, claim, await readServicesOf(platform, claim), sequence, 'stored');
}

/** Stores a report's events and checks, or only its tasks' states if they do not fit. */
async function recordDetails(platform: Platform, report: Report, sequence: number): Promise<Report> {
  const { allocId } = report;
  const put = (details: Details) => tryWrite(platform, [putDetails(allocId, details, sequence)]);
  if (await isStored(platform, `details of ${allocId}`, () => put(report))) return report;
  await put({ tasks: brief(report, 0).tasks.map((task) => ({ ...task, events: [] })), checks: [] });
  return withOmission(report, 'its events and checks are too large to keep');
}

async function recordProgress(platform: Platform, node: Node, claim: Claim, sent: Report, sequence: number) {
  const report = await recordServices(platform, node, claim, sent, sequence);
  const update = (kept: Report) =>
    tryWrite(platform, [updateReported(claim, claim.allocId, { report: brief(kept, platform.clock.now()), sequence })]);
  if (!(await isStored(platform, `state of ${claim.allocId}`, () => update(report)))) await update(bare(report));
}

async function recordEnds(platform: Platform, node: Node, ended: { claim: Claim; report: Report }[]): Promise<void> {
  const end = (some: typeof ended) => {
    const endings = some.map(({ claim, report }) => ({
      claim,
      report: brief(report, platform.clock.now()),
      told: report.tasks,
    }));
    return release(platform, node.id, endings);
  };
  if (await isStored(platform, `ends on node ${node.id}`, () => end(ended))) return;
  for (const { claim, report } of ended) {
    const stored = await isStored(platform, `end of ${claim.allocId}`, () => end([{ claim, report }]));
    if (!stored) await end([{ claim, report: bare(report) }]);
  }
}

/**
 * Records a sync's reports. Every step can be repeated, and the agent sends a report again until a sync that carried it
 * succeeds. So what the table can never take is left out, and the allocation's description says so.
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
  const record = async ({ claim, report: sent }: (typeof told)[number]) => {
    if (claim.volumes) await recordFormats(platform, node.id, claim, sent);
    const report = await recordDetails(platform, await withFirstFaults(platform, sent), sequence);
    if (hasEnded(report.status)) await orderTransfer(platform, claim, report);
    else await recordProgress(platform, node, claim, report, sequence);
    return { claim, report };
  };
  const recorded = await pMap(told, record, { concurrency: REPORTS_AT_ONCE });
  const promoted = claims.filter(({ allocId, canary, services }) => services?.canary && !canary && !byId.has(allocId));
  await pMap(promoted, (claim) => recordPromotion(platform, node, claim, sequence), { concurrency: REPORTS_AT_ONCE });
  const ended = recorded.filter(({ report }) => hasEnded(report.status));
  await recordEnds(platform, node, ended);
  await noteReports(
    platform,
    told.map(({ claim }) => claim),
  );

  const loops = ({ tasks }: Report) => platform.clock.now() - (restartLoopAt(tasks) ?? 0) < RESTARTS_WITHIN_MS;
  const judged = told.filter(
    ({ claim, report }) =>
      (report.health || report.roll || report.isReady || loops(report)) &&
      claim.desired === 'run' &&
      !hasEnded(report.status),
  );
  const jobs = new Map(judged.map(({ claim }) => [jobKey(claim), claim])).values();
  const prompt = (job: Claim) => write(platform, [putPrompt(platform, job, { kind: 'health', nodeId: node.id })]);
  await pMap(jobs, prompt, { concurrency: REPORTS_AT_ONCE });
  return new Set(ended.map(({ claim }) => claim.allocId));
}
