import type { Platform } from '../../../platform/platform.ts';
import { seeded } from '../../../scheduler/seeded.ts';
import type { Fleet } from '../../../scheduler/state.ts';
import { perWorker } from '../../../store/core/per-worker.ts';

/**
 * Bin-packing aims every worker at the same nodes. So the fleet is divided into lanes, and a worker that has met a rival
 * fills them in an order of its own. It draws another order each time that it meets one, and so they soon stop meeting.
 */

/** A lane is twice the sample that a placement is chosen from. */
const NODES_PER_LANE = 24;
const MAX_LANES = 256;
const KEEP_MS = 10_000;

const drawn = perWorker(() => ({ seed: '', until: Number.NEGATIVE_INFINITY }));

export function changeLane(platform: Platform): void {
  Object.assign(drawn(platform), { seed: platform.random.uuid(), until: platform.clock.now() + KEEP_MS });
}

/** This worker's order of lanes, which is none while it has no rival. A small fleet is one lane. */
export function laneOrder(platform: Platform, fleetSize: number): Fleet['lane'] {
  const { seed, until } = drawn(platform);
  if (platform.clock.now() >= until) return undefined;
  const ranks = Array.from({ length: Math.min(MAX_LANES, Math.ceil(fleetSize / NODES_PER_LANE)) }, seeded(seed));
  return ({ id }) => ranks[Number.parseInt(id.slice(0, 4), 16) % ranks.length] ?? 0;
}
