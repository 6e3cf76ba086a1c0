import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duration, Stack } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { InstanceType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, it } from 'vitest';
import { fixedCharges } from '../../bench/aws/fixed.ts';
import { AgentFleet, ControlPlane } from '../../infra/index.ts';
import { loadSettings } from '../../src/agent/settings/settings.ts';
import { droppedSettings, settingsOfTemplate } from '../../src/deploy/deployed.ts';
import { checkSettings } from '../../src/deploy/settings.ts';
import { JOIN_DEADLINE_SECONDS, LAUNCH_EVENT } from '../../src/platform/aws/launches.ts';
import { compile } from '../../src/platform/expression.ts';
import { FUNCTIONS } from '../../src/platform/topology.ts';
import { hostUpdate } from '../../src/protocol/host-rows.ts';
import { LOGGED_KINDS, LOGGED_WHEN_DELETED, STREAMED_KINDS } from '../../src/store/kinds.ts';
import { scratchForTest } from '../support/scratch.ts';
import { flatten, grantsOf, newApp, propertiesOf, stackWith, templateOf } from './synthesize.ts';

const WHERE = 'us-east-1:123456789012';
const tableStreamArn = `arn:aws:dynamodb:${WHERE}:table/restored/stream/2026-01-01T00:00:00.000`;
const GROWN = {
  maxMemoryMb: 1769,
  functionUrl: true,
  instanceTypes: ['t3.large'],
  cpuCredits: 'unlimited',
  domain: 'drover.example.com',
  certificateArn: `arn:aws:acm:${WHERE}:certificate/1`,
  alarmTopicArn: `arn:aws:sns:${WHERE}:ops`,
};

// Synthesis is slow, so the tests share these: a first deploy with the defaults, and a later one that has grown.
const stack = stackWith({}, true);
const template = Template.fromStack(stack);
const grown = Template.fromStack(stackWith(GROWN, false));
const all = (type: string) => propertiesOf(template, type);

const ingressOf = (of) =>
  propertiesOf(of, 'AWS::EC2::SecurityGroupIngress').map(({ SourceSecurityGroupId, GroupId, IpProtocol }) => {
    const [from, to] = [SourceSecurityGroupId, GroupId].map((id) =>
      /[A-Z][a-z]+SecurityGroup/.exec(JSON.stringify(id)),
    );
    return `${from} to ${to} on ${IpProtocol}`;
  });

const withFleet = (props: object) =>
  templateOf((scope) => {
    const controlPlane = new ControlPlane(scope, 'Plane');
    new AgentFleet(scope, 'Fleet', { controlPlane, vpc: new Vpc(scope, 'Vpc'), ...props });
  });

const meta = { note: "it's $(id)\nSETTINGS\n`id`" };
const custom = withFleet({
  pool: 'batch',
  spot: true,
  client: { meta },
  instanceTypes: [new InstanceType('m7g.large')],
  cpuCredits: 'standard',
  drainDeadline: Duration.minutes(1),
  sessionManager: true,
});

describe('on a new account', () => {
  const memoriesOf = (of) => propertiesOf(of, 'AWS::Lambda::Function').map(({ MemorySize }) => MemorySize);
  const creditsOf = (of) => propertiesOf(of, 'AWS::EC2::LaunchTemplate')[0].LaunchTemplateData.CreditSpecification;

  it('gives no function over 512 MB until it is told to', () => {
    expect([template, custom, grown].map((each) => Math.max(...memoriesOf(each)))).toEqual([512, 512, 1769]);
  });

  it('runs hosts that the Free plan allows, within five vCPUs', () => {
    const FREE_PLAN_VCPUS = { 't3.micro': 2, 't3.small': 2, 't4g.small': 2, 'c7i-flex.large': 2, 'm7i-flex.large': 2 };
    const [{ MaxSize, MixedInstancesPolicy }] = all('AWS::AutoScaling::AutoScalingGroup');
    const vCpus = MixedInstancesPolicy.LaunchTemplate.Overrides.map(
      ({ InstanceType }) => FREE_PLAN_VCPUS[InstanceType],
    );
    expect(MaxSize * Math.max(...vCpus)).toBeLessThanOrEqual(5);
  });

  it('bills for no CPU credits unasked, and names none for a type that has none', () => {
    expect([template, grown, custom].map(creditsOf)).toEqual([
      { CpuCredits: 'standard' },
      { CpuCredits: 'unlimited' },
      undefined,
    ]);
  });

  it('needs no function URL, and no key that AWS makes at its first use', () => {
    template.resourceCountIs('AWS::Lambda::Url', 0);
    grown.resourceCountIs('AWS::Lambda::Url', 1);
    // CloudFormation fails the update of an older table if this is left out rather than false.
    template.allResourcesProperties('AWS::DynamoDB::Table', { SSESpecification: { SSEEnabled: false } });
    expect(JSON.stringify(template.toJSON())).not.toMatch(/"SSEEnabled":true|alias\/aws\/|"aws:kms"/);
  });

  it("takes no room in the account's policy for delivering logs", () => {
    const [{ AccessLogSettings }] = all('AWS::ApiGatewayV2::Stage');
    const group = template.toJSON().Resources[AccessLogSettings.DestinationArn['Fn::GetAtt'][0]];
    expect(flatten(group.Properties.LogGroupName)).toMatch(/^\/aws\/vendedlogs\//);
  });
});

describe('deletion', () => {
  /** By type, each resource that has one of the policies, and who is denied its deletion. */
  const guardsIn = (of) =>
    Object.values(of.toJSON().Resources).flatMap(({ Type, DeletionPolicy = 'Delete', Properties }) => {
      const statements = (Properties?.KeyPolicy ?? Properties?.ResourcePolicy?.PolicyDocument)?.Statement ?? [];
      const denial = statements.find(({ Effect, Action }) => Effect === 'Deny' && /Delet/.test(Action));
      const toAll = Properties?.DeletionProtectionEnabled || (denial && !denial.Condition);
      const guard = toAll ? 'denied to all' : denial ? 'denied to others' : 'open';
      return DeletionPolicy === 'Delete' && guard === 'open' ? [] : `${Type.split('::')[2]} ${DeletionPolicy} ${guard}`;
    });
  const ROLLED_BACK = [
    'Table RetainExceptOnCreate denied to others',
    'Table RetainExceptOnCreate denied to others',
    'Bucket RetainExceptOnCreate open',
  ];

  it('leaves nothing of a first deploy that fails, and keeps the data of one that succeeds', () => {
    expect(guardsIn(template)).toEqual([...ROLLED_BACK, 'Key RetainExceptOnCreate denied to others']);
  });

  it('excepts only the role that cdk deploys as, and calls that CloudFormation makes', () => {
    const { cloudFormationExecutionRoleArn } = stack.node.root.synth().getStackArtifact(stack.artifactId);
    expect(all('AWS::DynamoDB::Table')[0].ResourcePolicy.PolicyDocument.Statement[1].Condition).toEqual({
      ArnNotEquals: { 'aws:PrincipalArn': { 'Fn::Sub': cloudFormationExecutionRoleArn } },
      'ForAllValues:StringNotEquals': { 'aws:CalledVia': 'cloudformation.amazonaws.com' },
    });
  });

  it('is denied to CloudFormation too once the cluster exists', () => {
    const table = 'Table Retain denied to all';
    expect(guardsIn(grown)).toEqual([table, table, 'Bucket Retain open', 'Key Retain denied to all']);
  });

  it('never takes a key that may have encrypted variables', () => {
    expect(guardsIn(custom)).toEqual([...ROLLED_BACK, 'Key Retain denied to all']);
    const restored = Template.fromStack(stackWith({ tableStreamArn }, true));
    expect(restored.findResources('AWS::KMS::Key')).toEqual(grown.findResources('AWS::KMS::Key'));
  });
});

it('gives whoever deploys it no warning', () => {
  expect(Annotations.fromStack(stack).findWarning('*', Match.anyValue())).toEqual([]);
});

it('records its settings for the next deploy to compare', () => {
  expect(droppedSettings(checkSettings({}), settingsOfTemplate(grown.toJSON()))).toEqual(GROWN);
});

describe('storage', () => {
  it('keeps both tables on demand and recoverable, and keeps one that is replaced', () => {
    template.resourceCountIs('AWS::DynamoDB::Table', 2);
    template.allResources('AWS::DynamoDB::Table', {
      UpdateReplacePolicy: 'Retain',
      Properties: {
        BillingMode: 'PAY_PER_REQUEST',
        PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
      },
    });
  });

  it('gives a stream and keys-only indexes to the main table alone', () => {
    const shapes = all('AWS::DynamoDB::Table').map((table) => [
      table.StreamSpecification?.StreamViewType,
      table.GlobalSecondaryIndexes?.map((index) => `${index.IndexName} ${index.Projection.ProjectionType}`),
    ]);
    expect(shapes).toEqual([
      ['NEW_AND_OLD_IMAGES', ['byId KEYS_ONLY', 'byOwner KEYS_ONLY']],
      [undefined, undefined],
    ]);
  });

  it('encrypts every queue, and refuses plain HTTP to every queue, table and bucket', () => {
    template.allResourcesProperties('AWS::SQS::Queue', { SqsManagedSseEnabled: true });
    const policies = [
      ...all('AWS::SQS::QueuePolicy'),
      ...all('AWS::S3::BucketPolicy'),
      ...all('AWS::DynamoDB::Table').map((table) => table.ResourcePolicy),
    ];
    const deniesPlain = ({ Effect, Condition }) =>
      Effect === 'Deny' && Condition.Bool['aws:SecureTransport'] === 'false';
    expect(policies.filter((policy) => policy.PolicyDocument.Statement.some(deniesPlain))).toHaveLength(
      all('AWS::SQS::Queue').length + 3,
    );
  });

  it('makes the work queue FIFO in high-throughput mode, with dead letters', () => {
    template.hasResourceProperties('AWS::SQS::Queue', {
      QueueName: 'Drover_work.fifo',
      DeduplicationScope: 'messageGroup',
      FifoThroughputLimit: 'perMessageGroupId',
      VisibilityTimeout: 6 * FUNCTIONS.schedule.timeoutSeconds,
      RedrivePolicy: { maxReceiveCount: 7 },
    });
  });

  it('uses a restored table, and a retained bucket and key, in place of new ones', () => {
    const keyArn = 'arn:aws:kms:us-east-1:123456789012:key/retained';
    const restored = Template.fromStack(stackWith({ tableStreamArn, bucket: 'retained', keyArn }));
    restored.resourceCountIs('AWS::KMS::Key', 0);
    expect(grantsOf(restored, 'ControlPlanesyncRole')).toContain(`kms:Decrypt ${keyArn}`);
    restored.resourceCountIs('AWS::DynamoDB::Table', 1);
    restored.hasResourceProperties('AWS::Lambda::EventSourceMapping', { EventSourceArn: tableStreamArn });
    restored.allResourcesProperties('AWS::Lambda::Function', {
      Environment: { Variables: { DROVER_TABLE: 'restored', DROVER_BUCKET: 'retained' } },
    });
  });
});

describe('functions', () => {
  it('runs each on arm64 Node 24 with its own role, outside any VPC, reserving no concurrency', () => {
    template.allResourcesProperties('AWS::Lambda::Function', {
      Runtime: 'nodejs24.x',
      Architectures: ['arm64'],
      VpcConfig: Match.absent(),
      ReservedConcurrentExecutions: Match.absent(),
    });
    expect(new Set(propertiesOf(grown, 'AWS::Lambda::Function').map(({ Role }) => flatten(Role))).size).toBe(
      // Only a stack with a binding has `bind`.
      Object.keys(FUNCTIONS).length - 1,
    );
    template.allResourcesProperties('AWS::Logs::LogGroup', { RetentionInDays: 30 });
  });

  it('reads the stream from its start, filtered, with bounded retries and a place for failures', () => {
    const [source] = all('AWS::Lambda::EventSourceMapping').filter((mapping) => mapping.StartingPosition);
    expect(source).toMatchObject({
      StartingPosition: 'TRIM_HORIZON',
      BisectBatchOnFunctionError: true,
      MaximumRetryAttempts: 5,
    });
    expect(flatten(source.DestinationConfig.OnFailure.Destination)).toContain('StreamFailures');
    const image = { kind: { S: STREAMED_KINDS } };
    expect(source.FilterCriteria.Filters.map(({ Pattern }) => JSON.parse(Pattern).dynamodb)).toEqual([
      { NewImage: image },
      { OldImage: image },
    ]);
  });

  it('gives the event log a reader of its own, which gathers changes and gives none up', () => {
    const [, source, ...others] = all('AWS::Lambda::EventSourceMapping').filter((mapping) => mapping.StartingPosition);
    expect([flatten(source.FunctionName), others]).toEqual([expect.stringContaining('events'), []]);
    expect(source).toMatchObject({ StartingPosition: 'TRIM_HORIZON', MaximumBatchingWindowInSeconds: 1 });
    expect([source.MaximumRetryAttempts, source.MaximumRecordAgeInSeconds]).toEqual([undefined, undefined]);
    expect(source.FilterCriteria.Filters.map(({ Pattern }) => JSON.parse(Pattern).dynamodb)).toEqual([
      { NewImage: { kind: { S: LOGGED_KINDS } } },
      { OldImage: { kind: { S: LOGGED_WHEN_DELETED } } },
    ]);
  });

  it('caps every queue consumer, and lets it report single failures', () => {
    const sources = all('AWS::Lambda::EventSourceMapping').filter((mapping) => !mapping.StartingPosition);
    const expected = {
      FunctionResponseTypes: ['ReportBatchItemFailures'],
      ScalingConfig: { MaximumConcurrency: expect.any(Number) },
    };
    expect(sources).toMatchObject([expected, expected, expected]);
  });

  it('lets only api read the management token, and dispatch touch no row of the main table', () => {
    const grants = (name) => grantsOf(template, `ControlPlane${name}Role`).join('\n');
    expect(Object.keys(FUNCTIONS).filter((name) => grants(name).includes('ManagementToken'))).toEqual(['api']);
    expect(grants('dispatch')).toContain('sqs:SendMessage');
    expect(grants('dispatch')).not.toMatch(
      /dynamodb:(GetItem|Query|Put|Update|Delete)\w* (?!<\w+Leases>)|s3:|secretsmanager:/,
    );
  });

  it('lets only api, sync and timers use the root key, and sync encrypt only signing keys', () => {
    const users = (action) =>
      Object.keys(FUNCTIONS).filter((name) => grantsOf(template, `ControlPlane${name}Role`).join().includes(action));
    expect(users('<ControlPlaneStorageRootKey>')).toEqual(['api', 'sync', 'timers']);
    const ofSync = all('AWS::IAM::Policy').find(({ Roles }) => flatten(Roles[0]) === '<ControlPlanesyncRole>');
    expect(ofSync.PolicyDocument.Statement.filter(({ Action }) => Action.includes('kms:Encrypt'))).toMatchObject([
      { Condition: { StringLike: { 'kms:EncryptionContext:drover:data-key': 'signing/*' } } },
    ]);
  });

  it('allows no wildcard action and attaches no managed policy', () => {
    const actions = all('AWS::IAM::Policy').flatMap((policy) =>
      policy.PolicyDocument.Statement.flatMap(({ Action }) => Action),
    );
    expect(actions.filter((action) => action.includes('*'))).toEqual([]);
    template.allResourcesProperties('AWS::IAM::Role', { ManagedPolicyArns: Match.absent() });
  });
});

describe('the relay for exec', () => {
  it("is throttled to a share of a new account's executions", () => {
    template.hasResourceProperties('AWS::ApiGatewayV2::Stage', {
      StageName: 'exec',
      DefaultRouteSettings: { ThrottlingRateLimit: 100, ThrottlingBurstLimit: 10 },
    });
  });

  it("alone may post to connections, and is denied every row but its sessions'", () => {
    const grants = (name) => grantsOf(template, `ControlPlane${name}Role`).join('\n');
    expect(Object.keys(FUNCTIONS).filter((name) => grants(name).includes('ManageConnections'))).toEqual(['relay']);
    const policy = all('AWS::IAM::Policy').find(({ Roles }) => flatten(Roles[0]) === '<ControlPlanerelayRole>');
    const onTable = (effect) =>
      policy.PolicyDocument.Statement.filter(({ Effect, Action }) => Effect === effect && /dynamodb/.test(Action));
    const [denial] = onTable('Deny');
    expect(new Set(denial.Action)).toEqual(new Set(onTable('Allow').flatMap(({ Action }) => Action)));
    expect(denial.Condition).toEqual({ 'ForAnyValue:StringNotEquals': { 'dynamodb:LeadingKeys': ['exec-sessions'] } });
  });

  it('can be left out', () => {
    const without = templateOf((scope) => new ControlPlane(scope, 'Plane', { remoteExec: false }));
    expect(JSON.stringify(without.toJSON())).not.toMatch(/WEBSOCKET|DROVER_RELAY_URL/);
  });
});

it('tells the functions that read and sweep the audit for how long it is kept', () => {
  const functions = Object.values(
    Template.fromStack(stackWith({ auditDays: 400 })).findResources('AWS::Lambda::Function'),
  );
  const daysOf = (name) =>
    functions.find(({ Properties }) => Properties.Description.endsWith(`: ${name}`)).Properties.Environment.Variables
      .DROVER_AUDIT_DAYS;
  expect(['api', 'timers'].map(daysOf)).toEqual(['400', '400']);
  expect(JSON.stringify(Template.fromStack(stackWith({})).toJSON())).not.toContain('DROVER_AUDIT_DAYS');
});

describe('the gateway', () => {
  it('guards the join by role with IAM, and throttles agents apart from users on the stage with no prefix', () => {
    const routes = all('AWS::ApiGatewayV2::Route').filter(({ ApiId }) => flatten(ApiId).includes('Gateway'));
    expect(routes.map((route) => `${route.RouteKey} ${route.AuthorizationType}`)).toEqual([
      '$default NONE',
      'ANY /agent/v1/{proxy+} NONE',
      'POST /agent/v1/join-by-role AWS_IAM',
      'GET /.well-known/{proxy+} NONE',
    ]);
    template.hasResourceProperties('AWS::ApiGatewayV2::Stage', {
      StageName: '$default',
      DefaultRouteSettings: { ThrottlingRateLimit: 200 },
      RouteSettings: { 'ANY /agent/v1/{proxy+}': { ThrottlingRateLimit: 2000, ThrottlingBurstLimit: 1250 } },
    });
  });

  it('says how to fetch the token, and never resolves a secret into the template', () => {
    expect(flatten(template.findOutputs('SetToken').SetToken.Value)).toMatch(
      /^export DROVER_TOKEN=\$\(aws secretsmanager .*ManagementToken/,
    );
    expect(JSON.stringify(template.toJSON())).not.toContain('{{resolve:secretsmanager');
  });

  it('maps a custom domain, and sends every alarm to a topic', () => {
    grown.resourceCountIs('AWS::ApiGatewayV2::ApiMapping', 1);
    grown.hasOutput('Address', { Value: 'https://drover.example.com' });
    grown.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmActions: [GROWN.alarmTopicArn] });
  });
});

it('has one dashboard, and alarms for dead letters, lag, pending work, errors and nodes', () => {
  template.resourceCountIs('AWS::CloudWatch::Dashboard', 1);
  expect(Object.keys(template.findResources('AWS::CloudWatch::Alarm')).map((id) => flatten({ Ref: id }))).toEqual([
    ...[
      ...['Work', 'Timer', 'Stream'].map((queue) => `${queue}DeadLetters`),
      ...['StreamLag', 'EventLag'],
      'OldestPending',
      ...['Request', 'Message', 'Sweep', 'Dispatch', 'Schedule', 'Timers'].map((source) => `${source}Errors`),
      'NodesDown',
    ].map((name) => `<ControlPlaneMonitoring${name}>`),
    '<FleetScaleInDeadLetters>',
  ]);
});

it('gives two clusters in one account no name in common, and needs no VPC for them', () => {
  const two = templateOf((scope) => ['A', 'B'].map((id) => new ControlPlane(scope, id)));
  const names = [
    ...propertiesOf(two, 'AWS::SQS::Queue').map((queue) => queue.QueueName),
    ...propertiesOf(two, 'AWS::CloudWatch::Dashboard').map((dashboard) => flatten(dashboard.DashboardName)),
  ];
  expect(new Set(names).size).toBe(12);
  two.resourceCountIs('AWS::EC2::VPC', 0);
});

describe('the fleet', () => {
  const userDataOf = (of: Template) =>
    flatten(propertiesOf(of, 'AWS::EC2::LaunchTemplate')[0].LaunchTemplateData.UserData);

  it('requires IMDSv2 within one hop, encrypts its disk, and is open only to its own hosts', () => {
    template.hasResourceProperties('AWS::EC2::LaunchTemplate', {
      LaunchTemplateData: {
        MetadataOptions: { HttpTokens: 'required', HttpPutResponseHopLimit: 1 },
        BlockDeviceMappings: [{ Ebs: { Encrypted: true } }],
      },
    });
    template.allResourcesProperties('AWS::EC2::SecurityGroup', { SecurityGroupIngress: Match.absent() });
    expect(ingressOf(template)).toEqual(['FleetSecurityGroup to FleetSecurityGroup on -1']);
  });

  it('lets a host join, hear doorbells, update leases and fetch the agent, and nothing else', () => {
    expect(grantsOf(template, 'FleetRole')).toEqual([
      expect.stringMatching(/^execute-api:Invoke .*\/\$default\/POST\/agent\/v1\/join-by-role$/),
      expect.stringMatching(/^sqs:ReceiveMessage .*:Drover_node_\*$/),
      expect.stringMatching(/^sqs:DeleteMessage .*:Drover_node_\*$/),
      'dynamodb:UpdateItem <ControlPlaneStorageLeases>',
      expect.stringMatching(/^s3:GetObject .*\/[0-9a-f]{64}\.js$/),
    ]);
  });

  it("confines a host's updates to its own partition, and to the attributes that its writes name", () => {
    const { Condition } = propertiesOf(template, 'AWS::IAM::Policy')
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
      .find(({ Action }) => Action === 'dynamodb:UpdateItem');
    const named = [
      { kind: 'beat', at: 1, summons: 1 },
      { kind: 'increment', round: 1, slot: 0, data: '' },
    ].flatMap((write) => Object.values(compile(hostUpdate('host#a', 'node', write)).names));
    expect(Condition).toEqual({
      'ForAllValues:StringEquals': {
        'dynamodb:LeadingKeys': [`host#\${aws:userid}`],
        'dynamodb:Attributes': expect.any(Array),
      },
      Null: { 'dynamodb:LeadingKeys': 'false' },
    });
    expect(new Set(Condition['ForAllValues:StringEquals']['dynamodb:Attributes'])).toEqual(
      new Set(['pk', 'sk', ...named]),
    );
  });

  it('has no resource that the bill cannot price', () => {
    expect(fixedCharges(template).get('Dashboard')).toBe(3);
  });

  it('reserves the dynamic ports, and leaves tasks running when the agent restarts', () => {
    expect(userDataOf(template)).toMatch(/ip_local_reserved_ports = 20000-32000.*\nKillMode=process\n/s);
  });

  it('starts no host before its subnets have a way out', () => {
    const [{ DependsOn }] = Object.values(custom.findResources('AWS::AutoScaling::AutoScalingGroup'));
    const routes = Object.keys(custom.findResources('AWS::EC2::Route', { Properties: { NatGatewayId: {} } }));
    expect(routes).toHaveLength(2);
    expect(DependsOn).toEqual(expect.arrayContaining(routes));
  });

  it('opens a host to Session Manager when asked, but not the parameter store', () => {
    const actions = grantsOf(custom, 'FleetRole').filter((grant) => grant.startsWith('ssm'));
    expect(actions).toContain('ssmmessages:OpenDataChannel *');
    expect(actions.join()).not.toContain('Parameter');
  });

  it('holds an instance for longer than its drain', () => {
    custom.hasResourceProperties('AWS::AutoScaling::LifecycleHook', {
      LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
      HeartbeatTimeout: 360,
      DefaultResult: 'CONTINUE',
    });
  });

  it('starts no host before the API is up, and replaces none at a deploy', () => {
    const [{ DependsOn, UpdatePolicy }] = Object.values(template.findResources('AWS::AutoScaling::AutoScalingGroup'));
    const gateway = ['Stage', 'Route'].flatMap((type) =>
      Object.keys(template.findResources(`AWS::ApiGatewayV2::${type}`)),
    );
    expect(DependsOn).toEqual(expect.arrayContaining(gateway));
    expect(Object.keys(UpdatePolicy)).toEqual(['AutoScalingScheduledAction']);
  });

  it('holds a launch only once something can complete it, and abandons one that is not completed', () => {
    const idOf = (type, Properties) => Object.keys(custom.findResources(type, { Properties }))[0];
    const { Resources } = custom.toJSON();
    const hook = idOf('AWS::AutoScaling::LifecycleHook', {
      LifecycleTransition: 'autoscaling:EC2_INSTANCE_LAUNCHING',
      HeartbeatTimeout: JOIN_DEADLINE_SECONDS,
      DefaultResult: 'ABANDON',
    });
    const rule = idOf('AWS::Events::Rule', { EventPattern: { 'detail-type': Match.arrayWith([LAUNCH_EVENT]) } });
    const queueArn = Resources[rule].Properties.Targets[0].Arn;
    const consumer = idOf('AWS::Lambda::EventSourceMapping', { EventSourceArn: queueArn });
    expect(Resources[hook].DependsOn).toEqual(expect.arrayContaining([rule, consumer]));
    const { VisibilityTimeout, RedrivePolicy } = Resources[queueArn['Fn::GetAtt'][0]].Properties;
    expect(VisibilityTimeout * (RedrivePolicy.maxReceiveCount - 1)).toBeGreaterThan(JOIN_DEADLINE_SECONDS);
  });

  it('updates what completes a launch without waiting for the group, which may be waiting for that launch', () => {
    const { Resources } = template.toJSON();
    const named = (pattern) => Object.keys(Resources).find((id) => pattern.test(id));
    const needed = new Set([named(/^FleetScaleInlifecycleFunction[0-9A-F]{8}$/)]);
    for (const id of needed) {
      const text = JSON.stringify(Resources[id]);
      for (const other of Object.keys(Resources)) if (text.includes(`"${other}"`)) needed.add(other);
    }
    expect(needed).toContain(named(/^ControlPlaneStorageTable/));
    expect(needed).not.toContain(named(/^FleetGroupASG/));
    expect(grantsOf(template, 'FleetScaleInlifecycleRole')).toContainEqual(
      expect.stringMatching(/^autoscaling:CompleteLifecycleAction .*autoScalingGroupName\/<FleetGroupASG>$/),
    );
  });

  it('writes settings that the agent accepts, and keeps any text in them as text', async () => {
    custom.hasResourceProperties('AWS::AutoScaling::AutoScalingGroup', {
      MixedInstancesPolicy: { InstancesDistribution: { OnDemandPercentageAboveBaseCapacity: 0 } },
    });
    expect(JSON.stringify(custom.toJSON().Parameters)).toMatch(/al2023-ami-[^"]*arm64/);
    const json = /<<'SETTINGS'\n(.*)\nSETTINGS\n/.exec(userDataOf(custom))[1];
    const config = join(scratchForTest(), 'agent.json');
    writeFileSync(
      config,
      json.replace('<PlaneGatewayApi>', 'https://api.example.com').replace('<AWS::Region>', 'eu-west-1'),
    );
    expect(await loadSettings({ config, dataDir: '/var/lib/drover' }, {})).toMatchObject({
      warnings: [],
      client: { node_pool: 'batch', meta },
      drover: { ec2: { region: 'eu-west-1' } },
    });
  });
});

it.each([
  [
    'a cluster name with an underscore',
    () => templateOf((scope) => new ControlPlane(scope, 'A', { clusterName: 'a_b' })),
    /clusterName "a_b"/,
  ],
  [
    'a lease of one second',
    () => templateOf((scope) => new ControlPlane(scope, 'A', { heartbeatTtl: Duration.seconds(1) })),
    /at least 5 seconds/,
  ],
  [
    'an audit of no days',
    () => templateOf((scope) => new ControlPlane(scope, 'A', { auditDays: 0 })),
    /from 1 to 3650/,
  ],
  ['two architectures in one fleet', () => stackWith({ instanceTypes: ['t3.large', 't4g.large'] }), /one architecture/],
  ['the pool that stands for all', () => withFleet({ pool: 'all' }), /pool "all"/],
  ['a drain longer than a hook can hold', () => withFleet({ drainDeadline: Duration.hours(2) }), /at most 115 minutes/],
])('refuses %s', (_, build, problem) => {
  expect(build).toThrow(problem);
});

describe("cdk-nag's AWS Solutions pack", () => {
  const findingsIn = ({ node: { root } }) =>
    new AwsSolutionsChecks(root).validateScope(root).violations.map((violation) => violation.ruleName);

  it('finds nothing that is not accepted with a reason', () => {
    expect(findingsIn(stack)).toEqual([]);
  });

  it('would find a careless resource in the same stack', () => {
    const careless = stackWith({ functionUrl: true });
    new Queue(careless, 'Careless');
    expect(findingsIn(careless)).toEqual(['AwsSolutions-SQS3', 'AwsSolutions-SQS4']);
  });
});

describe('several fleets, in two stacks', () => {
  const app = newApp();
  const [home, away] = [new Stack(app, 'Home'), new Stack(app, 'Away')];
  const shared = { controlPlane: new ControlPlane(home, 'Plane'), vpc: new Vpc(home, 'Vpc') };
  const client = { host_volume: { pg: { path: '/srv/pg' } } };
  // The fleet of the dependent stack comes first, which must not make the stacks a cycle.
  new AgentFleet(away, 'Far', { ...shared, pool: 'edge' });
  const near = new AgentFleet(home, 'Near', { ...shared, pool: 'gpu', client });
  new AgentFleet(home, 'Apart', { ...shared, isolated: true });
  new AgentFleet(home, 'Elsewhere', { ...shared, vpc: new Vpc(home, 'Other'), client, keepData: false });
  const [atHome, atAway] = [home, away].map((each) => Template.fromStack(each));

  it('keep the hosts and disks of one with a host volume, unless it is told not to', () => {
    const groups = propertiesOf(atHome, 'AWS::AutoScaling::AutoScalingGroup');
    const disks = propertiesOf(atHome, 'AWS::EC2::LaunchTemplate').map(
      ({ LaunchTemplateData }) => LaunchTemplateData.BlockDeviceMappings[0].Ebs,
    );
    expect(groups.map((group) => group.NewInstancesProtectedFromScaleIn)).toEqual([true, undefined, undefined]);
    expect(disks.map((disk) => disk.DeleteOnTermination)).toEqual([false, undefined, undefined]);
  });

  it("tell sync the pool of each one's role", () => {
    const told = propertiesOf(atHome, 'AWS::Lambda::Function').flatMap(
      ({ Environment }) => Environment?.Variables.DROVER_ROLE_POOLS ?? [],
    );
    const { RoleName } = propertiesOf(atAway, 'AWS::IAM::Role').find((role) => role.RoleName);
    expect(told.map(flatten)).toEqual([`${flatten(RoleName)}:edge ${flatten(home.resolve(near.role.roleName))}:gpu`]);
  });

  it('reach each other, but for one that is isolated and one in another VPC', () => {
    const rules = [atHome, atAway].flatMap(ingressOf).map((rule) => rule.replace(/SecurityGroup| on -1/g, ''));
    expect(rules.sort()).toEqual([
      'Apart to Apart',
      'Elsewhere to Elsewhere',
      'Far to Far',
      'Far to Near',
      'Near to Far',
      'Near to Near',
    ]);
  });
});
