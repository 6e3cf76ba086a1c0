import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Template } from 'aws-cdk-lib/assertions';
import { describe, expect, it } from 'vitest';
import { droppedSettings, settingsOfTemplate } from '../../src/deploy/deployed.ts';
import { checkSettings, readSettings, settingLines } from '../../src/deploy/settings.ts';
import { stackWith } from '../infra/synthesize.ts';
import { scratchForTest } from '../support/scratch.ts';
import { RELEASE } from './release.ts';

/** What `cdk deploy` with these `-c` options made, in the release's own checkout. */
function releasedTemplate(options) {
  const outdir = scratchForTest();
  const context = Object.fromEntries(Object.entries(options).map(([name, value]) => [name, String(value)]));
  const env = { PATH: process.env.PATH, CDK_OUTDIR: outdir, CDK_CONTEXT_JSON: JSON.stringify(context) };
  execFileSync(process.execPath, ['--import', 'tsx', 'infra/app.ts'], { cwd: RELEASE, env });
  return JSON.parse(readFileSync(join(outdir, 'Drover.template.json'), 'utf8'));
}

/** The properties that may differ, each of which CloudFormation's reference says that it changes with no replacement. */
const CHANGED_IN_PLACE = {
  'AWS::DynamoDB::Table': ['SSESpecification'],
  'AWS::S3::Bucket': ['LifecycleConfiguration'],
  'AWS::Lambda::Function': ['Code', 'Environment', 'Timeout'],
  'AWS::Lambda::EventSourceMapping': ['ScalingConfig', 'FilterCriteria'],
  'AWS::IAM::Policy': ['PolicyDocument'],
  'AWS::ApiGatewayV2::Stage': ['RouteSettings'],
  'AWS::SQS::Queue': ['RedrivePolicy'],
  'AWS::Events::Rule': ['EventPattern'],
  'AWS::CloudWatch::Alarm': ['AlarmDescription'],
  'AWS::CloudWatch::Dashboard': ['DashboardBody'],
  'AWS::AutoScaling::AutoScalingGroup': ['Tags'],
  'AWS::EC2::LaunchTemplate': ['LaunchTemplateData'],
};

function otherChanges(before, after) {
  return Object.entries(before.Resources).flatMap(([id, { Type, Properties = {}, DeletionPolicy, UpdatePolicy }]) => {
    const name = id.replace(/[0-9A-F]{8}$/, '');
    if (after.Resources[id]?.Type !== Type) return `${name} is gone`;
    const now = after.Resources[id];
    const old = { ...Properties, DeletionPolicy, UpdatePolicy };
    const fresh = { ...now.Properties, DeletionPolicy: now.DeletionPolicy, UpdatePolicy: now.UpdatePolicy };
    return Object.keys({ ...old, ...fresh })
      .filter((key) => !isDeepStrictEqual(old[key], fresh[key]) && !CHANGED_IN_PLACE[Type]?.includes(key))
      .map((key) => `${name}.${key}`);
  });
}

const WHERE = 'us-east-1:123456789012';
const EVERY_OPTION = {
  nodes: 5,
  maxNodes: 9,
  instanceTypes: ['m7g.large', 'm6g.large'],
  spot: true,
  rawExec: true,
  sessionManager: true,
  heartbeatSeconds: 10,
  alarmTopicArn: `arn:aws:sns:${WHERE}:ops`,
  domain: 'drover.example.com',
  certificateArn: `arn:aws:acm:${WHERE}:certificate/1`,
  tableStreamArn: `arn:aws:dynamodb:${WHERE}:table/restored/stream/2026-01-01T00:00:00.000`,
  bucket: 'retained',
};
const ONCE_FIXED = { maxMemoryMb: 1769, lambdaConcurrency: 1000, functionUrl: true };

describe.each([
  ['no option', {}, { instanceTypes: ['t3.medium'], cpuCredits: 'unlimited' }],
  ['every option', EVERY_OPTION, EVERY_OPTION],
])('a stack that the release deployed with %s', (_, options, kept) => {
  it('is refused an empty file, and with the lines that it is told updates in place', () => {
    const before = releasedTemplate(options);
    const deployed = settingsOfTemplate(before);
    const dropped = droppedSettings(checkSettings({}), deployed);
    expect(dropped).toEqual({ ...ONCE_FIXED, ...kept });

    const path = join(scratchForTest(), 'cluster.toml');
    writeFileSync(path, settingLines(dropped));
    const file = readSettings(path);
    expect(droppedSettings(file, deployed)).toEqual({});
    const after = Template.fromStack(stackWith(file.stated, false)).toJSON();
    // The access log alone is replaced, and the old one is kept.
    expect(otherChanges(before, after)).toEqual(['ControlPlaneGatewayLogs.LogGroupName']);
    const named = Object.values(after.Resources).filter(({ Properties }) => Properties?.LogGroupName);
    expect(named).toMatchObject([{ UpdateReplacePolicy: 'Retain' }]);
  });
});
