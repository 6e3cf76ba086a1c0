import pMap from 'p-map';
import type { Claim } from '../../../model/allocation.ts';
import { digest } from '../../../model/digest.ts';
import { type GangWait, Reservation } from '../../../model/gang.ts';
import type { Operation } from '../../../platform/table.ts';
import { inForce } from '../../../scheduler/dependencies.ts';
import { type BlockedGang, couldEverFit, roomToReserve } from '../../../scheduler/gang/reserve.ts';
import { inScope } from '../../../scheduler/rules/list.ts';
import { readClaims } from '../../../store/claims.ts';
import { deleteReservation, getReservation, putReservation, readReservations } from '../../../store/gangs.ts';
import { countReservations, getNamespacesUnder } from '../../../store/scheduler-config.ts';
import type { Closing, ClosingStep } from '../pass/closing-step.ts';

/** Judging reads the claims of every busy node, so a gang that is woken at each release does it no oftener than this. */
const JUDGE_EVERY_MS = 30_000;
/** Twice the largest gang. What runs on the other nodes is taken to stay. */
const MAX_NODES_READ = 2000;
const READS_AT_ONCE = 32;

type Position = NonNullable<GangWait['row']>;
type Verdict = { outlook: GangWait['outlook']; room?: Pick<Reservation, 'nodes' | 'quota'> };

async function readBusyNodes({ platform, fleet, state }: Closing, earlier: Reservation | undefined) {
  const kept = new Set(earlier?.nodes.map(({ nodeId }) => nodeId));
  const { job } = inForce(state);
  const nodeIds = [...fleet.loads.values()]
    .filter(({ node, usage }) => usage.claims && node.status === 'ready' && (fleet.quota || inScope(job, node)))
    .map(({ node }) => node.id)
    .sort((a, b) => Number(kept.has(b)) - Number(kept.has(a)));
  const read = async (id: string): Promise<[string, Claim[]]> => [id, await readClaims(platform, id)];
  return new Map(await pMap(nodeIds.slice(0, MAX_NODES_READ), read, { concurrency: READS_AT_ONCE }));
}

async function judge(closing: Closing, gang: BlockedGang, isFirst: boolean, earlier?: Reservation): Promise<Verdict> {
  if (!couldEverFit(gang)) return { outlook: 'never' };
  if (!isFirst) return { outlook: 'in-line', room: { nodes: [] } };
  const { quota } = closing.fleet;
  const [claims, underQuota] = await Promise.all([
    readBusyNodes(closing, earlier),
    quota ? getNamespacesUnder(closing.platform, quota.name) : [],
  ]);
  const room = roomToReserve(gang, claims, underQuota, earlier);
  return { outlook: room ? 'reserved' : 'lasting', room };
}

/** Moves a job's row, and keeps the count by which other passes know to look. */
function moved(from: Position | undefined, to: Position | undefined): Operation[] {
  const stays = from?.pool === to?.pool && from?.place === to?.place;
  const changes = [from && ([from.pool, -1] as const), to && ([to.pool, 1] as const)].filter((each) => !!each);
  return [
    ...(from && !stays ? [deleteReservation(from)] : []),
    ...(from?.pool === to?.pool ? [] : [countReservations(changes)]),
  ];
}

/** Brings a job's one reservation into line with its first gang that is blocked. It commits with the head. */
export const updateReservation: ClosingStep = async (closing) => {
  const { platform, head, outcome, fleet, context } = closing;
  const { gang: before, blocked, version, namespace, jobId } = head;
  const waiting = outcome.unplaced.filter(({ asks: [{ gang }], forVolumes }) => gang && !forVolumes);
  if (!blocked || waiting.length === 0)
    return before ? { patch: { gang: undefined }, operations: moved(before.row, undefined) } : {};

  const here = { pool: blocked.pool, place: blocked.place };
  const [first] = await readReservations(platform, here.pool, 1);
  const isFirst = !first || first.place >= here.place || first.place === before?.row?.place;
  const stands =
    before?.version === version &&
    waiting.some(({ failure }) => failure.group === before.group) &&
    (!before.row || (before.row.place === here.place && (before.outlook === 'reserved') === isFirst));
  if (stands && context.now < before.judgedAt + JUDGE_EVERY_MS) return { wakeAt: before.judgedAt + JUDGE_EVERY_MS };

  const earlier = before?.row && (await getReservation(platform, before.row));
  let chosen: (Verdict & { group: string }) | undefined;
  for (const unplaced of waiting) {
    const gang = { head, allocations: outcome.allocations, unplaced, fleet, context };
    const { group } = unplaced.failure;
    const verdict = await judge(closing, gang, isFirst, group === before?.group ? earlier : undefined);
    if (!chosen || verdict.room) chosen = { ...verdict, group };
    if (verdict.outlook !== 'never') break;
  }
  if (!chosen) return {};
  const { group, outlook, room } = chosen;
  const next = room && Reservation.parse({ namespace, jobId, ...here, ...room });
  const row = next && here;
  const isNews = next && digest(next) !== digest(earlier ?? null);
  return {
    patch: { gang: { group, version, outlook, judgedAt: context.now, row } },
    operations: [...moved(before?.row, row), ...(isNews ? [putReservation(next)] : [])],
  };
};
