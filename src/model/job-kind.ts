import type { Job } from './job.ts';

export const isSystemType = (type: string): boolean => type === 'system' || type === 'sysbatch';
export const isBatchType = (type: string): boolean => type === 'batch' || type === 'sysbatch';

export const isParameterized = (job: Job): boolean => job.ParameterizedJob !== null && !job.Dispatched;

/** A job that is both periodic and parameterized launches nothing itself. What is dispatched from it does. */
export const isPeriodic = (job: Job): boolean => job.Periodic !== null && !isParameterized(job);

/** Whether a job has children instead of allocations. */
export const isParent = (job: Job): boolean => isParameterized(job) || isPeriodic(job);
