import { z } from 'zod';
import { type Head, Submission, type Version } from '../../../model/head.ts';
import { Job } from '../../../model/job.ts';
import type { Platform } from '../../../platform/platform.ts';
import { historyOf } from '../../../scheduler/garbage.ts';
import { advance, getHead, putHead } from '../../../store/heads.ts';
import { putVersion, readJobRows, readVersionRows } from '../../../store/job-rows.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { getSpec, getSubmission, putSpec } from '../../../store/specs.ts';
import { commit } from '../../commit.ts';
import { onJob } from '../../jobs/jobs.ts';
import { MAX_TAGS } from '../../jobs/tags.ts';
import { Rejection } from '../../rejection.ts';
import { hold, type Judgement, type Kind, type Loading, ref, within } from '../kind.ts';
import { headsFrom, SavedVersion } from './jobs.ts';

/**
 * A job's earlier versions, which are put in behind the current one. Each is an entry of its own, since a whole history
 * could outgrow a request and a transaction.
 */

const Saved = z.object({ createIndex: z.int(), version: SavedVersion, job: Job, submission: Submission.optional() });
type Saved = z.infer<typeof Saved>;

const refOf = ({ job }: Saved) => ({ namespace: job.Namespace, jobId: job.ID });

async function save(platform: Platform, { createIndex }: Head, version: Version): Promise<Saved | undefined> {
  const [job, submission] = await Promise.all([getSpec(platform, version), getSubmission(platform, version)]);
  return job && { createIndex, version, job, submission };
}

/** The row to write, or why there is none. */
function rowFor(head: Head, versions: Version[], saved: Saved): { row: Version; isNew: boolean } | Judgement {
  const row = { ...saved.version, incarnation: head.incarnation };
  const { tag } = row;
  const here = versions.find(({ version }) => version === row.version);
  const isOurs = here
    ? here.jobModifyIndex === row.jobModifyIndex
    : head.createIndex === saved.createIndex && row.version < head.version;
  if (!isOurs) return hold('the job here has a history of its own');
  if (here && (here.tag || !tag)) return { action: 'keep' };
  const tagged = versions.filter((each) => each.tag);
  const bearer = tag && tagged.find((each) => each.tag?.name === tag.name);
  if (bearer) return hold(`its tag "${tag.name}" is on version ${bearer.version} here`);
  if (tag && tagged.length >= MAX_TAGS) return hold(`the job has ${MAX_TAGS} tags already`);
  if (here) return { row: { ...here, tag }, isNew: false };
  const all = [...versions, row].sort((a, b) => a.version - b.version);
  // The next pass would collect it again.
  return historyOf(all).includes(row) ? { row, isNew: true } : hold('it is older than the versions that a job keeps');
}

/** The write passes the job's fence, as a tag's does, so no pass collects from a history that it has not seen whole. */
function store({ operator, platform }: Loading, saved: Saved): Promise<void> {
  const action = { ...onJob('load-version', refOf(saved)), version: saved.version.version };
  return commit(operator, action, async () => {
    const rows = await readJobRows(platform, refOf(saved), true);
    const versions = rows?.versions.filter(({ incarnation }) => incarnation === rows.head.incarnation) ?? [];
    const found = rows && !rows.head.purged && rowFor(rows.head, versions, saved);
    if (!found || !('row' in found)) throw new Rejection('conflict', 'the job changed meanwhile');
    const head = advance(rows.head, platform.clock.now(), 1);
    const operations = [
      putHead(rows.head, head),
      putVersion(head, found.row, head.fence),
      ...(found.isNew ? await putSpec(platform, found.row, saved.job, saved.submission) : []),
      putPrompt(platform, head, { kind: 'again' }),
    ];
    return { operations, result: undefined };
  });
}

/** A page starts at a job and a version. A job's ID may hold anything, so the version comes first. */
const placeOf = (job: string, version: number | '') => `${version} ${job}`;

export const JOB_VERSION: Kind<Saved> = {
  name: 'job-version',
  records: ['version', 'spec'],
  schema: Saved,
  nameOf: ({ job, version }) => `${within(job.Namespace, job.ID)}@${version.version}`,

  links({ job }) {
    const owner = ref('job', within(job.Namespace, job.ID));
    return { needs: [owner], of: owner };
  },

  async *list(platform, from) {
    const [, newest = '', firstJob = ''] = /^(\d*) (.*)$/s.exec(from) ?? [];
    for await (const { head, at, isSaved } of headsFrom(platform, firstJob)) {
      const limit = at === firstJob && newest ? Number(newest) : head.version;
      if (limit === head.version) yield { at: placeOf(at, ''), read: () => undefined };
      // Newest first, so that each is one that the job keeps, whenever a pass looks.
      for (const version of isSaved
        ? [...new Set(historyOf(await readVersionRows(platform, head)))].sort((a, b) => b.version - a.version)
        : []) {
        // The current version is in the job's own entry, which gives its tag only to a job that is new.
        if (version.version > limit || (version.version === head.version && !version.tag)) continue;
        yield { at: placeOf(at, version.version), read: () => save(platform, head, version) };
      }
    }
  },

  async judge(loading, saved) {
    const { platform } = loading;
    const write = () => store(loading, saved);
    const head = await getHead(platform, refOf(saved));
    if (!head || head.purged) return { action: 'create', index: 0, write };
    const found = rowFor(head, await readVersionRows(platform, head), saved);
    if (!('row' in found)) return found;
    const notes = found.isNew ? [] : [`only its tag "${found.row.tag?.name}"`];
    return { action: 'create', index: 0, write, notes };
  },
};
