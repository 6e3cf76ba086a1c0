import type { Permissions } from '../../model/acl.ts';
import type { Job } from '../../model/job.ts';
import type { Platform } from '../../platform/platform.ts';
import { getHead } from '../../store/heads.ts';
import { getSpec } from '../../store/specs.ts';
import { denied } from './tokens.ts';

const namesIn = ({ TaskGroups }: Job): string[] =>
  TaskGroups.flatMap((group) => [group, ...group.Tasks]).flatMap(({ Services }) => Services.map(({ Name }) => Name));

/**
 * Whoever registers a service's name gets a share of its traffic. So a token that holds a job only by a rule for that job
 * may give it the names that the rule allows, and keep those that the job has already.
 */
export async function checkServiceNames(platform: Platform, job: Job, permissions: Permissions): Promise<void> {
  const ref = { namespace: job.Namespace, jobId: job.ID };
  const unlisted = namesIn(job).filter((name) => !permissions.namesService(ref, name));
  if (unlisted.length === 0) return;
  const head = await getHead(platform, ref);
  const current = head && !head.purged ? await getSpec(platform, head) : undefined;
  const kept = new Set(current ? namesIn(current).filter((name) => !name.includes('${')) : []);
  const name = unlisted.find((each) => !kept.has(each));
  if (name === undefined) return;
  throw denied(
    `the token's rule for job "${job.ID}" does not allow the service "${name}"; add it to the rule's services`,
  );
}
