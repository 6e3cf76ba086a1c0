import * as z from 'zod/mini';
import type { Job } from '../../../src/wire/job.ts';

/** Scaling changes a job and not its file. An edit that leaves a count alone must not undo that. */

const Group = z.looseObject({
  Name: z.nullish(z.string()),
  Count: z.nullish(z.number()),
  Scaling: z.nullish(z.looseObject({ Min: z.nullish(z.number()) })),
});
type Group = z.infer<typeof Group>;

const groupsOf = (job: Record<string, unknown>): Group[] => z.array(Group).safeParse(job.TaskGroups).data ?? [];
const countOf = ({ Count, Scaling }: Group): number => Count ?? Scaling?.Min ?? 1;

export interface ScaledGroup {
  name: string;
  written: number;
  current: number;
}

/** The groups whose count is the same in the file `before` and `after` an edit, and is not the job's. */
export function scaledGroups(job: Job, before: Record<string, unknown>, after: Record<string, unknown>): ScaledGroup[] {
  const countsIn = (file: typeof before) => new Map(groupsOf(file).map((group) => [group.Name, countOf(group)]));
  const [old, now] = [countsIn(before), countsIn(after)];
  return job.TaskGroups.flatMap(({ Name: name, Count: current }) => {
    const written = now.get(name);
    return written !== undefined && written === old.get(name) && written !== current ? { name, written, current } : [];
  });
}

export function withScaledCounts(job: Record<string, unknown>, scaled: ScaledGroup[]): Record<string, unknown> {
  if (scaled.length === 0) return job;
  const TaskGroups = groupsOf(job).map((group) => ({
    ...group,
    Count: scaled.find(({ name }) => name === group.Name)?.current ?? group.Count,
  }));
  return { ...job, TaskGroups };
}
