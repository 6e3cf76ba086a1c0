import type { Permissions } from '../../model/acl.ts';
import { csiVolumesOf, hostVolumesOf } from '../../model/job/volumes.ts';
import type { Job } from '../../model/job.ts';
import { allowsPool, isAllowed, type Namespace } from '../../model/namespace.ts';
import { barredNetworkModes } from '../../model/network-modes.ts';
import type { Platform } from '../../platform/platform.ts';
import { getSchedulerConfig } from '../../store/scheduler-config.ts';
import { checkServiceNames } from '../access/service-names.ts';
import { denied } from '../access/tokens.ts';
import { checkDependencies } from '../dependencies/admission.ts';
import { Rejection } from '../rejection.ts';
import { requireNamespace } from '../settings/namespaces.ts';
import { getPool } from '../settings/pools.ts';
import { portWarnings } from './job-warnings.ts';

/** What a valid job must meet in this cluster, and from this caller. */

const tasksOf = (job: Job) => job.TaskGroups.flatMap((group) => group.Tasks);

function checkHostVolumes(job: Job, permissions: Permissions): void {
  for (const { Source, ReadOnly } of job.TaskGroups.flatMap(hostVolumesOf)) {
    if (permissions.onHostVolume(Source, 'mount-readwrite')) continue;
    if (ReadOnly && permissions.onHostVolume(Source, 'mount-readonly')) continue;
    throw denied(`this needs mount-${ReadOnly ? 'readonly' : 'readwrite'} on host volume ${JSON.stringify(Source)}`);
  }
}

/** As in Nomad, a token that may write volumes may mount them too. */
function checkCsiVolumes(job: Job, permissions: Permissions): void {
  const [volume] = job.TaskGroups.flatMap(csiVolumesOf);
  if (!volume) return;
  const mayMount = (['csi-mount-volume', 'csi-write-volume'] as const).some((each) =>
    permissions.inNamespace(job.Namespace, each),
  );
  if (!mayMount) throw denied(`this needs csi-mount-volume, for volume ${JSON.stringify(volume.Source)}`);
}

function checkNamespace(job: Job, { name, drivers, networkModes, pools }: Namespace): void {
  const barred = new Set([
    ...tasksOf(job).flatMap(({ Driver }) => (isAllowed(drivers, Driver) ? [] : [`the driver "${Driver}"`])),
    ...barredNetworkModes(job, networkModes).map((mode) => `the network mode "${mode}"`),
    ...(pools && !allowsPool(pools, job.NodePool) ? [`the node pool "${job.NodePool}"`] : []),
  ]);
  if (barred.size > 0) throw new Rejection('invalid', `namespace "${name}" does not allow ${[...barred].join(' or ')}`);
}

async function memoryWarnings(platform: Platform, job: Job): Promise<string[]> {
  const task = tasksOf(job).find(({ Resources }) => ![0, Resources.MemoryMB].includes(Resources.MemoryMaxMB));
  if (!task || (await getSchedulerConfig(platform)).memoryOversubscription) return [];
  return [
    `task "${task.Name}" sets memory_max, which has no effect until memory oversubscription is on: ` +
      'run "operator scheduler set-config -memory-oversubscription=true"',
  ];
}

/** Throws if the job may not be submitted, and returns warnings if it may. `read` is its namespace, if in hand. */
export async function admitJob(
  platform: Platform,
  job: Job,
  permissions: Permissions,
  read?: Namespace,
  { poolIsComing = false } = {},
): Promise<string[]> {
  checkHostVolumes(job, permissions);
  await checkServiceNames(platform, job, permissions);
  checkCsiVolumes(job, permissions);
  await checkDependencies(platform, job, permissions);
  checkNamespace(job, read ?? (await requireNamespace(platform, job.Namespace)));
  if (!poolIsComing && !(await getPool(platform, job.NodePool))) {
    const remedy = 'join a node to it, or make it with "node pool apply"';
    throw new Rejection('invalid', `NodePool: node pool "${job.NodePool}" does not exist; ${remedy}`);
  }
  return (await Promise.all([memoryWarnings(platform, job), portWarnings(platform, job)])).flat();
}
