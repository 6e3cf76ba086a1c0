import { shortId } from '../../model/short-id.ts';
import { deleteLogs } from '../../store/log-archives.ts';
import { putRun, rereadRun } from '../../store/runs.ts';
import { commit, type Operator } from '../commit.ts';
import { findAllocation } from '../jobs/reads.ts';
import { Rejection } from '../rejection.ts';
import { findRun } from './runs.ts';

/**
 * Deletes a collected allocation's archived logs, and keeps its run. Until collection its node would serve and send them
 * again, and its tasks' events quote them. Safe to repeat, which finishes a deletion that was cut short.
 */
export async function deleteArchivedLogs(operator: Operator, allocId: string): Promise<void> {
  const { platform } = operator;
  if (await findAllocation(platform, allocId))
    throw new Rejection(
      'conflict',
      `allocation ${shortId(allocId)} has not been collected: once it has ended, run "drover system gc" or purge its job`,
    );
  const found = await findRun(platform, allocId);
  if (!found) throw new Rejection('notFound', 'alloc not found');
  const { namespace, jobId } = found;
  await commit(operator, { code: 'allocation.delete-logs', namespace, jobId, allocId }, async () => {
    const run = await rereadRun(platform, found);
    return { operations: run && !run.logsDeleted ? [putRun({ ...run, logsDeleted: true })] : [], result: undefined };
  });
  await deleteLogs(platform, allocId);
}
