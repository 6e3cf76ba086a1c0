import { familyOf, launchTime } from '../../../model/launch.ts';
import { isAmiss, type Run, type RunStatus } from '../../../model/run.ts';
import { shortId } from '../../../model/short-id.ts';
import { wordCause } from '../../../wording/runs.ts';
import { capitalised } from '../../../wording/text.ts';
import { lasting } from '../../why/phrases.ts';
import { finishedRuns, type PlacedRun, recentRuns } from '../runs.ts';
import { eventKey, type Happening, type Inquiry, mayReadJob } from './happening.ts';

const ENDS: Partial<Record<RunStatus, string>> = { complete: 'completed', failed: 'failed', unplaced: 'found no node' };

function nameOf({ kind, jobId, allocation }: Run): string {
  if (kind === 'launch') return `Launch "${jobId}"`;
  return allocation ? `Allocation ${shortId(allocation.id)} of job "${jobId}"` : `Job "${jobId}"`;
}

/** A job's timeline lists a launch at its start, which must not pass for the time of its end. */
const laterEnd = ({ status, endedAt }: Run, at: number): string[] =>
  status !== 'missed' && endedAt - at >= 1000
    ? [`It was launched at this time, and ended ${lasting(endedAt - at)} later.`]
    : [];

function happeningOf({ run, place }: PlacedRun, at: number): Happening {
  const { kind, namespace, jobId, status, allocation } = run;
  const cause = wordCause(run);
  return {
    ...{ id: `run/${place}`, at, kind: 'run' },
    outcome: isAmiss(run) ? 'bad' : 'good',
    summary: `${nameOf(run)} ${ENDS[status] ?? `was ${status}`}${allocation ? ` on node "${allocation.nodeName}"` : ''}`,
    details: [...(cause ? [capitalised(cause)] : []), ...laterEnd(run, at)],
    about: { namespace, jobId, allocId: allocation?.id },
    echoes: kind === 'launch' ? eventKey('launch', namespace, jobId) : undefined,
  };
}

/** A job's launches are kept in the order of their second, at whose end each is told, so after the order that made it. */
const timeInJob = ({ kind, jobId, endedAt }: Run): number =>
  kind === 'launch' ? launchTime(jobId) * 1000 + 999 : Math.floor(endedAt);

/** A launch speaks for its allocations. */
const standsAlone = ({ kind, jobId }: Run): boolean => kind === 'launch' || familyOf(jobId) === jobId;

/** Work that was not done. One job's timeline also has the work that was, which would flood the cluster's. */
export async function* runs(inquiry: Inquiry) {
  const { platform, job, until } = inquiry;
  for await (const placed of job ? finishedRuns(platform, job, { until }) : recentRuns(platform, { until })) {
    const { run } = placed;
    const at = job ? timeInJob(run) : Math.floor(run.endedAt);

    const isTold = job ? isAmiss(run) || run.status === 'complete' : isAmiss(run) && standsAlone(run);
    yield { at, happening: isTold && mayReadJob(inquiry, run) ? happeningOf(placed, at) : undefined };
  }
}
