import { Template } from 'aws-cdk-lib/assertions';
import { expect, test } from 'vitest';
import { checkSettings } from '../../src/deploy/settings.ts';
import { flatten, grantsOf, propertiesOf, stackWith } from './synthesize.ts';

test('one setting makes a log group that the hosts can only write to, and only `timers` may put events', () => {
  const template = Template.fromStack(stackWith({ cloudWatchLogsDays: 14 }));
  const [, group] = Object.entries(template.findResources('AWS::Logs::LogGroup')).find(([id]) => /TaskLogs/.test(id));
  expect(group).toMatchObject({ Properties: { RetentionInDays: 14 }, DeletionPolicy: 'Retain' });
  expect(grantsOf(template, 'FleetRole').filter((each) => each.startsWith('logs:'))).toEqual([
    'logs:CreateLogStream <FleetTaskLogs>',
    'logs:PutLogEvents <FleetTaskLogs>',
  ]);
  const [{ LaunchTemplateData }] = propertiesOf(template, 'AWS::EC2::LaunchTemplate');
  expect(flatten(LaunchTemplateData.UserData)).toContain('"cloudwatch_logs":{"group":"<FleetTaskLogs>"}');

  const putting = propertiesOf(template, 'AWS::IAM::Policy').flatMap(({ Roles, PolicyDocument }) =>
    PolicyDocument.Statement.filter(({ Action }) => Action === 'events:PutEvents').map(({ Resource, Condition }) => [
      flatten(Roles[0]),
      flatten(Resource).split(':').at(-1),
      Condition,
    ]),
  );
  const ownSource = { 'ForAllValues:StringEquals': { 'events:source': ['drover'] } };
  expect(putting).toEqual([['<ControlPlanetimersRole>', 'event-bus/default', ownSource]]);
});

test.each([10, true, '30'])('a retention of %j is refused with those that there are', (cloudWatchLogsDays) => {
  expect(() => checkSettings({ cloudWatchLogsDays })).toThrow('cloudWatchLogsDays must be one of 1, 3, 5, 7, 14, 30');
});
