import { GANG_LIMITS } from '../../model/gang.ts';
import type { JobLocation } from '../../model/job/findings.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import { isSystemType } from '../../model/job-kind.ts';

/** Why a group cannot be a gang of its count, if it cannot. */
function excessOfGang({ Count: count, Networks, Tasks }: TaskGroup): string | undefined {
  if (count > GANG_LIMITS.members) return `a gang can have at most ${GANG_LIMITS.members} members, not ${count}`;
  const networks = [...Networks, ...Tasks.flatMap(({ Resources }) => Resources.Networks)];
  const ports = count * networks.reduce((sum, each) => sum + each.ReservedPorts.length + each.DynamicPorts.length, 0);
  if (ports > GANG_LIMITS.ports) return `a gang's members can have at most ${GANG_LIMITS.ports} ports, not ${ports}`;
  return undefined;
}

export function validateGang(group: TaskGroup, job: Job, place: JobLocation): void {
  if (!group.Gang) return;
  const at = Object.hasOwn(group.Meta, 'drover_gang') ? place.at('Meta', 'drover_gang') : place;
  if (isSystemType(job.Type)) {
    at.problem(`drover_gang needs type "batch" or "service": a ${job.Type} job has no fixed number of members`);
    return;
  }
  const [first, second] = job.TaskGroups.filter(({ Gang, Meta }) => Gang && !Object.hasOwn(Meta, 'drover_gang'));
  if (group === first && second)
    at.warn(
      `drover_gang in the job's meta makes each group a gang of its own: this one can start without "${second.Name}"`,
    );
  const excess = excessOfGang(group);
  if (excess) place.at('Count').problem(`is too high for drover_gang: ${excess}`);
  if (group.Update?.Canary)
    place.at('Update', 'Canary').problem('cannot be used with drover_gang: a gang is replaced whole, with no overlap');
  for (const block of ['Update', 'Migrate'] as const) {
    // The default of 1 cannot be told from one that was written.
    const parallel = group[block]?.MaxParallel ?? 0;
    if (parallel > 1 && parallel < group.Count)
      place.at(block, 'MaxParallel').warn('has no effect with drover_gang: a gang is replaced whole');
  }
}
