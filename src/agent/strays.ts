import { holdsOf } from '../model/allocation.ts';
import { type Amounts, isExclusive, total } from '../model/amounts.ts';
import type { Fingerprint } from '../model/fingerprint.ts';
import { cpuOn, needsOf } from '../model/group-needs.ts';
import { capacityOf } from '../model/node.ts';
import { shortId } from '../model/short-id.ts';
import type { StrayReport } from '../model/stray.ts';
import type { ReceivedReply } from '../protocol/sync.ts';
import type { AllocationOwner, AllocationRunner } from './allocation/runner.ts';
import type { AllocationRecord } from './records.ts';

/** Bounds the poststop tasks of an allocation that has no claim, since none of their templates will be answered. */
export const UNCLAIMED_POSTSTOP_MS = 120_000;

interface StraysNode extends Pick<AllocationOwner, 'node' | 'syncSoon'> {
  readonly allocations: ReadonlyMap<string, AllocationRunner>;
  /** Whether the last reply had a claim for the allocation. */
  isListed(allocId: string): boolean;
  reportAgain(allocation: AllocationRunner): void;
}

/** What an allocation takes of its node. One whose job has not come yet has started nothing. */
function shareOf({ assignment: { ports, cores }, job }: AllocationRecord, fingerprint: Fingerprint) {
  const group = job?.TaskGroups[0];
  const needs = group ? needsOf(group) : { cpu: 0, memory: 0, disk: 0, cores: 0 };
  return { cpu: cpuOn(fingerprint.total, needs), memory: needs.memory, disk: needs.disk, ports, cores };
}

function describeStray(record: AllocationRecord, fingerprint: Fingerprint): StrayReport {
  const { allocId, namespace, jobId, incarnation, version, group, index, canary, oversubscribed } = record.assignment;
  return {
    ...{ allocId, namespace, jobId, incarnation, version, group, index, canary, oversubscribed },
    ...shareOf(record, fingerprint),
    volumes: record.assignment.volumes?.map(({ source }) => source),
  };
}

const disksOf = ({ assignment: { volumes = [] } }: AllocationRecord): string[] =>
  volumes.flatMap(({ provider, externalId }) => (provider === 'ebs' && externalId) || []);

/**
 * Why an allocation cannot start beside the node's strays, if it cannot. It may have been placed before the control plane
 * heard of them, and then only the agent can keep the room from being booked twice.
 */
function clashWithStrays(
  record: AllocationRecord,
  { strays, claimed }: { strays: readonly AllocationRecord[]; claimed: readonly AllocationRecord[] },
  fingerprint: Fingerprint,
): string | undefined {
  const holds = (each: AllocationRecord): Amounts => ({
    ...holdsOf(shareOf(each, fingerprint)),
    ...Object.fromEntries(disksOf(each).map((id) => [`volume:${id}`, 1])),
  });
  const used = total([record, ...strays, ...claimed].map(holds));
  const capacity: Record<string, number> = capacityOf(fingerprint);
  for (const resource in holds(record)) {
    const holder = strays.find((stray) => holds(stray)[resource]);
    const limit = isExclusive(resource) ? 1 : (capacity[resource] ?? Number.POSITIVE_INFINITY);
    if (!holder || (used[resource] ?? 0) <= limit) continue;
    const [what, id] = [resource.replace(':', ' '), shortId(holder.assignment.allocId)];
    return `The ${what} that it needs is in use by allocation ${id}, of which the cluster had no record`;
  }
  return undefined;
}

/** The allocations that have lost their claims. They run on until they are adopted, or are ordered to stop. */
export class Strays {
  private found: AllocationRunner[] = [];
  private readonly stopping = new WeakSet<AllocationRunner>();

  constructor(private readonly node: StraysNode) {}

  /** Call it once the reply's claims are listed. */
  take(booked: NonNullable<ReceivedReply['strays']>): void {
    const { node, found: before } = this;
    this.found = [...node.allocations.values()].filter(({ id, ended }) => !ended && !node.isListed(id));
    // The reports of an allocation without a claim were passed over.
    const adopted = before.filter(({ id }) => node.isListed(id));
    for (const allocation of adopted) node.reportAgain(allocation);
    if (adopted.length > 0 || this.found.some((each) => !before.includes(each))) node.syncSoon();
    for (const { allocId, desired } of booked) {
      const stray = this.found.find(({ id }) => id === allocId);
      if (!stray || desired !== 'stop' || this.stopping.has(stray)) continue;
      this.stopping.add(stray);
      void stray.abandonWithin(UNCLAIMED_POSTSTOP_MS, 'Stopped as a stray');
    }
  }

  describe(): StrayReport[] {
    return this.running().map((record) => describeStray(record, this.node.node().fingerprint));
  }

  clashOf(record: AllocationRecord): string | undefined {
    const strays = this.running().filter((each) => each !== record && each.startedAt !== undefined);
    if (strays.length === 0) return undefined;
    const claimed = [...this.node.allocations.values()].flatMap((each) =>
      !each.ended && each.record.startedAt !== undefined && this.node.isListed(each.id) ? each.record : [],
    );
    return clashWithStrays(record, { strays, claimed }, this.node.node().fingerprint);
  }

  private running(): AllocationRecord[] {
    return this.found.flatMap(({ ended, record }) => (ended ? [] : record));
  }
}
