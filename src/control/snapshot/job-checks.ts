import { prepareJob } from '../../jobspec/prepare/prepare.ts';
import { variablesReadBy } from '../../jobspec/variables-read.ts';
import { DRIVER_KINDS } from '../../model/drivers/list.ts';
import { csiVolumesOf, volumeIdFor } from '../../model/job/volumes.ts';
import type { Job } from '../../model/job.ts';
import { isParent } from '../../model/job-kind.ts';
import type { Failure } from '../../model/placement-failure.ts';
import { wordReasons } from '../../wording/placement.ts';
import { counted } from '../../wording/text.ts';
import { admitJob } from '../jobs/admission.ts';
import { type Counts, dryRun } from '../jobs/dry-run.ts';
import { Rejection } from '../rejection.ts';
import { getNamespace } from '../settings/namespaces.ts';
import { type Loading, ref, within } from './kind.ts';
import { SavedNamespace } from './kinds/settings.ts';

/** Whether a job that comes from elsewhere would run here. */

/** Throws unless the job could be submitted, once the plan has made what it needs. Returns the warnings that it would draw. */
export async function checkJob({ operator, platform, planned }: Loading, job: Job): Promise<string[]> {
  const prepared = prepareJob(job, platform.clock.now());
  if (!prepared.ok) throw new Rejection('invalid', prepared.problems.join('\n'));
  const coming = SavedNamespace.safeParse(planned?.get(ref('namespace', job.Namespace))).data;
  const namespace = coming
    ? { ...coming, createIndex: 0, modifyIndex: 0 }
    : await getNamespace(platform, job.Namespace);
  // Whoever plans is told of a missing namespace or pool with the entry's other needs.
  if (planned && !namespace) return prepared.warnings;
  const ofCluster = await admitJob(platform, job, operator.permissions, namespace, {
    poolIsComing: planned !== undefined,
  });
  return [...prepared.warnings, ...ofCluster];
}

/** Throws if no agent of any release has a task's driver. A submission only warns of that, as its author is there to read it. */
export function checkDrivers(job: Job): void {
  const task = job.TaskGroups.flatMap((group) => group.Tasks).find(({ Driver }) => !DRIVER_KINDS.has(Driver));
  const known = [...DRIVER_KINDS.keys()].join(', ');
  if (task)
    throw new Rejection(
      'invalid',
      `task "${task.Name}" uses the driver "${task.Driver}", and Drover has only ${known}`,
    );
}

/** Bounds the volumes that come along with a job that is restored alone. */
const MAX_VOLUMES = 1000;

/** The volumes that a job's allocations mount, each as `ref` names it. */
function volumesOf({ Namespace, TaskGroups }: Job): string[] {
  const ids = TaskGroups.flatMap((group) =>
    csiVolumesOf(group).flatMap((request) =>
      Array.from({ length: request.PerAlloc ? Math.min(group.Count, MAX_VOLUMES) : 1 }, (_, index) =>
        volumeIdFor(request, index),
      ),
    ),
  );
  return [...new Set(ids)].slice(0, MAX_VOLUMES).map((id) => ref('volume', within(Namespace, id)));
}

/** What a job would wait for if it were loaded without. */
export const usesOf = (job: Job): string[] => [
  ...volumesOf(job),
  ...variablesReadBy(job).map((path) => ref('variable', within(job.Namespace, path))),
];

function wordFailure(job: Job, { group, count, evaluated, reasons }: Failure): string {
  const why =
    evaluated === 0 || reasons.length === 0
      ? `no ready node of the pool "${job.NodePool}" in ${job.Datacenters.map((name) => `"${name}"`).join(' or ')} can take it`
      : wordReasons(reasons);
  return `${counted(count, 'allocation')} of group "${group}" would wait: ${why}`;
}

const EFFECTS: [count: keyof Counts, verb: string][] = [
  ['destructive', 'replaces'],
  ['canary', 'adds as canaries'],
  ['inPlace', 'updates in place'],
  ['place', 'adds'],
  ['stop', 'stops'],
];

/** What the job's first pass would do on today's nodes, if it were the only one loaded. */
export async function forecast(
  { platform, planned }: Loading,
  job: Job,
  { isUpdate }: { isUpdate: boolean },
): Promise<string[]> {
  // A parent places nothing itself, so one of its launches is tried.
  const launch = { ...job, ID: `${job.ID}/trial`, Periodic: null, ParameterizedJob: null };
  const { counts, failures } = await dryRun(platform, isParent(job) ? launch : job);
  const total = (key: keyof Counts) => [...counts.values()].reduce((sum, each) => sum + each[key], 0);
  const effects = EFFECTS.flatMap(([key, verb]) =>
    total(key) > 0 ? `${verb} ${counted(total(key), 'allocation')}` : [],
  );
  const update =
    isParent(job) || effects.length === 0 ? 'a new version' : `a new version, which at first ${effects.join(', ')}`;
  // The trial cannot see a volume that the plan has yet to make, and would say that it is missing.
  const isEarly = volumesOf(job).some((volume) => planned?.has(volume));
  const waits = isEarly ? [] : failures.map((failure) => wordFailure(job, failure));
  return [...(isUpdate ? [update] : []), ...waits];
}
