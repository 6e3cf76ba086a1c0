import type { AssignedPort } from '../../model/assignment.ts';
import { formatMs, toMs } from '../../model/job/duration.ts';
import { inRanges } from '../../model/port-ranges.ts';
import type { TaskEventType } from '../../model/report.ts';
import { shortId } from '../../model/short-id.ts';
import type { Host, Limits } from '../deps.ts';
import { messageOf } from '../log.ts';
import type { AllocationRecord, Ending } from '../records.ts';
import type { AllocationFacts } from '../task/environment.ts';
import type { TaskOwner, TaskRunner } from '../task/runner.ts';
import type { AllocationOwner, AllocationRunner } from './runner.ts';

/** What stands between a claim and its first process. */

const MAX_PORTS_REPORTED = 100;

/** An allocation that may still have processes here. */
export interface Holder {
  allocId: string;
  /** The allocation's record. Absent until the agent has taken the allocation in. */
  record?: AllocationRecord;
  /** When the allocation's last process should have been killed. */
  goneBy?: number;
}

/** What admission needs of its allocation. */
export interface AdmissionOwner extends Pick<TaskOwner, 'deps' | 'waits' | 'facts' | 'changed' | 'save'> {
  readonly record: AllocationRecord;
  readonly tasks: readonly TaskRunner[];
  readonly volumes: { obstacle(): string | undefined } | undefined;
  readonly gang: { awaitPeers(): Promise<void> } | undefined;
  /** Whether a sync has listed the claim since the agent started. */
  isConfirmed(): boolean;
  end(ending: Omit<Ending, 'at'>): void;
  /** Says why the allocation has not started, or clears that. */
  waitFor(reason: string | undefined): void;
  warn(message: string): void;
  /** Adds an event to the allocation's main task. */
  tell(type: TaskEventType, message: string): void;
}

type Neighbours = Pick<AllocationOwner, 'find' | 'holder' | 'clashOf' | 'diskReceiver'>;

/** Waits until an allocation may start, and then marks it started. It returns without that if the allocation ends first. */
export async function admit(allocation: AdmissionOwner, node: Neighbours): Promise<void> {
  const { record, deps, waits } = allocation;
  const { follows = [], previous } = record.assignment;
  const { Sticky, Migrate } = allocation.facts().group.EphemeralDisk;
  const inherits = previous !== undefined && (Sticky || Migrate);
  await waits.until(() => allocation.isConfirmed());

  const donors = inherits ? predecessorsOf(allocation, node).filter((each) => each.record.ending) : [];
  for (const allocId of [...follows, ...donors.map(({ id }) => id)]) await awaitExit(allocation, node, allocId);
  allocation.waitFor(undefined);

  const isElsewhere = inherits && Migrate && !donorOf(allocation, node);
  if (isElsewhere) await node.diskReceiver.receive(allocation, previous);

  const { volumes } = allocation;
  if (volumes) await waits.until(() => record.ending !== undefined || volumes.obstacle() === undefined);

  const portsTaken = record.ending ? [] : await takenPorts(deps.host, record.assignment.ports);
  if (portsTaken.length > 0)
    allocation.end({ cause: 'lost', description: `Another process holds port ${portsTaken.join(', ')}`, portsTaken });
  const clash = node.clashOf(record);
  if (clash) allocation.end({ cause: 'lost', description: clash });
  if (allocation.gang) await allocation.gang.awaitPeers();
  if (record.ending) return;

  if (inherits && !isElsewhere) await inheritDisk(allocation, node);
  for (const warning of admissionWarnings(allocation.facts(), deps.limits)) allocation.warn(warning);
  record.startedAt = deps.clock.now();
  allocation.changed();
  if (inherits && Migrate) void node.diskReceiver.discard(allocation);
}

/**
 * The allocations that an allocation replaces on this node, back to the last that started, which has the data of a
 * sticky disk.
 */
export function predecessorsOf(
  { record }: Pick<AdmissionOwner, 'record'>,
  node: Pick<Neighbours, 'find'>,
): AllocationRunner[] {
  const previous = node.find(record.assignment.previous ?? '');
  if (!previous) return [];
  return previous.record.startedAt === undefined ? [previous, ...predecessorsOf(previous, node)] : [previous];
}

const donorOf = (allocation: AdmissionOwner, node: Neighbours): AllocationRunner | undefined =>
  predecessorsOf(allocation, node).find((each) => each.record.startedAt !== undefined);

async function awaitExit(allocation: AdmissionOwner, node: Neighbours, allocId: string): Promise<void> {
  const reason = () => {
    const holder = allocation.record.ending ? undefined : node.holder(allocId);
    return holder && describeWait(allocation.record, holder);
  };
  for (let now = reason(); now !== undefined; now = reason()) {
    allocation.waitFor(now);
    await allocation.waits.until(() => reason() !== now);
  }
}

async function inheritDisk(allocation: AdmissionOwner, node: Neighbours): Promise<void> {
  const donor = donorOf(allocation, node);
  if (!donor?.ended) {
    const cause = donor
      ? `allocation ${shortId(donor.id)} is still using it`
      : 'its data is on another node, or has been collected';
    return allocation.warn(`the sticky disk starts empty: ${cause}`);
  }
  const { host } = allocation.deps;
  for (const { setup, task } of allocation.tasks) {
    await host
      .prepare(setup.directories, task.LogConfig)
      .then(() => host.inherit(host.directories(donor.id, task.Name), setup.directories))
      .catch((error) => allocation.warn(`cannot take over the sticky disk: ${messageOf(error)}`));
  }
}

export function describeWait(waiter: AllocationRecord, { allocId, record, goneBy }: Holder): string {
  const wanted = new Set(waiter.assignment.ports.map(({ value }) => value));
  const shared = record?.assignment.ports.filter(({ value }) => wanted.has(value)).map(({ value }) => value) ?? [];
  // Names the holder to whoever may read the waiting job, so it names no job of another namespace.
  const whose =
    record?.assignment.namespace === waiter.assignment.namespace ? ` of job "${record.assignment.jobId}"` : '';
  const holds = shared.length > 0 ? `, which holds port ${shared.join(', ')},` : '';
  const limit =
    goneBy !== undefined && record?.ending
      ? `; it has ${formatMs(goneBy - record.ending.at)}, until ${new Date(goneBy).toISOString().slice(11, 19)} UTC`
      : '';
  return `waiting for allocation ${shortId(allocId)}${whose}${holds} to exit${limit}`;
}

/** A static port is the job's own choice, so only dynamic ones are worth another placement. */
async function takenPorts(host: Host, ports: readonly AssignedPort[]): Promise<number[]> {
  const taken: number[] = [];
  for (const port of ports) if (port.dynamic && !port.shared && (await host.isTaken(port))) taken.push(port.value);
  return taken.slice(0, MAX_PORTS_REPORTED);
}

/** What the job asks for and this node will not give. */
function admissionWarnings(facts: AllocationFacts, { maxKillTimeoutMs }: Limits): string[] {
  const hurried = facts.group.Tasks.filter(({ KillTimeout }) => toMs(KillTimeout) > maxKillTimeoutMs).map(
    ({ Name }) =>
      `task "${Name}" has its kill_timeout cut to the node's max_kill_timeout of ${formatMs(maxKillTimeoutMs)}`,
  );
  return [...staticPortWarnings(facts), ...hurried];
}

function staticPortWarnings({ assignment, node }: AllocationFacts): string[] {
  return assignment.ports
    .filter(({ dynamic, value }) => !dynamic && inRanges(node.fingerprint.ports.ephemeral, value))
    .map(
      ({ value }) =>
        `static port ${value} is one that the kernel lends to outgoing connections, so the task can fail to bind; ` +
        'add it to net.ipv4.ip_local_reserved_ports',
    );
}
