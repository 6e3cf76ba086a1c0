import type { Details } from '../../control/jobs/reads.ts';
import type { JobAtVersion } from '../../control/jobs/versions.ts';
import {
  type Allocation,
  allocationIndex,
  allocationName,
  clientStatus,
  healthOf,
  isEnded,
  isHandingOver,
} from '../../model/allocation.ts';
import type { AssignedPort } from '../../model/assignment.ts';
import { isDiskWait } from '../../model/disk.ts';
import type { Job, Task } from '../../model/job.ts';
import type { CheckResult, TaskEvent, TaskReport, TaskStatus } from '../../model/report.ts';
import { shortId } from '../../model/short-id.ts';
import type * as wire from '../../wire/index.ts';
import { wordDiskNews, wordDiskReason } from '../../wording/disks.ts';
import { wordHandover } from '../../wording/overlap.ts';
import { wordStopReason } from '../../wording/stop-reasons.ts';
import { fullJob } from './job.ts';
import { stampsOf } from './stamps.ts';
import { nanos, timestamp } from './time.ts';

const DESCRIPTIONS: Record<ReturnType<typeof clientStatus>, string> = {
  pending: 'No tasks have started',
  running: 'Tasks are running',
  complete: 'All tasks have completed',
  failed: 'Failed tasks',
  lost: 'Its node is gone',
  unknown: 'Its node has stopped answering',
};

/** The allocation's description, which says why it waits if it does. */
function clientDescription(allocation: Allocation): string {
  const { report, follows = [], rescheduleAt, next, handover } = allocation;
  const status = clientStatus(allocation);
  const told = report?.status === status ? report.description : undefined;
  if (!told && status === 'pending' && report?.tasks.some(({ restarts }) => restarts > 0)) {
    return 'Tasks are waiting to restart';
  }
  if (!told && status === 'pending' && follows.length > 0) {
    return `Waiting for ${follows.length > 1 ? 'allocations' : 'allocation'} ${follows.map(shortId).join(', ')} to stop`;
  }
  if (status === 'running' && handover && isHandingOver(allocation))
    return `Its node is draining, and it ${wordHandover(handover)}`;
  // An agent always says why it lost an allocation, so a silent loss is one that the node's retirement recorded.
  const description = told || (report?.status === 'lost' ? 'its node was retired' : DESCRIPTIONS[status]);
  const waits = rescheduleAt !== undefined && next === undefined && allocation.desired === 'run';
  return waits ? `${description}; it will be rescheduled at ${timestamp(rescheduleAt)}` : description;
}

/** The end of a description, since the events that tell of a disk give way to later ones. */
function diskDescription({ report, transfer, diskFault }: Allocation): string {
  const lost = report?.diskNews && !isDiskWait(report.diskNews) ? `; it ${wordDiskNews(report.diskNews)}` : '';
  if (diskFault) return `${lost}; its ephemeral disk was not sent: ${wordDiskReason(diskFault)}`;
  return transfer === 'ordered' ? `${lost}; its ephemeral disk has not been sent yet` : lost;
}

/** How an allocation is leaving its node, and whether it waits for consumers, where Nomad has no field for it. */
function departure(allocation: Allocation) {
  const { transfer, diskFault } = allocation;
  const Handover = isHandingOver(allocation) ? allocation.handover : undefined;
  const Awaits = isEnded(allocation) ? undefined : allocation.report?.awaits;
  if (transfer !== 'ordered' && !diskFault && !Handover && !Awaits) return undefined;
  return { SendingDisk: transfer === 'ordered', DiskFault: diskFault && wordDiskReason(diskFault), Handover, Awaits };
}

function taskEvent({ type, at, message, exitCode, signal, outOfMemory, failsTask, first }: TaskEvent) {
  const details = Object.entries({ exit_code: exitCode, signal, oom_killed: outOfMemory, first_failure: first });
  return {
    Type: type,
    Time: nanos(at),
    DisplayMessage: message,
    Message: message,
    Details: Object.fromEntries(details.flatMap(([key, value]) => (value === undefined ? [] : [[key, `${value}`]]))),
    ExitCode: exitCode ?? 0,
    Signal: signal ?? 0,
    FailsTask: failsTask ?? false,
  };
}

function taskState(task: TaskStatus, details: TaskReport | undefined, ended: boolean) {
  const { events = [], waiting, stderrTail, firstStderrTail, peakBytes } = details ?? {};
  const more = {
    Waiting: waiting,
    StderrTail: stderrTail,
    FirstStderrTail: firstStderrTail,
    PeakMemoryBytes: peakBytes,
  };
  return {
    State: ended ? 'dead' : task.state,
    Failed: task.failed,
    Restarts: task.restarts,
    StartedAt: timestamp(task.startedAt),
    FinishedAt: timestamp(task.finishedAt),
    LastRestart: timestamp(task.lastRestartAt),
    Events: events.map(taskEvent),
    Drover: (waiting ?? stderrTail ?? peakBytes) === undefined ? undefined : more,
  };
}

function taskStates(allocation: Allocation, details?: Details) {
  const reports = new Map(details?.tasks.map((task) => [task.name, task]));
  const tasks = allocation.report?.tasks ?? [];
  return Object.fromEntries(
    tasks.map((task) => [task.name, taskState(task, reports.get(task.name), isEnded(allocation))]),
  );
}

function deploymentStatus(allocation: Allocation) {
  const healthy = healthOf(allocation);
  if (allocation.deploymentId === undefined && healthy === undefined) return null;
  return {
    Healthy: healthy ?? null,
    Canary: allocation.canary ?? false,
    Timestamp: healthy === undefined ? null : timestamp((allocation.judged ?? allocation.report?.health)?.at),
    ModifyIndex: allocationIndex(allocation),
  };
}

function rescheduleTracker({ reschedules = [], previous = '' }: Allocation) {
  const Events = reschedules.map(({ at, delayMs }, position) => ({
    RescheduleTime: nanos(at),
    Delay: nanos(delayMs),
    PrevAllocID: position === reschedules.length - 1 ? previous : '',
    PrevNodeID: '',
  }));
  return Events.length > 0 ? { Events } : null;
}

/** An allocation as lists show it. Without `details`, its tasks have no events. */
export const allocationStub = (allocation: Allocation, job: Job | undefined, details?: Details) =>
  ({
    ID: allocation.id,
    EvalID: allocation.evalId,
    Name: allocationName(allocation),
    Namespace: allocation.namespace,
    NodeID: allocation.nodeId,
    NodeName: allocation.nodeName,
    JobID: allocation.jobId,
    JobType: job?.Type ?? '',
    JobVersion: allocation.version,
    TaskGroup: allocation.group,
    DesiredStatus: allocation.desired,
    DesiredDescription: wordStopReason(allocation),
    ClientStatus: clientStatus(allocation),
    ClientDescription: clientDescription(allocation) + diskDescription(allocation),
    TaskStates: taskStates(allocation, details),
    DeploymentStatus: deploymentStatus(allocation),
    RescheduleTracker: rescheduleTracker(allocation),
    DesiredTransition: { NoShutdownDelay: allocation.skipShutdownDelay ?? null },
    FollowupEvalID: '',
    Drover: departure(allocation),
    NextAllocation: allocation.next ?? '',
    PreemptedByAllocation: allocation.preemptedBy ?? '',
    ...stampsOf({ createIndex: allocation.createIndex, modifyIndex: allocationIndex(allocation) }),
  }) satisfies wire.Sent<typeof wire.AllocationStub>;

const portOf = ({ label, value, to = 0 }: AssignedPort) => ({ Label: label, Value: value, To: to });

function networks(ports: readonly AssignedPort[], Mode = 'host') {
  return [...new Set(ports.map(({ address }) => address))].map((IP) => {
    const here = ports.filter(({ address }) => address === IP);
    const ReservedPorts = here.filter(({ dynamic }) => !dynamic).map(portOf);
    return { Mode, IP, ReservedPorts, DynamicPorts: here.filter(({ dynamic }) => dynamic).map(portOf) };
  });
}

/** What the allocation holds, in the present form and in the old one that the stock CLI still reads. */
export function resourcesOf(allocation: Allocation, job: Job | undefined) {
  const group = job?.TaskGroups.find(({ Name }) => Name === allocation.group);
  const portsOf = (task?: string) => allocation.ports.filter((port) => port.task === task);
  const shared = networks(portsOf(undefined), group?.Networks[0]?.Mode);
  const cores = [...(allocation.cores ?? [])];
  const byMhz = group?.Tasks.reduce((sum, { Resources }) => sum + Resources.CPU, 0) ?? 0;
  const mhzPerCore = Math.floor(Math.max(0, allocation.cpu - byMhz) / Math.max(1, cores.length));
  const held = ({ Name, Resources }: Task) => ({
    CPU: Resources.CPU + Resources.Cores * mhzPerCore,
    Cores: Resources.Cores,
    MemoryMB: Resources.MemoryMB,
    MemoryMaxMB: allocation.oversubscribed ? Resources.MemoryMaxMB : 0,
    DiskMB: 0,
    Networks: networks(portsOf(Name)),
  });
  const tasks = (group?.Tasks ?? []).map((task) => [task.Name, held(task)] as const);
  const allocated = tasks.map(([name, { CPU, Cores, MemoryMB, MemoryMaxMB, Networks }]) => {
    const Cpu = { CpuShares: CPU, ReservedCores: cores.splice(0, Cores) };
    return [name, { Cpu, Memory: { MemoryMB, MemoryMaxMB }, Networks }] as const;
  });
  const Ports = portsOf(undefined).map((port) => ({ ...portOf(port), HostIP: port.address }));
  const Networks = [...shared, ...tasks.flatMap(([, task]) => task.Networks)];
  return {
    AllocatedResources: {
      Tasks: Object.fromEntries(allocated),
      Shared: { DiskMB: allocation.disk, Networks: shared, Ports },
    },
    Resources: { CPU: allocation.cpu, MemoryMB: allocation.memory, DiskMB: allocation.disk, Networks },
    TaskResources: Object.fromEntries(tasks),
  };
}

/** An allocation as an event shows it. */
export function allocationWithoutJob(allocation: Allocation, job: Job | undefined, details: Details | undefined) {
  const { nodeId: NodeID, score, nodesEvaluated } = allocation;
  return {
    ...allocationStub(allocation, job, details),
    ...resourcesOf(allocation, job),
    DeploymentID: allocation.deploymentId ?? '',
    PreviousAllocation: allocation.previous ?? '',
    AllocModifyIndex: allocation.modifyIndex,
    Metrics: {
      NodesEvaluated: nodesEvaluated,
      NodePool: job?.NodePool ?? '',
      ScoreMetaData: [{ NodeID, NormScore: score, Scores: { placement: score } }],
    },
  };
}

export const fullAllocation = (allocation: Allocation, state: JobAtVersion, details: Details | undefined) =>
  ({
    ...allocationWithoutJob(allocation, state.job, details),
    Job: fullJob(state),
  }) satisfies wire.Sent<typeof wire.Allocation>;

export const checkStatus = (allocation: Allocation, check: CheckResult) =>
  ({
    ID: check.id,
    Check: check.name,
    Service: check.service,
    Group: allocationName(allocation),
    Task: check.task,
    Mode: check.mode,
    Status: check.status,
    StatusCode: check.statusCode,
    Output: check.output,
    Timestamp: Math.floor(check.at / 1000),
  }) satisfies wire.Sent<typeof wire.Check>;
