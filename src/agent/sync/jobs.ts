import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Assignment } from '../../model/assignment.ts';
import { Job } from '../../model/job.ts';
import type { Link } from './link.ts';

/** The cache is large enough for the claims of one reply to share their fetches. Each allocation keeps its own copy. */
const MAX_CACHED_JOBS = 16;

const JobReply = z.object({ job: Job });

export class Jobs {
  private readonly cache = new LRUCache<string, Promise<Job>>({ max: MAX_CACHED_JOBS });

  constructor(private readonly link: Link) {}

  /** The version that a claim names, with only the claim's group. */
  async fetch({ allocId, namespace, jobId, incarnation, version, group }: Assignment): Promise<Job> {
    const key = JSON.stringify([namespace, jobId, incarnation, version]);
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
