import { Option } from '@commander-js/extra-typings';
import { Client } from '../../client/client.ts';
import { ApiError, ConnectionError } from '../../client/errors.ts';
import { JobLogReader } from '../../client/job-logs/reader.ts';
import { route } from '../../client/route.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import { MAX_ENDED } from '../../wire/job-logs.ts';
import { Run } from '../../wire/run.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { logSink } from '../views/job-logs.ts';
import { whyCommand } from './why-command.ts';

/** Follows batch work to its end, for `--wait`. */

export const waitOption = () =>
  new Option('--wait', 'show the logs until the work has ended; exit 0 if it succeeded, and 1 if not').conflicts(
    'detach',
  );

export interface Work {
  jobId: string;
  /** The version whose outcome counts. A launch has only its own. */
  version?: number | undefined;
  /** The index of the write that set it going, from which its logs are shown. */
  index: number;
}

export interface Ending {
  /** A run's status, or `replaced` or `purged`. */
  status: string;
  run?: Run;
}

async function endOf(client: Client, { jobId, version, index }: Work): Promise<Ending> {
  try {
    const updates = client.watch((call) => client.get(route`/drover/v1/job/${jobId}/outcome`, Run, call));
    for (;;) {
      const { value: run } = await updates.next();
      // A job that was made later is another of the same name, whose versions count from 0 again.
      if (run.CreatedAt > timeOfIndex(index)) return { status: 'purged' };
      if (version !== undefined && run.JobVersion !== version) return { status: 'replaced' };
      if (!['pending', 'running'].includes(run.Status)) return { status: run.Status, run };
    }
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return { status: 'purged' };
    throw error;
  }
}

/** The outcome is what a pipeline waits for, so logs that cannot be read only draw a warning. */
async function showLogs(session: Session, client: Client, { jobId, index }: Work, until: AbortSignal): Promise<void> {
  const since = Math.floor(timeOfIndex(index));
  const selection = { since, ended: MAX_ENDED, streams: ['stdout', 'stderr'] as const, follow: true };
  const sink = logSink(session, jobId, MAX_ENDED);
  const reader = new JobLogReader(client, jobId, selection, sink);
  try {
    await reader.readPast();
    await reader.follow(until);
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof ConnectionError)) throw error;
    session.terminal.warn(`The logs are not shown: ${error.message}`);
  }
}

function worded(jobId: string, { status, run }: Ending): string {
  const job = `Job "${jobId}"`;
  if (status === 'complete') return `${job} succeeded.`;
  if (status === 'replaced') return `${job} was given another version before this one had ended.`;
  if (status === 'purged') return `${job} was purged.`;
  const how = status === 'failed' ? 'failed' : status === 'unplaced' ? 'did not run' : `was ${status}`;
  return `${job} ${how}${run?.Cause ? `: ${run.Cause}` : ''}. For more: ${whyCommand(jobId, run?.Namespace)}`;
}

/** Shows the logs until the work has ended, and sets the exit code by how. */
export async function awaitWork(session: Session, outer: Client, work: Work): Promise<Ending> {
  // If one call fails, the others must not keep the command alive.
  const [left, ended] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([left.signal, ...(outer.connection.signal ? [outer.connection.signal] : [])]);
  const client = new Client({ ...outer.connection, signal });
  try {
    const [ending] = await Promise.all([
      endOf(client, work).finally(() => ended.abort()),
      showLogs(session, client, work, ended.signal),
    ]);
    session.terminal.say(worded(work.jobId, ending));
    session.exitCode = ending.status === 'complete' ? EXIT.ok : EXIT.failed;
    return ending;
  } finally {
    left.abort();
  }
}
