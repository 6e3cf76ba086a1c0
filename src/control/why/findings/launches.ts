import { isParent, isPeriodic } from '../../../model/job-kind.ts';
import { endedInFailure, newestFirst } from '../../../model/launch.ts';
import { isAmiss, type Run } from '../../../model/run.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import { type Child, readChildren } from '../../../store/children.ts';
import { collect } from '../../../store/core/access.ts';
import { wordCutOff } from '../../../wording/dependencies.ts';
import { counted, some } from '../../../wording/text.ts';
import { finishedRuns } from '../../history/runs.ts';
import { type JobView, readJobView } from '../../jobs/job-view.ts';
import { runWithoutFreeText } from '../discretion.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { findingOfRun } from '../past.ts';
import { ago, clause, command, sentence } from '../phrases.ts';

/** Bounds the running launches that are looked into, since each is a read of a whole job. */
const MAX_RUNNING_EXAMINED = 3;
/** What shows that a running launch is in trouble, as against starting or waiting its turn. */
const FAULTS = ['crash', 'task-failure', 'full-disk', 'template', 'node-down'];

/** A launch of an earlier job that had this ID is left out. */
async function readLaunch({ platform, view: { head } }: Evidence, { jobId }: Child): Promise<JobView | undefined> {
  const launch = await readJobView(platform, { namespace: head.namespace, jobId });
  return launch && launch.head.createIndex >= head.createIndex && !launch.head.stop ? launch : undefined;
}

async function lastFailed(evidence: Evidence, children: Child[]): Promise<Finding[]> {
  const { head, job } = evidence.view;
  const last = children.find(({ status }) => status === 'dead');
  const launch = last && (await readLaunch(evidence, last));
  if (!launch || !endedInFailure(launch.allocations)) return [];
  const cause = await evidence.chiefOf(launch);
  const { jobId, statusAt, createIndex, cutOff } = launch.head;
  const changed = head.jobModifyIndex > createIndex;
  const again = isPeriodic(job)
    ? `To launch it now: ${command(head, 'job periodic force', head.jobId)}.`
    : 'Then dispatch it again.';
  const which = last === children[0] ? 'last launch' : 'last finished launch';
  return [
    {
      ...cause,
      kind: 'launch-failed',
      jobId,
      summary: `The ${which} of job "${head.jobId}" failed${cause ? `: ${clause(cause.summary)}` : ''}.`,
      details: [
        `That is job "${jobId}", which ended ${ago(evidence.now - statusAt)}.`,
        ...(cutOff ? [`${sentence(wordCutOff(cutOff))} ${command(head, 'job retry', jobId)} goes on from there.`] : []),
        ...(cause?.details ?? []),
        ...(changed ? [`Job "${head.jobId}" has changed since, and no launch of the new version has finished.`] : []),
      ],
      fix: changed && isPeriodic(job) ? again : `${cause?.fix ?? `Ask ${command(head, 'why', jobId)}.`} ${again}`,
    },
  ];
}

/** The record of the last launch to have ended, or to have been passed over, if its work was not done. */
async function lastAmiss({ platform, view: { head } }: Evidence): Promise<Run | undefined> {
  const since = Math.floor(timeOfIndex(head.createIndex) / 1000) * 1000;
  const [last] = await collect(finishedRuns(platform, head, { since }, 1), 1);
  return last && isAmiss(last.run) ? last.run : undefined;
}

async function failing(evidence: Evidence, children: Child[]): Promise<Finding[]> {
  for (const child of children.filter(({ status }) => status !== 'dead').slice(0, MAX_RUNNING_EXAMINED)) {
    const launch = await readLaunch(evidence, child);
    const cause = launch && (await evidence.chiefOf(launch));
    if (!cause || !FAULTS.includes(cause.kind)) continue;
    const summary = `Launch "${child.jobId}" is in trouble: ${clause(cause.summary)}.`;
    return [{ ...cause, kind: 'launch-failing', jobId: child.jobId, summary }];
  }
  return [];
}

function waiting({ view: { head } }: Evidence, children: Child[]): Finding[] {
  const pending = children.flatMap(({ jobId, status }) => (status === 'pending' ? jobId : []));
  const oldest = pending.at(-1);
  if (oldest === undefined) return [];
  const summary = `Job "${head.jobId}" has launched ${counted(pending.length, 'job')} that ${pending.length > 1 ? 'are' : 'is'} still waiting: ${some(pending)}.`;
  return [{ kind: 'launches', jobId: oldest, summary, fix: `Ask ${command(head, 'why', oldest)}.` }];
}

/** A periodic or parameterized job runs nothing itself, and is as well as its launches. They are told once, under the first group. */
export const launches: Finder = async (evidence) => {
  const { head, job } = evidence.view;
  if (!isParent(job) || evidence.group !== job.TaskGroups[0]) return [];
  const children = newestFirst(await readChildren(evidence.platform, head));
  const troubles = await Promise.all([lastFailed(evidence, children), failing(evidence, children)]);
  return [...troubles.flat(), ...waiting(evidence, children)];
};

/** What only a record can tell of the last launch: it was skipped, lost or never placed, or it failed and has been collected. */
export const lastRun: Finder = async (evidence) => {
  const { platform, view, group, isDiscreet } = evidence;
  const run = isParent(view.job) && group === view.job.TaskGroups[0] ? await lastAmiss(evidence) : undefined;
  if (!run) return [];
  const children = await readChildren(platform, view.head);
  const isStillThere = children.some(({ jobId }) => jobId === run.jobId);
  // A time that was passed over is old news once a later launch has been made.
  const isOld = !run.allocation && newestFirst([run, ...children])[0] !== run;
  if (isOld || (run.status === 'failed' && isStillThere)) return [];
  return [await findingOfRun(platform, isDiscreet ? runWithoutFreeText(run) : run, 'Its last launch')];
};
