import { z } from 'zod';
import { type Head, Submission, Version } from '../../../model/head.ts';
import { isSameJob, Job } from '../../../model/job.ts';
import { isBatchType, isParent } from '../../../model/job-kind.ts';
import type { Platform } from '../../../platform/platform.ts';
import { untilFresh } from '../../../store/core/access.ts';
import { getHead, listHeads } from '../../../store/heads.ts';
import { getVersion } from '../../../store/job-rows.ts';
import { getSubmission } from '../../../store/specs.ts';
import { actorOf } from '../../commit.ts';
import { currentSpec, readJob } from '../../jobs/job-view.ts';
import { checkIndex, checkOpenForJobs, commitJob, onJob, successorOf } from '../../jobs/jobs.ts';
import { type Carried, proposeVersion } from '../../jobs/new-version.ts';
import { checkJob, forecast, usesOf } from '../job-checks.ts';
import { hold, type Judgement, type Kind, type Loading, parted, ref, type Terms, within } from '../kind.ts';

export const SavedVersion = Version.omit({ incarnation: true });

const SavedJob = z.object({
  job: Job,
  submission: Submission.optional(),
  state: z.enum(['running', 'stopped', 'finished']),
  paused: z.boolean().optional(),
  /** The version had yet to be freed by the jobs that it depends on. */
  held: z.boolean().optional(),
  /** A job from Nomad has neither. `createIndex` tells the job from another that had its ID before or after. */
  history: z.object({ createIndex: z.int(), version: SavedVersion }).optional(),
});
export type SavedJob = z.infer<typeof SavedJob>;

/** A stopped job is collected within hours unless it has a tag, and one that waits for its owner must not be. */
const WAITING_TAG = { name: 'arrived-stopped', description: 'Keeps the job from collection until someone starts it' };

const refOf = ({ job }: SavedJob) => ({ namespace: job.Namespace, jobId: job.ID });

/** Every head from a place on. Launches and purged jobs are listed too, so that a page can end among them. */
export async function* headsFrom(platform: Platform, from: string) {
  const [namespace, jobId] = parted(from);
  for await (const head of listHeads(platform, { from: from ? { namespace, jobId } : undefined }))
    yield { head, at: within(head.namespace, head.jobId), isSaved: !head.purged && !head.parent };
}

async function save(platform: Platform, listed: Head): Promise<SavedJob | undefined> {
  const head = await getHead(platform, listed);
  if (!head || head.purged) return undefined;
  const [job, submission, version] = await Promise.all([
    currentSpec(platform, head),
    getSubmission(platform, head),
    getVersion(platform, head, head),
  ]);
  const isFinished = isBatchType(head.type) && !isParent(job) && head.status === 'dead';
  const state = head.stop ? 'stopped' : isFinished ? 'finished' : 'running';
  return {
    job,
    submission,
    state,
    paused: head.paused,
    held: head.hold && true,
    history: version && { createIndex: head.createIndex, version },
  };
}

function workOf(job: Job): Terms['start'][number] {
  if (job.Periodic?.Enabled && !job.ParameterizedJob) return 'periodic';
  return isBatchType(job.Type) && !isParent(job) ? 'batch' : 'services';
}

const RISKS: Record<Terms['start'][number], string> = {
  services: 'services are not to start',
  periodic: 'it would launch in both clusters',
  batch: 'its work may have been done already',
};

/** Why a job must not be set going, if it must not. */
function reasonToWait({ job, state }: SavedJob, { start }: Terms): string | undefined {
  if (state !== 'running') return state === 'stopped' ? 'it was stopped' : 'it had finished';
  const work = workOf(job);
  return start.includes(work) ? undefined : `${RISKS[work]} (see --start ${work})`;
}

/** A job that is new here keeps its version's number, time, author and tag. */
function carriedBy({ history, state, paused, held }: SavedJob, stop: boolean, now: number): Carried {
  const waiting = stop && state === 'running' ? { ...WAITING_TAG, index: Math.floor(now * 1000) } : undefined;
  const version = { ...history?.version, tag: history?.version.tag ?? waiting };
  return { stop, paused, held, createIndex: history?.createIndex, version };
}

function store({ operator, platform }: Loading, saved: SavedJob, index: number, stop: boolean) {
  return commitJob(operator, { ...onJob('load', refOf(saved)), stopped: stop || undefined }, async () => {
    const read = await getHead(platform, refOf(saved));
    const head = read?.purged ? undefined : read;
    checkIndex(head, index);
    const job = successorOf(head && (await currentSpec(platform, head)), saved.job);
    const carried = head ? { stop, held: saved.held } : carriedBy(saved, stop, platform.clock.now());
    const author = !head && saved.history ? saved.history.version.author : actorOf(operator);
    return proposeVersion(platform, read, job, {
      trigger: 'job-register',
      submission: saved.submission,
      author,
      carried,
    });
  });
}

async function judge(loading: Loading, saved: SavedJob): Promise<Judgement> {
  const { platform, terms } = loading;
  const here = await readJob(platform, refOf(saved));
  const wait = reasonToWait(saved, terms);
  const isSame = here !== undefined && isSameJob(here.job, saved.job);
  const isGoing = here !== undefined && !here.head.stop;
  if (isGoing && saved.state === 'stopped')
    return hold('it was stopped, and has been run since; nothing is stopped here');
  if (isSame && (isGoing || wait)) return { action: 'keep' };
  // A new version of a batch job does its work again, where one of a service or a schedule only carries it on.
  if (isGoing && wait && workOf(saved.job) === 'batch') return hold(`it differs, and a new version would run: ${wait}`);

  await checkOpenForJobs(platform);
  const job = successorOf(here?.job, saved.job);
  const warnings = await checkJob(loading, job);
  const stop = !isGoing && wait !== undefined;
  const index = here?.head.jobModifyIndex ?? 0;
  const isPaused = here ? here.head.paused : saved.paused;
  const notes = [
    ...(stop ? [`${here ? 'stays' : 'arrives'} stopped: ${wait}`] : []),
    ...(here?.head.stop && !stop ? ['it is stopped here, and starts'] : []),
    ...(isPaused ? [`${here ? 'stays' : 'arrives'} paused`] : []),
    ...(!stop && !isGoing && !isPaused && workOf(job) === 'periodic'
      ? ['launches from its next time on; stop it wherever else it runs']
      : []),
    ...(loading.planned ? await forecast(loading, job, { isUpdate: isGoing }) : []),
    ...warnings,
  ];
  const write = () => store(loading, saved, index, stop);
  if (!here) return { action: 'create', index, write, notes };
  // A stop moves the head's index past its version's. So where they are equal, the job came stopped, and nobody has stopped it.
  const hasWaited = isSame && (await getVersion(platform, here.head, here.head))?.jobModifyIndex === index;
  return { action: hasWaited ? 'start' : 'replace', index, write, notes };
}

export const JOB: Kind<SavedJob> = {
  name: 'job',
  records: ['job', 'system-job'],
  schema: SavedJob,
  nameOf: ({ job }) => within(job.Namespace, job.ID),
  links: ({ job }) => ({ needs: [ref('namespace', job.Namespace), ref('pool', job.NodePool)], uses: usesOf(job) }),
  async *list(platform, from) {
    for await (const { head, at, isSaved } of headsFrom(platform, from))
      yield { at, read: () => (isSaved ? untilFresh(platform, () => save(platform, head)) : undefined) };
  },
  has(platform, name) {
    const [namespace, jobId] = parted(name);
    return readJob(platform, { namespace, jobId });
  },
  judge,
};
