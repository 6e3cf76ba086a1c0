import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { TASK_LOG_ACTIONS } from '../../infra/task-logs.ts';
import { FUNCTIONS } from '../../src/platform/topology.ts';
import { physicalId, physicalIds, template } from './stack-resources.ts';

const HERE = 'us-east-1:000000000000';
const PSEUDO = { 'AWS::Partition': 'aws', 'AWS::Region': 'us-east-1', 'AWS::AccountId': '000000000000' };

const resources: Record<string, { Type: string; Properties: Record<string, never> }> = template().Resources;
const physical = await physicalIds();
const apiId = await physicalId('ControlPlaneGatewayApi');
const relayId = await physicalId('ControlPlaneExecRelayApi');

/** The ARN that IAM would check, from what a request or a resource calls the thing. */
const ARNS = {
  dynamodb: (path) => `arn:aws:dynamodb:${HERE}:${path}`,
  sqs: (name) => `arn:aws:sqs:${HERE}:${name}`,
  s3: (path) => `arn:aws:s3:::${path}`,
  ec2: (path) => `arn:aws:ec2:${path.startsWith('snapshot/') ? 'us-east-1:' : HERE}:${path}`,
  elasticfilesystem: (path) => `arn:aws:elasticfilesystem:${HERE}:${path}`,
  kms: (arn) => arn,
  events: (name) => `arn:aws:events:${HERE}:event-bus/${name}`,
  secretsmanager: (arn) => arn,
  'execute-api': (route) =>
    `arn:aws:execute-api:${HERE}:${route.includes('@connections') ? relayId : `${apiId}/$default`}/${route}`,
  autoscaling: (name) => `arn:aws:autoscaling:${HERE}:autoScalingGroup:0000:autoScalingGroupName/${name}`,
};

function resolve(value): string {
  if (typeof value === 'string') return value;
  if (value.Ref) return PSEUDO[value.Ref] ?? physical.get(value.Ref);
  if (value['Fn::Join']) return value['Fn::Join'][1].map(resolve).join(value['Fn::Join'][0]);
  const [logicalId, attribute] = value['Fn::GetAtt'] ?? [];
  const id = physical.get(logicalId);
  const arn = {
    'AWS::DynamoDB::Table': () => ARNS.dynamodb(`table/${id}`),
    'AWS::SQS::Queue': () => ARNS.sqs(id.split('/').at(-1)),
    'AWS::KMS::Key': () => `arn:aws:kms:${HERE}:key/${id}`,
    'AWS::S3::Bucket': () => ARNS.s3(id),
  }[resources[logicalId]?.Type];
  return attribute === 'Arn' && arn ? arn() : 'something that no call names';
}

const matches = (pattern: string, text: string) =>
  new RegExp(`^${pattern.replace(/[$.+?^()[\]{}|\\]/g, '\\$&').replaceAll('*', '.*')}$`).test(text);

function roleOf(caller: string): string {
  if (caller === 'agent') return Object.keys(resources).find((id) => /^FleetRole[0-9A-F]{8}$/.test(id));
  const [logicalId] = [...physical].find(
    ([id, name]) => name === caller && resources[id].Type === 'AWS::Lambda::Function',
  );
  return resources[logicalId].Properties.Role['Fn::GetAtt'][0];
}

/** A statement with a condition allows a host its own rows, and so none that a function's call names. */
function allowed({ caller, action, resource }, { ownRows = true } = {}): boolean {
  const arn = ARNS[action.split(':')[0]](resource);
  return Object.values(resources)
    .filter(
      ({ Type, Properties }) =>
        Type === 'AWS::IAM::Policy' && Properties.Roles.some(({ Ref }) => Ref === roleOf(caller)),
    )
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
    .filter(({ Effect, Action }) => Effect === 'Allow' && [Action].flat().includes(action))
    .filter(({ Condition }) => ownRows || !Condition)
    .some(({ Resource }) => [Resource].flat().some((pattern) => matches(resolve(pattern), arn)));
}

const lines = new Set(readFileSync(process.env.DROVER_TEST_CALLS, 'utf8').trim().split('\n'));
const recorded = [...lines].map((line) => JSON.parse(line));
/** This stack's fleet has no log group, so the test that ships logs makes its own. */
const isShipping = ({ caller, action }) => caller === 'agent' && action.startsWith('logs:');
const calls = recorded.filter((call) => !isShipping(call));

it('has recorded calls of every function and of an agent', () => {
  const deployed = Object.keys(FUNCTIONS).filter((name) => name !== 'bind');
  expect(new Set(calls.map((call) => call.caller)).size).toBe(deployed.length + 1);
  expect(calls.filter((call) => call.caller === 'agent').map((call) => call.action)).toEqual(
    expect.arrayContaining(['execute-api:Invoke', 'sqs:ReceiveMessage']),
  );
});

it("finds every recorded call allowed by its caller's synthesised policy", () => {
  expect(calls.filter((call) => !allowed(call))).toEqual([]);
});

it('finds that an agent ships logs with just the actions that a fleet with a log group is granted', () => {
  expect(new Set(recorded.filter(isShipping).map(({ action }) => action))).toEqual(new Set(TASK_LOG_ACTIONS));
});

it("would find a function's calls forbidden to an agent", () => {
  const ofFunctions = calls.filter((call) => call.caller !== 'agent');
  expect(ofFunctions.filter((call) => allowed({ ...call, caller: 'agent' }, { ownRows: false }))).toEqual([]);
});
