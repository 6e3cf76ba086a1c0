import { z } from 'zod';

/** What `drover_after` leaves in a job's records. */

export const AFTER_KEY = 'drover_after';
/** Each job that is named is read by a held job's pass, and takes two rows. */
export const MAX_JOB_DEPENDENCIES = 10;

/** A job's current version is held for other jobs. */
export const Hold = z.object({
  /** The jobs that were not ready when a pass last looked. */
  for: z.array(z.string()),
  /** The version that stays in force meanwhile. Absent if the job is new, or was stopped. */
  serving: z.int().optional(),
});
export type Hold = z.infer<typeof Hold>;

/** Whether a job is held with no version in force, and so needs no node and no timer. */
export const isDormant = ({ hold, stop }: { hold?: Hold | undefined; stop: boolean }): boolean =>
  hold !== undefined && hold.serving === undefined && !stop;

const Names = z.object({ first: z.array(z.string()), more: z.int() });

/** Groups that will never start, and the failed ones that they depend on. */
export const CutOff = z.object({ failed: Names, skipped: Names });
export type CutOff = z.infer<typeof CutOff>;

/** How far a group of a batch job has come. `skipped` depends on a group that has failed for good. */
export type Stage = 'held' | 'pending' | 'running' | 'succeeded' | 'failed' | 'skipped';

/**
 * How a job stands for those that depend on it. Only readers are told `stalled`, of a job that is held for one that is
 * stuck, and `hidden`, of one that their token may not read.
 */
export type Standing =
  | 'succeeded'
  | 'healthy'
  | 'held'
  | 'stalled'
  | 'blocked'
  | 'running'
  | 'deploying'
  | 'unhealthy'
  | 'failed'
  | 'stopped'
  | 'missing'
  | 'launcher'
  | 'hidden';

export const isReady = (standing: string): boolean => standing === 'succeeded' || standing === 'healthy';

/** Whether a job is on its way to ready, and needs nobody's help. */
export const isComing = (standing: string): boolean => ['held', 'running', 'deploying'].includes(standing);

/** A cycle among names, from one of its members back to the same. */
export function findCycle(after: ReadonlyMap<string, readonly string[]>): string[] | undefined {
  const cleared = new Set<string>();
  const path = new Set<string>();
  const visit = (name: string): string[] | undefined => {
    if (cleared.has(name)) return undefined;
    if (path.has(name)) return [...[...path].slice([...path].indexOf(name)), name];
    path.add(name);
    for (const other of after.get(name) ?? []) {
      const cycle = visit(other);
      if (cycle) return cycle;
    }
    path.delete(name);
    cleared.add(name);
    return undefined;
  };
  for (const name of after.keys()) {
    const cycle = visit(name);
    if (cycle) return cycle;
  }
  return undefined;
}
