import { ApiError } from '../../../src/client/errors.ts';

/** For `.catch` on a write that names the version it expects. The API's own sentence speaks of indexes. */
export function explainConflict(error: unknown): never {
  if (!(error instanceof ApiError && error.status === 409)) throw error;
  throw new Error('Someone else has just changed this job, so nothing was done. Look at it again first.');
}
