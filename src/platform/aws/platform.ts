import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { KMSClient } from '@aws-sdk/client-kms';
import { S3Client } from '@aws-sdk/client-s3';
import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { SQSClient } from '@aws-sdk/client-sqs';
import { systemClock } from '../../runtime/clock.ts';
import { systemRandom } from '../../runtime/random.ts';
import { MIN_CONCURRENCY } from '../concurrency.ts';
import type { Platform } from '../platform.ts';
import { probeSync } from '../probe.ts';
import { postWebhook } from '../webhook.ts';
import { S3Blobs } from './blobs.ts';
import { SqsDoorbells } from './doorbells.ts';
import type { Environment } from './environment.ts';
import { SqsQueue } from './queue.ts';
import { parseRolePools } from './role-pools.ts';
import { KmsRootKey } from './root-key.ts';
import { secretsReader } from './secrets.ts';
import { DynamoTable } from './table.ts';

/** By default the SDK waits for ever on a dead connection, and the function would time out without a retry. */
const TIMEOUTS = { connectionTimeout: 2000, requestTimeout: 8000, throwOnRequestTimeout: true };

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

const dynamoUrl = (region: string) =>
  `https://dynamodb.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;

export function awsPlatform(
  region: string,
  environment: Environment,
  telemetry: Pick<Platform, 'log' | 'metrics'>,
): Platform {
  const config = { region, requestHandler: TIMEOUTS };
  const dynamo = new DynamoDBClient(config);
  const sqs = new SQSClient(config);
  // Only `schedule` uses these, so no other function's cold start waits for their clients to load.
  const targetGroups = once(async () => new (await import('./target-groups.ts')).ElbTargetGroups(config));
  const zones = once(async () => new (await import('./zones.ts')).Route53Zones(config));
  const { DROVER_CLUSTER: cluster, DROVER_FILE_SYSTEM: fileSystem } = environment;
  const ebs = once(async () => new (await import('./ebs.ts')).Ec2Ebs(config, cluster));
  const efs = once(async () => new (await import('./efs.ts')).AwsEfs(config, cluster, fileSystem));
  const bus = once(async () => new (await import('./bus.ts')).EventBridgeBus(config));
  const sockets = once(async () => {
    if (!environment.DROVER_RELAY_URL) throw new Error('this function was not given the address of the relay');
    return new (await import('./sockets.ts')).GatewaySockets(environment.DROVER_RELAY_URL, config);
  });
  const { DROVER_ADDRESS: address, DROVER_WORK_QUEUE: sibling, DROVER_FOLLOW_URL: followUrl } = environment;
  return {
    table: new DynamoTable(dynamo, environment.DROVER_TABLE),
    leases: new DynamoTable(dynamo, environment.DROVER_LEASES),
    work: new SqsQueue(sqs, environment.DROVER_WORK_QUEUE),
    alarms: new SqsQueue(sqs, environment.DROVER_ALARM_QUEUE),
    blobs: new S3Blobs(new S3Client(config), environment.DROVER_BUCKET),
    doorbells: new SqsDoorbells(sqs, { prefix: environment.DROVER_DOORBELL_PREFIX, sibling, region }),
    rootKey: new KmsRootKey(new KMSClient(config), environment.DROVER_ROOT_KEY_ARN),
    targetGroups: {
      describe: async (...call) => (await targetGroups()).describe(...call),
      register: async (...call) => (await targetGroups()).register(...call),
      deregister: async (...call) => (await targetGroups()).deregister(...call),
    },
    zones: {
      list: async (...call) => (await zones()).list(...call),
      change: async (...call) => (await zones()).change(...call),
    },
    ebs: {
      create: async (...call) => (await ebs()).create(...call),
      describe: async (...call) => (await ebs()).describe(...call),
      attach: async (...call) => (await ebs()).attach(...call),
      detach: async (...call) => (await ebs()).detach(...call),
      delete: async (...call) => (await ebs()).delete(...call),
      instance: async (...call) => (await ebs()).instance(...call),
      snapshot: async (...call) => (await ebs()).snapshot(...call),
      snapshots: async (...call) => (await ebs()).snapshots(...call),
      deleteSnapshot: async (...call) => (await ebs()).deleteSnapshot(...call),
    },
    efs: {
      create: async (...call) => (await efs()).create(...call),
      describe: async (...call) => (await efs()).describe(...call),
      delete: async (...call) => (await efs()).delete(...call),
    },
    sockets: { post: async (...call) => (await sockets()).post(...call) },
    bus: { put: async (events) => (await bus()).put(events) },
    postWebhook,
    probeSync: async () => {
      if (!address) throw new Error('this function was not given the address of the API');
      return probeSync(address);
    },
    clock: systemClock,
    random: systemRandom,
    ...telemetry,
    settings: {
      platform: 'aws',
      clusterName: environment.DROVER_CLUSTER,
      leaseMs: Number(environment.DROVER_LEASE_MS),
      auditDays: Number(environment.DROVER_AUDIT_DAYS) || undefined,
      tokensRequired: true,
      secrets: secretsReader(new SecretsManagerClient(config), environment),
      rolePools: parseRolePools(environment.DROVER_ROLE_POOLS),
      epoch: environment.DROVER_TABLE,
      issuer: address,
      followUrl: followUrl && new URL(followUrl).origin,
      relayUrl: environment.DROVER_RELAY_URL,
      aws: { region, workQueue: sibling },
      leaseTable: { url: dynamoUrl(region), region, table: environment.DROVER_LEASES },
      concurrency: Number(environment.DROVER_CONCURRENCY ?? MIN_CONCURRENCY),
    },
  };
}
