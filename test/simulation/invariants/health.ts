import { toMs } from '../../../src/model/job/duration.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { hookOf } from '../tasks.ts';

const ALIVE = 'nothing dead is healthy';

/** Holds a new verdict of health against what the host really ran when it was given. */
export function* checkVerdict(host, allocation, group) {
  const { at, deploymentId } = allocation.report.health;
  const rule = deploymentId ? group.Update : group.Migrate;
  const lives = host.programs.of(allocation.id);
  for (const { Name } of group.Tasks.filter((task) => hookOf(task) === 'main')) {
    const name = `${shortId(allocation.id)} is healthy, and its task ${Name}`;
    const life = lives.findLast(({ process }) => process.spec.task === Name && process.startedAt <= at);
    if (!life || life.process.endedAt < at) yield [ALIVE, `${name} was not running`];
    // The verdict may be for an earlier version, whose rule was another.
    else if (
      deploymentId === allocation.deploymentId &&
      at - life.process.startedAt < toMs(rule?.MinHealthyTime ?? 0) - 1
    )
      yield [ALIVE, `${name} had run for only ${at - life.process.startedAt} ms`];
  }
}
