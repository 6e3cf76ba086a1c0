import { randomUUID } from 'node:crypto';
import { CreateTableCommand, DeleteTableCommand, DynamoDBClient, waitUntilTableExists } from '@aws-sdk/client-dynamodb';
import { EC2Client, RunInstancesCommand, TerminateInstancesCommand } from '@aws-sdk/client-ec2';
import { CreateFileSystemCommand, EFSClient } from '@aws-sdk/client-efs';
import { CreateTargetGroupCommand, ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import {
  DeleteRuleCommand,
  EventBridgeClient,
  PutRuleCommand,
  PutTargetsCommand,
  RemoveTargetsCommand,
} from '@aws-sdk/client-eventbridge';
import { CreateKeyCommand, KMSClient } from '@aws-sdk/client-kms';
import { CreateHostedZoneCommand, Route53Client } from '@aws-sdk/client-route-53';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { CreateQueueCommand, DeleteQueueCommand, SQSClient } from '@aws-sdk/client-sqs';
import { onTestFinished } from 'vitest';
import { S3Blobs } from '../../src/platform/aws/blobs.ts';
import { EventBridgeBus } from '../../src/platform/aws/bus.ts';
import { SqsDoorbells } from '../../src/platform/aws/doorbells.ts';
import { Ec2Ebs } from '../../src/platform/aws/ebs.ts';
import { AwsEfs } from '../../src/platform/aws/efs.ts';
import { SqsQueue } from '../../src/platform/aws/queue.ts';
import { KmsRootKey } from '../../src/platform/aws/root-key.ts';
import { DynamoTable } from '../../src/platform/aws/table.ts';
import { ElbTargetGroups } from '../../src/platform/aws/target-groups.ts';
import { Route53Zones } from '../../src/platform/aws/zones.ts';
import { embeddedPlatform } from '../../src/platform/embedded/platform.ts';
import type { Platform } from '../../src/platform/platform.ts';
import { INDEXES } from '../../src/platform/table.ts';
import { QUEUES, type QueueName, TABLES } from '../../src/platform/topology.ts';
import { emulatorEndpoint } from './deployed.ts';

const region = 'us-east-1';
const config = { endpoint: emulatorEndpoint, region, credentials: { accessKeyId: 'test', secretAccessKey: 'test' } };
export const dynamo = new DynamoDBClient(config);
export const sqs = new SQSClient(config);
const s3 = new S3Client({ ...config, forcePathStyle: true });

const uniqueName = () => `test-${randomUUID().slice(0, 13)}`;
const schema = ({ partition, sort }) => [
  { AttributeName: partition, KeyType: 'HASH' as const },
  { AttributeName: sort, KeyType: 'RANGE' as const },
];

export async function emulatedTable(name: keyof typeof TABLES) {
  const TableName = uniqueName();
  const KeySchema = schema({ partition: 'pk', sort: 'sk' });
  const indexes = Object.entries(TABLES[name].indexed ? INDEXES : {}).map(([IndexName, keys]) => ({
    IndexName,
    KeySchema: schema(keys),
    Projection: { ProjectionType: 'KEYS_ONLY' as const },
  }));
  const keys = [...KeySchema, ...indexes.flatMap((index) => index.KeySchema)];
  await dynamo.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema,
      AttributeDefinitions: keys.map(({ AttributeName }) => ({ AttributeName, AttributeType: 'S' })),
      GlobalSecondaryIndexes: indexes.length > 0 ? indexes : undefined,
    }),
  );
  onTestFinished(async () => void (await dynamo.send(new DeleteTableCommand({ TableName }))));
  await waitUntilTableExists({ client: dynamo, minDelay: 1, maxWaitTime: 30 }, { TableName });
  return new DynamoTable(dynamo, TableName);
}

async function createQueue(name: QueueName): Promise<string> {
  const { fifo, visibilitySeconds } = QUEUES[name];
  const Attributes = { VisibilityTimeout: String(visibilitySeconds), ...(fifo && { FifoQueue: 'true' }) };
  const { QueueUrl } = await sqs.send(
    new CreateQueueCommand({ QueueName: uniqueName() + (fifo ? '.fifo' : ''), Attributes }),
  );
  onTestFinished(async () => void (await sqs.send(new DeleteQueueCommand({ QueueUrl }))));
  return QueueUrl;
}

export const emulatedQueue = async (name: QueueName) => new SqsQueue(sqs, await createQueue(name));

export const emulatedDoorbells = async () =>
  new SqsDoorbells(sqs, { prefix: `${uniqueName()}-`, sibling: await createQueue('alarms'), region });

export async function emulatedBlobs() {
  const Bucket = uniqueName();
  await s3.send(new CreateBucketCommand({ Bucket }));
  return new S3Blobs(s3, Bucket);
}

export async function emulatedRootKey() {
  const kms = new KMSClient(config);
  return new KmsRootKey(kms, (await kms.send(new CreateKeyCommand({}))).KeyMetadata.Arn);
}

/** The emulator lets anyone assume any role. */
const role = 'arn:aws:iam::000000000000:role/drover/test/binding';

export async function emulatedTargetGroup() {
  const { TargetGroups } = await new ElasticLoadBalancingV2Client(config).send(
    new CreateTargetGroupCommand({ Name: uniqueName(), Protocol: 'HTTP', Port: 80, TargetType: 'ip' }),
  );
  return { targetGroups: new ElbTargetGroups(config), group: { id: TargetGroups[0].TargetGroupArn, role } };
}

export async function emulatedZone(Name: string) {
  const { HostedZone } = await new Route53Client(config).send(
    new CreateHostedZoneCommand({ Name, CallerReference: uniqueName() }),
  );
  return { zones: new Route53Zones(config), zone: { id: HostedZone.Id.split('/').at(-1), role } };
}

export async function emulatedVolumes() {
  const [cluster, ec2] = [uniqueName(), new EC2Client(config)];
  const { FileSystemId } = await new EFSClient(config).send(new CreateFileSystemCommand({ CreationToken: cluster }));
  const terminate = async (id: string) => void (await ec2.send(new TerminateInstancesCommand({ InstanceIds: [id] })));
  async function launch(AvailabilityZone: string) {
    const one = { ImageId: 'ami-00000000', MinCount: 1, MaxCount: 1, Placement: { AvailabilityZone } };
    return (await ec2.send(new RunInstancesCommand(one))).Instances[0].InstanceId;
  }
  return { ebs: new Ec2Ebs(config, cluster), efs: new AwsEfs(config, cluster, FileSystemId), launch, terminate };
}

/** A rule on the default bus, whose target is a queue. Gives a way to read all that the queue has been sent. */
export async function emulatedRule(pattern: object) {
  const [client, Rule, url] = [new EventBridgeClient(config), uniqueName(), await createQueue('alarms')];
  const Arn = `arn:aws:sqs:${region}:000000000000:${url.split('/').at(-1)}`;
  await client.send(new PutRuleCommand({ Name: Rule, EventPattern: JSON.stringify(pattern) }));
  await client.send(new PutTargetsCommand({ Rule, Targets: [{ Id: 'queue', Arn }] }));
  onTestFinished(async () => {
    await client.send(new RemoveTargetsCommand({ Rule, Ids: ['queue'] }));
    await client.send(new DeleteRuleCommand({ Name: Rule }));
  });
  const [queue, taken] = [new SqsQueue(sqs, url), []];
  return async () => {
    const messages = await queue.receive({ max: 10, waitSeconds: 0 });
    await queue.acknowledge(messages.map(({ receipt }) => receipt));
    for (const event of messages.map(({ body }) => JSON.parse(body)))
      taken.push({ detailType: event['detail-type'], detail: event.detail });
    return taken;
  };
}

export async function emulatedBus() {
  const source = uniqueName();
  return { bus: new EventBridgeBus(config), source, heard: await emulatedRule({ source: [source] }) };
}

export async function emulatedPlatform(): Promise<Platform> {
  const { clock, random, log, metrics, settings, probeSync, postWebhook } = embeddedPlatform();
  return {
    ...{ clock, random, log, metrics, settings, probeSync, postWebhook },
    bus: new EventBridgeBus(config),
    table: await emulatedTable('table'),
    leases: await emulatedTable('leases'),
    work: await emulatedQueue('work'),
    alarms: await emulatedQueue('alarms'),
    blobs: await emulatedBlobs(),
    doorbells: await emulatedDoorbells(),
    rootKey: await emulatedRootKey(),
    targetGroups: new ElbTargetGroups(config),
    zones: new Route53Zones(config),
    ebs: new Ec2Ebs(config, uniqueName()),
    efs: new AwsEfs(config, uniqueName(), undefined),
  };
}
