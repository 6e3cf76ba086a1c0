import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { ACCESS } from '../src/platform/access.ts';
import { type Environment, SECRET_VARIABLES } from '../src/platform/aws/environment.ts';
import { NEW_ACCOUNT } from '../src/platform/aws/new-account.ts';
import type { Secrets } from '../src/platform/platform.ts';
import { FUNCTIONS, type FunctionName } from '../src/platform/topology.ts';
import { built } from './assets.ts';
import { accept } from './findings.ts';
import { statementsFor } from './permissions.ts';
import type { Storage } from './storage.ts';

/** What all the functions of a cluster have in common. */
export interface FunctionSettings {
  clusterName: string;
  storage: Storage;
  leaseMs: number;
  auditDays?: number;
  logRetention: logs.RetentionDays;
  maxMemoryMb?: number;
}

function environmentOf(
  name: FunctionName,
  { clusterName, storage, leaseMs, auditDays }: FunctionSettings,
): Environment {
  const secrets = (Object.keys(SECRET_VARIABLES) as (keyof Secrets)[])
    .filter((secret) => ACCESS[name].includes(`secrets.${secret}`))
    .map((secret) => [SECRET_VARIABLES[secret], storage.secrets[secret].secretArn]);
  return {
    DROVER_CLUSTER: clusterName,
    DROVER_TABLE: storage.table.tableName,
    DROVER_LEASES: storage.leases.tableName,
    DROVER_WORK_QUEUE: storage.queues.work.queue.queueUrl,
    DROVER_ALARM_QUEUE: storage.queues.alarms.queue.queueUrl,
    DROVER_BUCKET: storage.bucket.bucketName,
    DROVER_DOORBELL_PREFIX: storage.doorbellPrefix,
    DROVER_LEASE_MS: String(leaseMs),
    ...(auditDays !== undefined && { DROVER_AUDIT_DAYS: String(auditDays) }),
    ...(ACCESS[name].includes('rootKey.unwrap') && { DROVER_ROOT_KEY_ARN: storage.key.keyArn }),
    ...Object.fromEntries(secrets),
  };
}

/** One of `functions/`, with a log group and a role of its own. */
export function createFunction(parent: Construct, name: FunctionName, settings: FunctionSettings): lambda.Function {
  const scope = new Construct(parent, name);
  const logGroup = new logs.LogGroup(scope, 'Logs', {
    retention: settings.logRetention,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  const role = new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  for (const statement of ACCESS[name].flatMap((permission) => statementsFor(settings.storage, permission))) {
    role.addToPolicy(statement);
  }
  accept(
    role,
    'IAM5',
    "The wildcards are the objects of the cluster's bucket, the queues of its nodes, the roles of its bindings, the connections of its relay, volumes that have the cluster's tag, and ListStreams and EC2's descriptions, which take no resource.",
  );
  accept(scope, 'L1', 'Node.js 24 is supported until April 2028. The runtime changes only with a release of Drover.');
  return new lambda.Function(scope, 'Function', {
    description: `Drover ${settings.clusterName}: ${name}`,
    runtime: lambda.Runtime.NODEJS_24_X,
    architecture: lambda.Architecture.ARM_64,
    code: lambda.Code.fromAsset(built(`functions/${name}`)),
    handler: 'index.handler',
    timeout: Duration.seconds(FUNCTIONS[name].timeoutSeconds),
    memorySize: Math.min(FUNCTIONS[name].memoryMb, settings.maxMemoryMb ?? NEW_ACCOUNT.memoryMb),
    environment: environmentOf(name, settings),
    role,
    logGroup,
    loggingFormat: lambda.LoggingFormat.JSON,
    // Lambda's own lines for each heartbeat would cost more to keep than the heartbeat costs to serve.
    systemLogLevelV2: lambda.SystemLogLevel.WARN,
  });
}
