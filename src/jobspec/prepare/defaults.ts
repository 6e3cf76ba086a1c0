import { posix } from 'node:path';
import { HOUR, SECOND } from '../../model/job/duration.ts';
import type { Draft } from '../../model/job/field.ts';
import type { network } from '../../model/job/schema/network.ts';
import type { check, service } from '../../model/job/schema/service.ts';
import type { artifact, template } from '../../model/job/schema/task.ts';
import type { GroupDraft, JobDraft, TaskDraft } from '../../model/job.ts';
import { sortIdentities } from './identities.ts';
import { isImpliedByNomad } from './implied-constraints.ts';

const BATCH_RESTART = { Attempts: 3, Interval: 24 * HOUR };
const BATCH_RESCHEDULE = {
  Attempts: 1,
  Interval: 24 * HOUR,
  Delay: 5 * SECOND,
  DelayFunction: 'constant',
  MaxDelay: 0,
  Unlimited: false,
};

/** The defaults that depend on other fields, and what blocks inherit from the blocks around them. */
export function inherit(job: JobDraft): JobDraft {
  const named = { ...job, ID: job.ID || job.Name, Name: job.Name || job.ID, Type: job.Type || 'service' };
  const { Periodic } = job;
  return {
    ...named,
    Priority: job.Priority || undefined,
    Datacenters: job.Datacenters?.length ? job.Datacenters : ['*'],
    Periodic: Periodic?.Spec ? { ...Periodic, Specs: [Periodic.Spec] } : Periodic,
    TaskGroups: job.TaskGroups?.map((group) => inheritGroup(group, named)),
  };
}

/** Merges blocks: later ones win, field by field. Absent if all are. */
function merge<T extends object>(...blocks: (T | undefined)[]): T | undefined {
  return blocks.some(Boolean) ? Object.assign({}, ...blocks) : undefined;
}

function inheritGroup(group: GroupDraft, job: JobDraft): GroupDraft {
  const isBatch = job.Type === 'batch' || job.Type === 'sysbatch';
  const isSystem = job.Type === 'system' || job.Type === 'sysbatch';
  const Count = group.Count ?? group.Scaling?.Min ?? 1;
  const RestartPolicy = merge(isBatch ? BATCH_RESTART : {}, group.RestartPolicy);
  const reschedule = merge(isBatch ? BATCH_RESCHEDULE : {}, job.Reschedule, group.ReschedulePolicy);
  const names = { JOB: job.Name ?? '', TASKGROUP: group.Name ?? '' };
  return {
    ...group,
    Count,
    Constraints: group.Constraints?.filter((one) => !isImpliedByNomad(one)),
    RestartPolicy,
    ReschedulePolicy: isSystem ? undefined : reschedule,
    Update: isBatch ? undefined : merge({}, jobUpdate(job), group.Update),
    Migrate: job.Type === 'service' ? merge({}, job.Migrate, group.Migrate) : undefined,
    Disconnect: merge(oldDisconnect(group), group.Disconnect),
    Scaling: group.Scaling && { Min: Count, ...group.Scaling },
    Networks: group.Networks?.map(sortPorts),
    Volumes: Object.fromEntries(
      Object.entries(group.Volumes ?? {}).map(([Name, volume]) => [Name, { ...withoutIdleModes(volume), Name }]),
    ),
    Services: group.Services?.map((service) => inheritService(service, names)),
    Tasks: group.Tasks?.map((task) => inheritTask(task, RestartPolicy, names)),
  };
}

/** Nomad's parser gives a host volume this mode. Earlier releases stored none, and a difference would restart its tasks. */
function withoutIdleModes<V extends { Type?: string; AttachmentMode?: string }>(volume: V): V {
  return volume.Type !== 'csi' && volume.AttachmentMode === 'file-system' ? { ...volume, AttachmentMode: '' } : volume;
}

/** Nomad's `job inspect` prints a job-level block of zeros but for two fields, and the real values in each group. */
function jobUpdate({ Update }: JobDraft): JobDraft['Update'] {
  return Update?.HealthCheck === '' && Update.HealthyDeadline === 0 ? undefined : Update;
}

function oldDisconnect(group: GroupDraft): GroupDraft['Disconnect'] {
  return merge<NonNullable<GroupDraft['Disconnect']>>(
    group.MaxClientDisconnect ? { LostAfter: group.MaxClientDisconnect } : undefined,
    group.StopAfterClientDisconnect ? { StopOnClientAfter: group.StopAfterClientDisconnect } : undefined,
    group.PreventRescheduleOnLost ? { Replace: false } : undefined,
  );
}

/** A port is static if it has a number, whichever list it came in. */
export function sortPorts(of: Draft<typeof network>): Draft<typeof network> {
  const ports = [...(of.ReservedPorts ?? []), ...(of.DynamicPorts ?? [])];
  return {
    ...of,
    ReservedPorts: ports.filter((port) => port.Value),
    DynamicPorts: ports.filter((port) => !port.Value),
  };
}

interface Names {
  JOB: string;
  TASKGROUP: string;
  TASK?: string;
}

function inheritTask(task: TaskDraft, restart: GroupDraft['RestartPolicy'], names: Names): TaskDraft {
  const { Resources: resources = {}, LogConfig: logs } = task;
  return {
    ...task,
    ...sortIdentities(task),
    Constraints: task.Constraints?.filter((one) => !isImpliedByNomad(one)),
    RestartPolicy: merge(restart, task.RestartPolicy),
    KillTimeout: task.KillTimeout || undefined,
    Resources: { ...(resources.Cores && { CPU: 0 }), ...resources, Networks: resources.Networks?.map(sortPorts) },
    LogConfig: logs?.Enabled === false ? { ...logs, Disabled: true } : logs,
    Lifecycle: task.Lifecycle?.Hook || task.Lifecycle?.Sidecar ? task.Lifecycle : undefined,
    Services: task.Services?.map((service) => inheritService(service, { ...names, TASK: task.Name })),
    Artifacts: task.Artifacts?.map(inheritArtifact),
    Templates: task.Templates?.map(inheritTemplate),
  };
}

function inheritArtifact(of: Draft<typeof artifact>): Draft<typeof artifact> {
  if (of.RelativeDest || of.GetterMode !== 'file') return of;
  return { ...of, RelativeDest: posix.join('local', posix.basename(of.GetterSource ?? '')) };
}

function inheritTemplate(of: Draft<typeof template>): Draft<typeof template> {
  const ChangeSignal = of.ChangeSignal?.toUpperCase() ?? (of.ChangeMode === 'signal' ? 'SIGHUP' : '');
  return { ...of, ChangeSignal };
}

function inheritService(of: Draft<typeof service>, names: Names): Draft<typeof service> {
  const TASK = names.TASK ?? 'group';
  const known = { ...names, TASK, BASE: `${names.JOB}-${names.TASKGROUP}-${TASK}` };
  const Name = (of.Name || (names.TASK === undefined ? '${JOB}-${TASKGROUP}' : '${BASE}')).replace(
    /\$\{(JOB|TASKGROUP|TASK|BASE)\}/g,
    (_, key: keyof typeof known) => known[key],
  );
  const TaskName = of.TaskName || names.TASK;
  const inheritCheck = (one: Draft<typeof check>): Draft<typeof check> => ({
    ...one,
    Name: one.Name || `service: ${JSON.stringify(Name)} check`,
    Type: one.Type?.toLowerCase(),
    Protocol: one.Type?.toLowerCase() === 'http' ? one.Protocol?.toLowerCase() : undefined,
    TaskName: one.TaskName || TaskName,
    OnUpdate: one.OnUpdate || of.OnUpdate,
    CheckRestart: mergeCheckRestart(of.CheckRestart, one.CheckRestart),
  });
  return { ...of, Name, TaskName, Checks: of.Checks?.map(inheritCheck) };
}

type CheckRestartDraft = Draft<typeof check>['CheckRestart'];

/** Clients send `Limit` and `IgnoreWarnings` even when unset, so their zeros override nothing. */
function mergeCheckRestart(outer: CheckRestartDraft, inner: CheckRestartDraft): CheckRestartDraft {
  if (!outer || !inner) return inner ?? outer;
  return {
    Limit: inner.Limit || outer.Limit,
    Grace: inner.Grace ?? outer.Grace,
    IgnoreWarnings: inner.IgnoreWarnings || outer.IgnoreWarnings,
  };
}
