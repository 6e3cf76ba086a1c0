import { type Allocation, type Claim, holdsOf, isStopping, isWanted } from '../../model/allocation.ts';
import { type Amounts, combine, total } from '../../model/amounts.ts';
import { chargeOf } from '../../model/charges.ts';
import type { Reservation } from '../../model/gang.ts';
import type { Head } from '../../model/head.ts';
import { groupBy } from '../grouping.ts';
import type { Unplaced } from '../place/failure.ts';
import { Placer } from '../place/placer.ts';
import type { Fleet, PassContext } from '../state.ts';
import { afresh, vacated } from './placement.ts';

/** A blocked gang, with the job and the fleet that it was planned on. */
export interface BlockedGang {
  head: Head;
  allocations: readonly Allocation[];
  unplaced: Unplaced;
  fleet: Fleet;
  context: PassContext;
}

type Room = Pick<Reservation, 'nodes' | 'quota'>;

/** Whether a claim goes without anyone's doing. */
const comesFree = ({ isBatch, desired }: Claim): boolean => isBatch === true || desired === 'stop';

/** A claim does not say what a quota charges for it. This is never more. */
function leastChargeOf({ holds: { cpu = 0, memory = 0 }, cores }: Claim): Amounts {
  return { cpu, memory, memoryMax: memory, cores: cores?.length ?? 0 };
}

/** The job and its fleet without the gang's own allocations, and with nothing to follow, preempt or give way to. */
function cleared({ head, allocations, unplaced, fleet }: BlockedGang) {
  const empty = vacated(head, allocations, fleet, unplaced.failure.group);
  return {
    allocations: empty.allocations.filter((each) => !isStopping(each)),
    fleet: { ...empty.fleet, claims: new Map(), reservations: undefined },
  };
}

/** Places every member, on the node that `pins` names for its rank if that will do. Absent unless all fit. */
function placeWhole(gang: BlockedGang, allocations: Allocation[], fleet: Fleet, pins?: ReadonlyMap<number, string>) {
  const [model] = gang.unplaced.asks;
  const asks = Array.from({ length: model.gang?.size ?? 0 }, (_, index) => ({ ...afresh(model), index }));
  const placer = new Placer(gang.head, allocations, fleet, gang.context);
  const pinned = asks.flatMap((ask) => (pins?.has(ask.index) ? { ...ask, nodeId: pins.get(ask.index) } : []));
  const placed = [...placer.placeAll(pinned)].map(({ allocation }) => allocation);
  const taken = new Set(placed.map(({ index }) => index));
  for (const { allocation } of placer.placeAll(asks.filter(({ index }) => !taken.has(index)))) placed.push(allocation);
  return placed.length === asks.length ? placed : undefined;
}

/** Whether a gang would fit if nothing else ran. */
export function couldEverFit(gang: BlockedGang): boolean {
  const { fleet } = cleared(gang);
  const loads = new Map([...fleet.loads].map(([id, { node }]) => [id, { node, usage: {} }]));
  const quota = fleet.quota && { ...fleet.quota, usage: {}, counting: [] };
  const head = { ...gang.head, booking: undefined };
  return placeWhole({ ...gang, head }, [], { ...fleet, loads, quota }) !== undefined;
}

/** Which dynamic ports a member gets is left to the day. */
const reservedFor = (member: Allocation): Amounts =>
  holdsOf({ ...member, ports: member.ports.filter(({ dynamic }) => !dynamic) });

/**
 * The room that a gang will have once batch work has ended. Absent if that would not be enough. It keeps to the nodes of
 * `earlier` where it can, since what has come free there would otherwise be lost, and else to those with room now.
 */
export function roomToReserve(
  gang: BlockedGang,
  claims: ReadonlyMap<string, readonly Claim[]>,
  underQuota: readonly string[],
  earlier: Room | undefined,
): Room | undefined {
  const { head, unplaced } = gang;
  const { allocations, fleet } = cleared(gang);
  const freeing = (nodeId: string) =>
    (claims.get(nodeId) ?? []).filter((claim) => comesFree(claim) && !fleet.released.has(claim.allocId));
  const loads = new Map(
    [...fleet.loads].map(([id, { node, usage }]) => {
      const freed = total(freeing(id).map(({ holds }) => holds));
      return [id, { node, usage: combine(usage, freed, -1) }];
    }),
  );
  // The job's own part of the quota is told from its allocations.
  const charged = [...claims.keys()]
    .flatMap(freeing)
    .filter(
      ({ namespace, jobId }) =>
        underQuota.includes(namespace) && !(namespace === head.namespace && jobId === head.jobId),
    );
  const quota = fleet.quota && {
    ...fleet.quota,
    usage: combine(fleet.quota.usage, total(charged.map(leastChargeOf)), -1),
  };
  const lasting = head.type === 'batch' ? [] : allocations.filter(isWanted);
  const kept = earlier?.nodes.flatMap(({ nodeId, ranks }) => ranks.map((rank) => [rank, nodeId] as const)) ?? [];
  const members = placeWhole(
    gang,
    lasting,
    { ...fleet, loads, quota },
    kept.length > 0 ? new Map(kept) : unplaced.trial,
  );
  if (!members) return undefined;

  // No node is kept idle for a gang that only its quota holds back.
  const now = cleared(gang);
  const lacksNodes = kept.length > 0 || !placeWhole(gang, now.allocations, { ...now.fleet, quota: undefined });
  const nodes = [...groupBy(lacksNodes || !quota ? members : [], ({ nodeId }) => nodeId)].map(([nodeId, here]) => ({
    nodeId,
    ranks: here.map(({ index }) => index).sort((a, b) => a - b),
    holds: total(here.map(reservedFor)),
  }));
  return {
    nodes: nodes.sort((a, b) => (a.nodeId < b.nodeId ? -1 : 1)),
    quota: quota && { name: quota.name, amounts: total(members.map(chargeOf)) },
  };
}
