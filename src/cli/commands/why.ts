import type { Command } from '@commander-js/extra-typings';
import { route } from '../../client/route.ts';
import { Explanation } from '../../wire/job.ts';
import { DrainExplanation } from '../../wire/why.ts';
import { reader } from '../declare.ts';
import { findNode, ID_PREFIX, NoMatch } from '../find.ts';
import { findAllocationOrRun, findJobOrItsRuns, unlessNoMatch } from '../find-past.ts';
import { section } from '../output/layout.ts';
import { type Block, styled } from '../output/text.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { drainView, listed, remedies } from '../views/findings.ts';

export function register(why: Command, session: Session): void {
  reader(why, {
    details:
      'For each group it names the rule, node, port, crash or drain in the way, and it ends with what would fix that.',
    examples: ['why web', 'why --json --exit-code web', 'why --node 5f2c'],
  })
    .argument('<job>', "a job's name or an allocation's ID, or a prefix of either, even after collection")
    .option('--node', 'take the name for a node, and explain what its drain waits for')
    .option('--exit-code', 'exit 2 unless the job is healthy, or the drain waits for nothing')
    .action(async (name, { node, exitCode }) => {
      if (node) {
        const { client, value } = await findNode(session, name);
        const reply = await client.get(route`/drover/v1/node/${value.ID}/why`, DrainExplanation);
        if (exitCode && reply.value.Findings.length > 0) session.exitCode = EXIT.unhealthy;
        return session.show(reply, drainView);
      }
      const reply = await explain(session, name);
      if (exitCode && !reply.value.Healthy) session.exitCode = EXIT.unhealthy;
      await session.show(reply, explanationView);
    });
}

async function explain(session: Session, typed: string) {
  const job = await findJobOrItsRuns(session, typed).catch(unlessNoMatch);
  if (job) return job.client.get(route`/drover/v1/job/${job.jobId}/why`, Explanation);
  if (!ID_PREFIX.test(typed)) throw new NoMatch('job', typed);
  const found = await findAllocationOrRun(session, typed).catch(unlessNoMatch);
  if (!found) throw new NoMatch('job or allocation', typed);
  const id = found.run ? found.run.value.AllocID : found.allocation.value.ID;
  return session.client.get(route`/drover/v1/allocation/${id}/why`, Explanation);
}

function explanationView({ Healthy, Summary, Groups }: Explanation): Block[] {
  const troubled = Groups.filter((group) => group.Findings.length > 0);
  return [
    [styled(Healthy ? 'green' : 'yellow', Summary)],
    ...troubled.map(({ Name, Running, Desired, Findings }) =>
      Name === ''
        ? listed(Findings)
        : section(`Group "${Name}"${Desired > 0 ? `: ${Running} of ${Desired} running` : ''}`, listed(Findings)),
    ),
    remedies(troubled.flatMap((group) => group.Findings)),
  ];
}
