import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Assignment } from '../../model/assignment.ts';
import { Job } from '../../model/job.ts';
import type { SentJob } from '../../protocol/sync.ts';
import type { Link } from './link.ts';

/** The cache is large enough for the claims of one reply to share their fetches. Each allocation keeps its own copy. */
const MAX_CACHED_JOBS = 16;

const JobReply = z.object({ job: Job });

const keyOf = ({ incarnation, version }: Pick<Assignment, 'incarnation' | 'version'>) => `${incarnation}/${version}`;

export class Jobs {
  private readonly cache = new LRUCache<string, Promise<Job>>({ max: MAX_CACHED_JOBS });

  constructor(private readonly link: Link) {}

  /** Keeps the jobs that came with a sync. One that cannot be read is fetched, and that says what is wrong with it. */
  take(sent: readonly SentJob[]): void {
    for (const each of sent) {
      const { data: job } = Job.safeParse(each.job);
      if (job) this.cache.set(keyOf(each), Promise.resolve(job));
    }
  }

  /** A table that has gone back in time gives its version numbers out again. */
  forget(): void {
    this.cache.clear();
  }

  /** The version that a claim names, with only the claim's group. */
  async fetch({ allocId, incarnation, version, group }: Assignment): Promise<Job> {
    const key = keyOf({ incarnation, version });
    let fetching = this.cache.get(key);
    if (!fetching) {
      fetching = this.link.call('job', { allocId, version }).then((reply) => JobReply.parse(reply).job);
      fetching.catch(() => this.cache.delete(key));
      this.cache.set(key, fetching);
    }
    const job = await fetching;
    const TaskGroups = job.TaskGroups.filter(({ Name }) => Name === group);
    if (TaskGroups.length === 0) throw new Error(`it has no group "${group}"`);
    return { ...job, TaskGroups };
  }
}
