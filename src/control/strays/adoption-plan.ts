import type { Permissions } from '../../model/acl.ts';
import type { Charged } from '../../model/charges.ts';
import { isDormant } from '../../model/dependencies.ts';
import { digest } from '../../model/digest.ts';
import type { JobRef } from '../../model/head.ts';
import { isSameJob, Job } from '../../model/job.ts';
import { isParent } from '../../model/job-kind.ts';
import type { Stray } from '../../model/stray.ts';
import type { Platform } from '../../platform/platform.ts';
import { headInForce } from '../../scheduler/dependencies.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import { inScope } from '../../scheduler/rules/list.ts';
import { getHead } from '../../store/heads.ts';
import { readJobRows } from '../../store/job-rows.ts';
import { getSpec } from '../../store/specs.ts';
import { admitJob } from '../jobs/admission.ts';
import { successorOf } from '../jobs/jobs.ts';
import { Rejection } from '../rejection.ts';
import { askNode } from '../relay/relay.ts';
import { chargedAs, overQuota, quotaOf } from './quota.ts';
import type { Located } from './strays.ts';

/** A node that is well answers within a second, and one that is not must leave time for the rest. */
const PATIENCE_MS = 4000;

/** Strays that join one version of their job: a stored one, or one that is made from what their nodes run. */
export type Intake = { strays: Located[] } & ({ version: number } | { job: Job; over: Job | undefined });

export interface AdoptionPlan extends JobRef {
  /** Those of stored versions come first, and new versions in the order in which they were first submitted. */
  intakes: Intake[];
  refused: (Located & { reason: string })[];
  /** Names the new versions, so that what an operator has read is what is submitted. */
  digest: string;
}

const withOnly = (job: Job, group: string): Job => ({
  ...job,
  TaskGroups: job.TaskGroups.filter(({ Name }) => Name === group),
});

/** The job that a stray runs, with its own group alone, which is all that an agent keeps. */
async function fetchJob(platform: Platform, { stray }: Located): Promise<Job> {
  const action = { kind: 'job', allocId: stray.allocId } as const;
  const { data: job } = Job.safeParse(await askNode(platform, stray.nodeId, action, { patienceMs: PATIENCE_MS }));
  const isItsOwn = job?.ID === stray.jobId && job.Namespace === stray.namespace && !isParent(job);
  if (!isItsOwn || job.TaskGroups.length !== 1 || job.TaskGroups[0]?.Name !== stray.group)
    throw new Rejection('invalid', 'its node does not have its job');
  return job;
}

/** The stored version that a stray runs, if any: the one in force, or the one with its number. */
async function storedVersionOf(platform: Platform, stray: Stray, job: Job): Promise<number | undefined> {
  const head = await getHead(platform, stray);
  if (!head || head.purged || head.stop || isDormant(head)) return undefined;
  const { version: inForce } = headInForce(head);
  const hasItsNumber = head.incarnation === stray.incarnation && stray.version <= inForce;
  for (const version of hasItsNumber ? [inForce, stray.version] : [inForce]) {
    const stored = await getSpec(platform, { ...head, version });
    if (stored && isSameJob(withOnly(stored, stray.group), job)) return version;
  }
  return undefined;
}

/** The version that strays are laid over. No group of a held one is carried on, since it would start before its turn. */
async function readBase(platform: Platform, ref: JobRef): Promise<Job | undefined> {
  const head = await getHead(platform, ref);
  if (!head || head.purged) return undefined;
  const job = await getSpec(platform, head.stop ? head : headInForce(head));
  return job && isDormant(head) ? { ...job, TaskGroups: [] } : job;
}

/** A version from the groups that run. Any other group stays as it was in the version before. */
function rebuilt(over: Job | undefined, newest: Job, parts: readonly Job[]): Job {
  const groups = [...(over?.TaskGroups ?? []), ...parts.flatMap(({ TaskGroups }) => TaskGroups)];
  const job = { ...newest, TaskGroups: [...new Map(groups.map((group) => [group.Name, group])).values()] };
  return over ? successorOf(over, job) : job;
}

function obstacleOf({ stray, node }: Located, job: Job): string | undefined {
  if (stray.desired === 'stop') return 'it has been ordered to stop';
  if (stray.canary) return 'it is a canary, and adopting it would promote its version untried';
  if (stray.volumes?.length) return 'it has a volume, which its replacement gets once it has stopped';
  // A claim gives a node the job's secrets, so no node gets one by saying that it runs a job of another pool.
  return inScope(job, node) ? undefined : "its node is not in the job's pool or datacenters";
}

/** How one job's strays would be adopted. It asks their nodes what they run, and changes nothing. */
export async function planAdoption(
  platform: Platform,
  permissions: Permissions,
  ref: JobRef,
  strays: readonly Located[],
): Promise<AdoptionPlan> {
  const [intakes, refused]: [Intake[], AdoptionPlan['refused']] = [[], []];
  const refuse = (some: readonly Located[], error: unknown) => {
    if (!(error instanceof Rejection)) throw error;
    refused.push(...some.map((each) => ({ ...each, reason: error.message })));
  };
  const unstored: { job: Job; from: Stray; strays: Located[] }[] = [];
  const charged = new Map<string, Charged>();
  const kinds = groupBy(strays, ({ stray }) => JSON.stringify([stray.incarnation, stray.version, stray.group]));
  const sort = async (alike: Located[]) => {
    const asked = alike.find(({ node }) => node.status === 'ready') ?? alike[0];
    if (!asked) return;
    const job = await fetchJob(platform, asked);
    const judged = alike.map((each) => ({ ...each, reason: obstacleOf(each, job) }));
    const version = await storedVersionOf(platform, asked.stray, job);
    refused.push(...judged.flatMap(({ reason, ...each }) => (reason ? { ...each, reason } : [])));
    const fit = judged.filter(({ reason }) => !reason);
    if (fit.length === 0) return;
    for (const each of fit) charged.set(each.stray.allocId, chargedAs(each, job));
    if (version === undefined) unstored.push({ job, from: asked.stray, strays: fit });
    else intakes.push({ version, strays: fit });
  };
  await Promise.all([...kinds.values()].map((alike) => sort(alike).catch((error) => refuse(alike, error))));

  let over = await readBase(platform, ref);
  unstored.sort((a, b) => a.from.version - b.from.version || a.from.group.localeCompare(b.from.group));
  for (const parts of groupBy(unstored, ({ from }) => `${from.incarnation}/${from.version}`).values()) {
    const [jobs, joining] = [parts.map(({ job }) => job), parts.flatMap((part) => part.strays)];
    try {
      const job = jobs[0] && rebuilt(over, jobs[0], jobs);
      if (!job) continue;
      await admitJob(platform, job, permissions);
      intakes.push({ job, over, strays: joining });
      over = job;
    } catch (error) {
      refuse(joining, error);
    }
  }
  const taken = intakes.flatMap((intake) => intake.strays);
  const charges = taken.flatMap(({ stray }) => charged.get(stray.allocId) ?? []);
  const reason = overQuota(await quotaOf(platform, ref.namespace), await readJobRows(platform, ref), charges);
  // A new version without its strays would be started beside them, so the job takes all of them or none.
  if (reason) {
    refused.push(...taken.map((each) => ({ ...each, reason })));
    intakes.length = 0;
  }
  const made = intakes.flatMap((intake) => ('job' in intake ? intake.job : []));
  return { namespace: ref.namespace, jobId: ref.jobId, intakes, refused, digest: digest(made) };
}
