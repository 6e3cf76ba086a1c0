import type { AssignedPort } from '../../model/assignment.ts';
import { formatMs, toMs } from '../../model/job/duration.ts';
import { inRanges } from '../../model/port-ranges.ts';
import type { Host, Limits } from '../ports.ts';
import type { AllocationRecord } from '../records.ts';
import type { Placement } from '../task/environment.ts';

/** What stands between a claim and its first process. */

const MAX_PORTS_REPORTED = 100;

/** An allocation that may still have processes here. */
export interface Holder {
  allocId: string;
  /** Absent until the agent has taken it in. */
  record?: AllocationRecord;
  /** When its last process should have been killed. */
  goneBy?: number;
}

export function describeWait(waiter: AllocationRecord, { allocId, record, goneBy }: Holder): string {
  const wanted = new Set(waiter.assignment.ports.map(({ value }) => value));
  const shared = record?.assignment.ports.filter(({ value }) => wanted.has(value)).map(({ value }) => value) ?? [];
  // This is shown to whoever may read the waiting job, so it names no job of another namespace.
  const whose =
    record?.assignment.namespace === waiter.assignment.namespace ? ` of job "${record.assignment.jobId}"` : '';
  const holds = shared.length > 0 ? `, which holds port ${shared.join(', ')},` : '';
  const limit =
    goneBy !== undefined && record?.ending
      ? `; it has ${formatMs(goneBy - record.ending.at)}, until ${new Date(goneBy).toISOString().slice(11, 19)} UTC`
      : '';
  return `waiting for allocation ${allocId.slice(0, 8)}${whose}${holds} to exit${limit}`;
}

/** A static port is the job's own choice, so only dynamic ones are worth another placement. */
export async function takenPorts(host: Host, ports: readonly AssignedPort[]): Promise<number[]> {
  const taken: number[] = [];
  for (const port of ports) if (port.dynamic && !port.shared && (await host.isTaken(port))) taken.push(port.value);
  return taken.slice(0, MAX_PORTS_REPORTED);
}

/** What the job asks for and this node will not give. */
export function admissionWarnings(placement: Placement, { maxKillTimeoutMs }: Limits): string[] {
  const hurried = placement.group.Tasks.filter(({ KillTimeout }) => toMs(KillTimeout) > maxKillTimeoutMs).map(
    ({ Name }) =>
      `task "${Name}" has its kill_timeout cut to the node's max_kill_timeout of ${formatMs(maxKillTimeoutMs)}`,
  );
  return [...staticPortWarnings(placement), ...hurried];
}

function staticPortWarnings({ assignment, node }: Placement): string[] {
  return assignment.ports
    .filter(({ dynamic, value }) => !dynamic && inRanges(node.fingerprint.ports.ephemeral, value))
    .map(
      ({ value }) =>
        `static port ${value} is one that the kernel lends to outgoing connections, so the task can fail to bind; ` +
        'add it to net.ipv4.ip_local_reserved_ports',
    );
}
