import type { JobRow } from '../../../src/wire/overview.ts';

/** Neighbours in the list are far apart, and none is so red as to look like a failure. */
const HUES = [250, 160, 80, 305, 205, 45, 125, 345, 275, 182, 102, 228];

/** Dealt out in turn, and kept, so that a job's colour stays as others come and go. */
const dealt = new Map<string, number>();

export function hueOf({ Namespace, ID }: JobRow): { '--hue': number } {
  const key = `${Namespace}/${ID}`;
  const hue = dealt.get(key) ?? HUES[dealt.size % HUES.length] ?? 0;
  dealt.set(key, hue);
  return { '--hue': hue };
}

/** The jobs with most allocations get the colours that differ most. */
export function dealHues(jobs: readonly JobRow[]): void {
  for (const job of jobs.toSorted((a, b) => b.Allocations.length - a.Allocations.length)) hueOf(job);
}
