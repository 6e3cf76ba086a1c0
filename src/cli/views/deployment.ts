import { type Deployment, isActive } from '../../wire/deployment.ts';
import { time } from '../output/format.ts';
import { fields, section, table } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';
import type { Session } from '../session.ts';

export function deploymentView(session: Session, deployment: Deployment): [overview: Block, groups: Block] {
  const groups = [...deployment.TaskGroups].map(([name, state]) => ({ name, ...state }));
  const hasCanaries = groups.some((group) => group.DesiredCanaries > 0);
  return [
    fields([
      ['ID', session.id(deployment.ID)],
      ['Job ID', deployment.JobID],
      ['Job Version', deployment.JobVersion],
      ['Status', status(deployment.Status)],
      ['Description', deployment.StatusDescription],
    ]),
    section(
      'Deployed',
      table(groups, [
        ['Task Group', (group) => group.name],
        groups.some((group) => group.AutoRevert) && ['Auto Revert', (group) => group.AutoRevert],
        hasCanaries && ['Promoted', (group) => (group.DesiredCanaries > 0 ? group.Promoted : '')],
        ['Desired', (group) => group.DesiredTotal],
        hasCanaries && ['Canaries', (group) => group.DesiredCanaries],
        ['Placed', (group) => group.PlacedAllocs],
        ['Healthy', (group) => group.HealthyAllocs],
        ['Unhealthy', (group) => group.UnhealthyAllocs],
        isActive(deployment) && ['Progress Deadline', (group) => time(group.RequireProgressBy)],
      ]),
    ),
  ];
}
