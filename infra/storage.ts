import { Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import type { Secrets } from '../src/platform/platform.ts';
import { INDEXES } from '../src/platform/table.ts';
import {
  CENSUS_PREFIX,
  DISKS_PREFIX,
  LOG_TAILS_PREFIX,
  LOGS_PREFIX,
  QUEUES,
  type QueueName,
  TABLES,
} from '../src/platform/topology.ts';
import { accept } from './findings.ts';
import { denyDeletion, denyDeletionButToCloudFormation, KEPT_UNLESS_ROLLED_BACK } from './protection.ts';
import { deadLetterQueue, type QueuePair, queuePair } from './queues.ts';

/** As far back as point-in-time recovery goes, so that a restored table finds the blobs that it names. */
const OLD_BLOB_DAYS = 35;
/** A copy of a disk is deleted once it is used, so one this old was left behind. */
const DISK_COPY_DAYS = 30;

const text = (name: string) => ({ name, type: dynamodb.AttributeType.STRING });

export interface StorageProps {
  clusterName: string;
  table?: dynamodb.ITable;
  bucket?: s3.IBucket;
  key?: kms.IKey;
  /** Undefined if that is not known. */
  firstDeploy?: boolean;
}

/** Everything that holds state. */
export class Storage extends Construct {
  readonly clusterName: string;
  readonly table: dynamodb.ITable;
  readonly leases: dynamodb.ITable;
  readonly bucket: s3.IBucket;
  /** The root key, without which no variable in the table or in its backups can be read. */
  readonly key: kms.IKey;
  readonly queues: Record<QueueName, QueuePair>;
  /** Says where in the stream the records lie that `dispatch` gave up. */
  readonly streamFailures: sqs.Queue;
  readonly secrets: Record<keyof Secrets, secretsmanager.ISecret>;
  /** A cluster's name has no underscore, so no other cluster's queues start with this. */
  readonly doorbellPrefix: string;
  readonly doorbellArns: string;
  /** Each binding has a role under this path, which may change its target group or zone and nothing else. */
  readonly bindingRolePath: string;
  readonly bindingRoleArns: string;
  /** Whether a rollback may have to delete the tables and the bucket. */
  private readonly mayBeNew: boolean;

  constructor(scope: Construct, id: string, { clusterName, table, bucket, key, firstDeploy }: StorageProps) {
    super(scope, id);
    this.clusterName = clusterName;
    this.mayBeNew = firstDeploy !== false;
    this.table = table ?? this.createTable('Table', TABLES.table);
    this.leases = this.createTable('Leases', TABLES.leases);
    this.bucket = bucket ?? this.createBucket();
    // A key that is new to an old table encrypts its variables at once, so not even a rollback may delete it.
    this.key = key ?? this.createKey(clusterName, { guardsNothingYet: firstDeploy === true && !table });
    this.queues = {
      work: queuePair(this, 'Work', QUEUES.work, `${clusterName}_work`),
      alarms: queuePair(this, 'Alarms', QUEUES.alarms, `${clusterName}_alarms`),
    };
    this.streamFailures = deadLetterQueue(this, 'StreamFailures', { queueName: `${clusterName}_stream_dead` });
    this.secrets = {
      managementToken: this.createSecret('ManagementToken', `May do anything in the Drover cluster ${clusterName}`),
      joinToken: this.createSecret('JoinToken', `Lets a host join the Drover cluster ${clusterName}`),
      ticketKey: this.createSecret(
        'TicketKey',
        `Signs tickets for following logs in the Drover cluster ${clusterName}`,
      ),
    };
    this.doorbellPrefix = `${clusterName}_node_`;
    this.doorbellArns = Stack.of(this).formatArn({ service: 'sqs', resource: `${this.doorbellPrefix}*` });
    this.bindingRolePath = `/drover/${clusterName}/`;
    this.bindingRoleArns = Stack.of(this).formatArn({
      service: 'iam',
      region: '',
      resource: `role${this.bindingRolePath}*`,
    });
  }

  private createTable(id: string, settings: { indexed: boolean; streamed: boolean }): dynamodb.Table {
    const tlsOnly = new iam.PolicyStatement({
      effect: iam.Effect.DENY,
      principals: [new iam.AnyPrincipal()],
      actions: ['dynamodb:*'],
      resources: ['*'],
      // AWS hides the transport of a call that one of its services makes, which would otherwise be denied.
      conditions: { Bool: { 'aws:SecureTransport': 'false', 'aws:PrincipalIsAWSService': 'false' } },
    });
    const protection = this.mayBeNew ? [denyDeletionButToCloudFormation(this, 'dynamodb:DeleteTable')] : [];
    const table = new dynamodb.Table(this, id, {
      partitionKey: text('pk'),
      sortKey: text('sk'),
      billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
      // DynamoDB's own key. The AWS-managed one is made at its first use in an account, which can fail the table.
      encryption: dynamodb.TableEncryption.DEFAULT,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      deletionProtection: !this.mayBeNew,
      removalPolicy: this.mayBeNew ? KEPT_UNLESS_ROLLED_BACK : RemovalPolicy.RETAIN,
      resourcePolicy: new iam.PolicyDocument({ statements: [tlsOnly, ...protection] }),
      stream: settings.streamed ? dynamodb.StreamViewType.NEW_AND_OLD_IMAGES : undefined,
    });
    for (const [indexName, { partition, sort }] of Object.entries(settings.indexed ? INDEXES : {})) {
      const projectionType = dynamodb.ProjectionType.KEYS_ONLY;
      table.addGlobalSecondaryIndex({ indexName, partitionKey: text(partition), sortKey: text(sort), projectionType });
    }
    return table;
  }

  private createBucket(): s3.Bucket {
    const bucket = new s3.Bucket(this, 'Blobs', {
      encryption: s3.BucketEncryption.S3_MANAGED,
      enforceSSL: true,
      blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
      versioned: true,
      lifecycleRules: [
        { noncurrentVersionExpiration: Duration.days(OLD_BLOB_DAYS), expiredObjectDeleteMarker: true },
        { prefix: LOG_TAILS_PREFIX, noncurrentVersionExpiration: Duration.days(1) },
        { prefix: CENSUS_PREFIX, noncurrentVersionExpiration: Duration.days(1) },
        { prefix: LOGS_PREFIX, noncurrentVersionExpiration: Duration.days(1) },
        {
          prefix: DISKS_PREFIX,
          expiration: Duration.days(DISK_COPY_DAYS),
          noncurrentVersionExpiration: Duration.days(1),
        },
      ],
      removalPolicy: this.mayBeNew ? KEPT_UNLESS_ROLLED_BACK : RemovalPolicy.RETAIN,
    });
    accept(
      bucket,
      'S1',
      "Only the cluster's functions use the bucket, and the gateway logs the requests that they serve.",
    );
    return bucket;
  }

  private createKey(clusterName: string, { guardsNothingYet }: { guardsNothingYet: boolean }): kms.Key {
    const key = new kms.Key(this, 'RootKey', {
      description: `Encrypts the variables of the Drover cluster ${clusterName}, also in backups of its table`,
      enableKeyRotation: true,
      removalPolicy: guardsNothingYet ? KEPT_UNLESS_ROLLED_BACK : RemovalPolicy.RETAIN,
    });
    // KMS has no deletion protection of its own.
    const deletion = 'kms:ScheduleKeyDeletion';
    key.addToResourcePolicy(
      guardsNothingYet ? denyDeletionButToCloudFormation(this, deletion) : denyDeletion(deletion),
    );
    return key;
  }

  private createSecret(id: string, description: string): secretsmanager.Secret {
    const generateSecretString = { passwordLength: 48, excludePunctuation: true };
    const secret = new secretsmanager.Secret(this, id, { description, generateSecretString });
    accept(secret, 'SMG4', 'A scheduled change would lock out its holders. A new value takes effect in five minutes.');
    return secret;
  }
}
