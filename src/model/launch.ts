import type { Allocation } from './allocation.ts';

/** The jobs that a periodic or parameterized job launches. */

export const MAX_PAYLOAD_BYTES = 16 * 1024;

/** When a launch was made, in seconds, which its ID holds. */
export const launchTime = (jobId: string): number => Number(/-(\d{9,})(-[\da-f]{8})?$/.exec(jobId)?.[1] ?? 0);

/** A periodic launch's ID holds its time, so one time can give only one launch. */
export const periodicId = (parentId: string, at: number): string => `${parentId}/periodic-${Math.floor(at / 1000)}`;

export const newestFirst = <T extends { jobId: string }>(launches: readonly T[]): T[] =>
  launches.toSorted((a, b) => launchTime(b.jobId) - launchTime(a.jobId));

/** Whether some of a finished job's work failed, and was not done by a later attempt. */
export const endedInFailure = (allocations: readonly Allocation[]): boolean =>
  allocations.some(({ desired, next, report }) => desired === 'run' && !next && report?.status === 'failed');

/** The job that launched this one, by its ID, or else the job itself. */
export const familyOf = (jobId: string): string =>
  /^(.+?)\/(periodic-\d+|dispatch-(.*-)?\d+-[\da-f]{8})$/s.exec(jobId)?.[1] ?? jobId;
