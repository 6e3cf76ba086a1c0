import { type Allocation, isEnded } from '../model/allocation.ts';
import { Deployment } from '../model/deployment.ts';
import type { Roster } from '../model/gang.ts';
import type { Version } from '../model/head.ts';
import { inForce } from './dependencies.ts';
import { type GangPlan, placeGangs } from './gang/placement.ts';
import { findGarbage } from './garbage.ts';
import type { Unplaced } from './place/failure.ts';
import type { Placed } from './place/placer.ts';
import type { Intent } from './reconcile/job.ts';
import { concluded } from './rollout.ts';
import type { AllocationChange, Fleet, JobState, PassContext } from './state.ts';

/** One step of a plan, which is committed whole. After any step, planning again from the records finishes the work. */
export type Step =
  | ({ kind: 'change' } & AllocationChange)
  | ({ kind: 'place' } & Placed)
  | { kind: 'deployment'; deployment: Deployment; stable?: Version }
  /** Writes a formation's roster, or without one deletes it. */
  | { kind: 'roster'; id: string; roster?: Roster }
  | { kind: 'forget'; allocation?: Allocation; deployment?: Deployment; version?: Version };

export interface PlanResult {
  unplaced: Unplaced[];
  /** The job's allocations as they will be once the plan is committed. */
  allocations: Allocation[];
  deployment: Deployment | undefined;
  /** The job has no allocation or deployment left. */
  bare: boolean;
  /** When the job next needs a pass, if nothing else happens. */
  wakeAt: number | undefined;
}

export const earliest = (times: readonly (number | undefined)[]): number | undefined =>
  times.reduce((a, b) => (a === undefined || (b !== undefined && b < a) ? b : a), undefined);

/** Parsing puts the fields in one order, and JSON drops those that are not set. */
const sameDeployment = (a: Deployment, b: Deployment): boolean =>
  JSON.stringify(Deployment.parse(a)) === JSON.stringify(Deployment.parse(b));

/** Places the asks. Once it is sure that a replacement has no room beside its original, the original stops first. */
function* placements(gangs: GangPlan, fleet: Fleet): Generator<Step & { kind: 'place' | 'change' }> {
  const { placer, rest } = gangs;
  for (const stop of gangs.stops) yield { kind: 'change', ...stop };
  for (const placed of gangs.placed) yield { kind: 'place', ...placed };
  for (const placed of placer.placeAll(rest)) yield { kind: 'place', ...placed };
  if (!placer.awaitsOriginals || fleet.couldReadMore?.(placer.unplaced())) return;
  const again = placer.stopFirst();
  for (const stop of again.stops) yield { kind: 'change', ...stop };
  for (const placed of placer.placeAll(again.asks)) yield { kind: 'place', ...placed };
}

/** The formations whose rosters can go with these allocations, since no member is left to ask for one. */
function spentFormations(forgotten: readonly Allocation[], all: Iterable<Allocation>): Set<string> {
  const spent = new Set(forgotten.flatMap(({ gang }) => gang?.id ?? []));
  if (spent.size > 0) for (const each of all) if (each.gang && !isEnded(each)) spent.delete(each.gang.id);
  return spent;
}

/** Yields steps as it decides them, so that a commit that is refused early has wasted little planning. */
export function* plan(read: JobState, intent: Intent, fleet: Fleet, context: PassContext): Generator<Step, PlanResult> {
  const state = inForce(read);
  const { head } = state;
  let written = state.deployments.find((each) => each.id === intent.deployment?.id);
  function* write(deployment: Deployment | undefined): Generator<Step> {
    if (!deployment || (written && sameDeployment(deployment, written))) return;
    const version = state.versions.find(
      (each) => each.incarnation === head.incarnation && each.version === head.version,
    );
    const stable = deployment.status === 'successful' && version ? { ...version, stable: true } : undefined;
    written = deployment;
    yield { kind: 'deployment', deployment, stable };
  }

  for (const deployment of intent.cancelled) yield { kind: 'deployment', deployment };
  yield* write(intent.deployment);
  for (const roster of intent.rosters) yield { kind: 'roster', id: roster.id, roster };
  for (const change of intent.changes) yield { kind: 'change', ...change };

  const allocations = new Map(intent.allocations.map((allocation) => [allocation.id, allocation]));
  const gangs = intent.asks.length > 0 ? placeGangs(head, intent, fleet, context) : undefined;
  for (const step of gangs ? placements(gangs, fleet) : []) {
    const change = step.kind === 'place' ? step.superseded : step;
    if (step.kind === 'place') allocations.set(step.allocation.id, step.allocation);
    if (change) allocations.set(change.after.id, change.after);
    yield step;
  }

  const deployment = intent.deployment && concluded(intent.deployment, [...allocations.values()], context.now);
  yield* write(deployment);

  const deployments = [
    ...state.deployments.filter((each) => each.id !== deployment?.id),
    ...(deployment ? [deployment] : []),
  ];
  const garbage = findGarbage({ ...state, allocations: [...allocations.values()], deployments }, context.now);
  for (const id of spentFormations(garbage.allocations, allocations.values())) yield { kind: 'roster', id };
  for (const allocation of garbage.allocations) yield { kind: 'forget', allocation };
  for (const each of garbage.deployments) yield { kind: 'forget', deployment: each };
  for (const version of garbage.versions) yield { kind: 'forget', version };

  const deadlines = deployment?.status === 'running' ? deployment.groups.map((group) => group.requireProgressBy) : [];
  return {
    unplaced: gangs ? [...gangs.unplaced, ...gangs.placer.unplaced()] : [],
    allocations: [...allocations.values()],
    deployment,
    bare: allocations.size === garbage.allocations.length && deployments.length === garbage.deployments.length,
    wakeAt: earliest([intent.wakeAt, gangs?.wakeAt, garbage.wakeAt, ...deadlines]),
  };
}
