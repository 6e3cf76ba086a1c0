import type { Command } from '@commander-js/extra-typings';
import { route } from '../../client/route.ts';
import { Explanation } from '../../wire/job.ts';
import { reader } from '../declare.ts';
import { findJob } from '../find.ts';
import { bullets, indent, section } from '../output/layout.ts';
import { type Block, lines, styled } from '../output/text.ts';
import type { Session } from '../session.ts';

export function register(why: Command, session: Session): void {
  reader(why, {
    details:
      'For each group it names the rule, node, port, crash or drain in the way, and it ends with what would fix that.',
    examples: ['why web', 'why --json web'],
  })
    .argument('<job>', 'a name, or a prefix of one')
    .action(async (name) => {
      const { client, value: job } = await findJob(session, name);
      await session.show(await client.get(route`/drover/v1/job/${job.ID}/why`, Explanation), explanationView);
    });
}

function explanationView({ Healthy, Summary, Groups }: Explanation): Block[] {
  const troubled = Groups.filter((group) => group.Findings.length > 0);
  const fixes = new Set(troubled.flatMap((group) => group.Findings.map((finding) => finding.Fix)).filter(Boolean));
  return [
    [styled(Healthy ? 'green' : 'yellow', Summary)],
    ...troubled.map(({ Name, Running, Desired, Findings }) =>
      section(
        `Group "${Name}": ${Running} of ${Desired} running`,
        Findings.flatMap((finding) => [...bullets([finding.Summary]), ...indent(finding.Details.flatMap(lines), 2)]),
      ),
    ),
    section('What would fix it', bullets([...fixes])),
  ];
}
