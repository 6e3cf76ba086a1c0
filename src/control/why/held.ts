import type { Permissions } from '../../model/acl.ts';
import type { Platform } from '../../platform/platform.ts';
import { headInForce } from '../../scheduler/dependencies.ts';
import { getSpec } from '../../store/specs.ts';
import type { JobView } from '../jobs/job-view.ts';
import type { Explanation } from './explain.ts';
import { heldVersion } from './findings/dependency.ts';

/** Explains a job whose version is held: what for, and then how the version that stays in force is doing. */
export async function explainHeld(
  platform: Platform,
  view: JobView,
  permissions: Permissions,
  explain: (inForce: JobView) => Promise<Explanation>,
): Promise<Explanation> {
  const head = headInForce(view.head);
  const serving = head.version < view.head.version ? await getSpec(platform, head) : undefined;
  const versions = view.versions.filter(({ version }) => version <= head.version);
  const [held, rest] = await Promise.all([
    heldVersion(platform, view, permissions),
    explain({ ...view, head, versions, job: serving ?? { ...view.job, TaskGroups: [] } }),
  ]);
  const groups = serving
    ? rest.groups
    : view.job.TaskGroups.map(({ Name, Count }) => ({ name: Name, desired: Count, running: 0, findings: [] }));
  const meanwhile = serving && rest.healthy ? `Version ${head.version} stays in force.` : rest.chief && rest.summary;
  return {
    healthy: false,
    summary: [held[0]?.summary, meanwhile].filter(Boolean).join(' '),
    chief: rest.chief ?? held[0],
    groups: groups.map((group, at) => (at > 0 ? group : { ...group, findings: [...held, ...group.findings] })),
  };
}
