import { Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { ZoneSpec } from '../src/model/binding.ts';
import { EVENT_SOURCE } from '../src/model/notification.ts';
import type { Permission } from '../src/platform/access.ts';
import { KEY_CONTEXT, SIGNING_KEY_PREFIX } from '../src/platform/root-key.ts';
import { INDEXES } from '../src/platform/table.ts';
import type { Storage } from './storage.ts';
import { volumeStatements } from './volume-permissions.ts';

const READS = ['dynamodb:GetItem', 'dynamodb:BatchGetItem', 'dynamodb:Query'];
/** A transaction is authorised by its operations. */
const WRITES = ['dynamodb:PutItem', 'dynamodb:UpdateItem', 'dynamodb:DeleteItem', 'dynamodb:ConditionCheckItem'];

const allow = (actions: string[], ...resources: string[]) => new iam.PolicyStatement({ actions, resources });

export function statementsFor(storage: Storage, permission: Permission): iam.PolicyStatement[] {
  const { table, leases, bucket, key, queues, secrets, doorbellArns } = storage;
  const indexArns = Object.keys(INDEXES).map((index) => `${table.tableArn}/index/${index}`);
  const objects = bucket.arnForObjects('*');
  const reading = (secret: keyof typeof secrets) => [
    allow(['secretsmanager:GetSecretValue'], secrets[secret].secretArn),
  ];
  const usingKey = (action: string, operator: 'StringLike' | 'StringNotLike') =>
    new iam.PolicyStatement({
      actions: [action],
      resources: [key.keyArn],
      conditions: { [operator]: { [`kms:EncryptionContext:${KEY_CONTEXT}`]: `${SIGNING_KEY_PREFIX}*` } },
    });
  const statements: Record<Permission, iam.PolicyStatement[]> = {
    'table.read': [allow(READS, table.tableArn), allow(['dynamodb:Query'], ...indexArns)],
    'table.write': [allow(WRITES, table.tableArn)],
    'leases.read': [allow(READS, leases.tableArn)],
    'leases.write': [allow(WRITES, leases.tableArn)],
    'work.send': [allow(['sqs:SendMessage'], queues.work.queue.queueArn)],
    'alarms.send': [allow(['sqs:SendMessage'], queues.alarms.queue.queueArn)],
    // Without ListBucket, S3 answers 403 rather than 404 for a missing key.
    'blobs.read': [allow(['s3:GetObject'], objects), allow(['s3:ListBucket'], bucket.bucketArn)],
    'blobs.put': [allow(['s3:PutObject'], objects)],
    'blobs.delete': [allow(['s3:DeleteObject'], objects)],
    'doorbells.install': [allow(['sqs:CreateQueue'], doorbellArns)],
    'doorbells.ring': [allow(['sqs:SendMessage'], doorbellArns)],
    'doorbells.remove': [allow(['sqs:DeleteQueue'], doorbellArns)],
    'rootKey.wrap': [usingKey('kms:Encrypt', 'StringNotLike')],
    'rootKey.unwrap': [usingKey('kms:Decrypt', 'StringNotLike')],
    'signingKeys.wrap': [usingKey('kms:Encrypt', 'StringLike')],
    'signingKeys.unwrap': [usingKey('kms:Decrypt', 'StringLike')],
    'outside.change': [allow(['sts:AssumeRole'], storage.bindingRoleArns)],
    ...volumeStatements(storage.clusterName),
    // `ExecRelay` grants this, since only it knows the API.
    'sockets.post': [],
    'bus.put': [
      new iam.PolicyStatement({
        actions: ['events:PutEvents'],
        resources: [Stack.of(storage).formatArn({ service: 'events', resource: 'event-bus', resourceName: 'default' })],
        conditions: { 'ForAllValues:StringEquals': { 'events:source': [EVENT_SOURCE] } },
      }),
    ],
    'secrets.managementToken': reading('managementToken'),
    'secrets.joinToken': reading('joinToken'),
    'secrets.ticketKey': reading('ticketKey'),
  };
  return statements[permission];
}

/** Keeps a function to one partition, whatever else it is allowed on the table. */
export const onlyPartition = (partition: string): iam.PolicyStatement =>
  new iam.PolicyStatement({
    effect: iam.Effect.DENY,
    actions: [...READS, ...WRITES],
    resources: ['*'],
    conditions: { 'ForAnyValue:StringNotEquals': { 'dynamodb:LeadingKeys': [partition] } },
  });

/** What the role of a target group's binding may do. */
export const targetGroupStatements = (groupArn: string): iam.PolicyStatement[] => [
  allow(['elasticloadbalancing:RegisterTargets', 'elasticloadbalancing:DeregisterTargets'], groupArn),
  allow(['elasticloadbalancing:DescribeTargetHealth'], '*'),
];

/** What the role of a zone's binding may do: change services' names, which are two labels or more below the domain. */
export function zoneStatements(zoneArn: string, { domain, ownsZone }: ZoneSpec): iam.PolicyStatement[] {
  const changing = (names: string[], types: string[]) =>
    new iam.PolicyStatement({
      actions: ['route53:ChangeResourceRecordSets'],
      resources: [zoneArn],
      conditions: {
        'ForAllValues:StringLike': { 'route53:ChangeResourceRecordSetsNormalizedRecordNames': names },
        'ForAllValues:StringEquals': { 'route53:ChangeResourceRecordSetsRecordTypes': types },
      },
    });
  return [
    allow(['route53:ListResourceRecordSets'], zoneArn),
    changing([`*.*.${domain}`], ['A', 'AAAA', 'SRV', 'TXT']),
    ...(ownsZone ? [changing([domain], ['SOA'])] : []),
  ];
}
