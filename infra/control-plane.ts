import { Duration, Fn, Names } from 'aws-cdk-lib';
import type { DomainName } from 'aws-cdk-lib/aws-apigatewayv2';
import type { ICertificate } from 'aws-cdk-lib/aws-certificatemanager';
import type { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import * as events from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { DynamoEventSource, SqsDlq, SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { checkAuditDays } from '../src/model/audit.ts';
import { AWS_AUDIENCE } from '../src/model/identity.ts';
import { EVENT_SOURCE } from '../src/model/notification.ts';
import { DEFAULT_POOL } from '../src/model/pool.ts';
import type { Environment } from '../src/platform/aws/environment.ts';
import { formatRolePools } from '../src/platform/aws/role-pools.ts';
import { checkConcurrency, MIN_CONCURRENCY, sharesOf } from '../src/platform/concurrency.ts';
import {
  DEFAULT_LEASE_MS,
  EVENT_STREAM,
  FOLLOW_CORS,
  QUEUES,
  type QueueName,
  STREAM,
} from '../src/platform/topology.ts';
import { HOST_ATTRIBUTES, HOST_PARTITION_PREFIX } from '../src/protocol/host-rows.ts';
import { LOGGED_KINDS, LOGGED_WHEN_DELETED, STREAMED_KINDS } from '../src/store/kinds.ts';
import { ExecRelay } from './exec-relay.ts';
import { createFunction, type FunctionSettings } from './function.ts';
import { Gateway } from './gateway.ts';
import { Monitoring } from './monitoring.ts';
import { Storage } from './storage.ts';

/** With a node's ID after it, a name must fit the 80 characters of a queue's. */
const MAX_NAME_LENGTH = 38;
const CLUSTER_NAME = new RegExp(`^[a-zA-Z0-9-]{1,${MAX_NAME_LENGTH}}$`);
/** An agent syncs three times in a lease, and a cold start must not cost a node its lease. */
const MIN_LEASE_MS = 5000;
const DEFAULT_RATES = { users: 200, agents: 2000 };

export interface ControlPlaneProps {
  /** Starts the names of queues and labels metrics. By default it is made from the construct's path. */
  readonly clusterName?: string;
  /** How long a node may be silent before it is down. 30 seconds by default. */
  readonly heartbeatTtl?: Duration;
  /** For how many days the audit is kept, from 1 to 3,650. By default as last set, or 90. Lowering it deletes. */
  readonly auditDays?: number;
  /** Requests a second, before the gateway answers 429. By default 200 for users and 2,000 for agents. */
  readonly rates?: { readonly users?: number; readonly agents?: number };
  /**
   * How many of the account's Lambda executions the cluster may count on at once. Workers, blocking queries and followed
   * logs each get a share. 10 by default, which a new account has; most accounts have 1,000.
   */
  readonly lambdaConcurrency?: number;
  /**
   * Makes a public function URL, which only Nomad's own command needs, to follow a log or read a long one. Off by
   * default, since some regions have no function URLs and some accounts forbid public ones.
   */
  readonly functionUrl?: boolean;
  /** False leaves out the WebSocket API and its function, so that nobody can run a command in a task. */
  readonly remoteExec?: boolean;
  /** The most invocations of `schedule` at once, from 2 to 1,000. By default a fifth of `lambdaConcurrency`, up to 8. */
  readonly maxWorkers?: number;
  /** The most memory that a function gets, and so its share of a core. 512 by default, as some new accounts allow no more; 1,769 is full speed. */
  readonly maxMemoryMb?: number;
  /** True lets a failed deploy delete the KMS key too. False turns on DynamoDB's own deletion protection. Unset suits any deploy. */
  readonly firstDeploy?: boolean;
  /** One month by default. */
  readonly logRetention?: RetentionDays;
  /** Point a DNS record at `domainName.regionalDomainName`. */
  readonly domain?: { readonly name: string; readonly certificate: ICertificate };
  /** Where alarms are sent. Without one they show only in CloudWatch. */
  readonly alarmTopic?: ITopic;
  /** A restored or retained table, with its stream, to use in place of a new one. */
  readonly table?: ITable;
  /** The retained bucket that belongs to `table`. */
  readonly bucket?: IBucket;
  /** The retained KMS key that belongs to `table`, or a symmetric key of your own for a new cluster. */
  readonly key?: IKey;
}

/** Drover's tables, queues, functions and API. It needs no VPC. */
export class ControlPlane extends Construct {
  /** For `DROVER_ADDR` and `NOMAD_ADDR`. */
  readonly address: string;
  /** The gateway's own address, which answers before any DNS record is set. */
  readonly agentAddress: string;
  /** Names the cluster in tasks' tokens. It is the gateway's own address, so a change of `domain` breaks nobody's trust. */
  readonly issuer: string;
  readonly managementToken: ISecret;
  readonly joinToken: ISecret;
  readonly domainName?: DomainName;
  readonly alarms: readonly Alarm[];
  /** Matches this cluster's incidents on the account's default event bus, for a rule of your own. */
  readonly incidents: events.EventPattern;
  /** For `AgentFleet` and for bindings. */
  readonly shared: { functions: FunctionSettings; monitoring: Monitoring; scheduleRoleArn: string };
  private readonly joinArn: string;
  private readonly api: lambda.Function;
  private hasFileSystem = false;
  private readonly sync: lambda.Function;
  private readonly gateway: Gateway;
  private provider?: iam.CfnOIDCProvider;
  private readonly rolePools: [role: string, pool: string][] = [];

  constructor(scope: Construct, id: string, props: ControlPlaneProps = {}) {
    super(scope, id);
    const clusterName = props.clusterName ?? Names.uniqueResourceName(this, { maxLength: MAX_NAME_LENGTH });
    if (!CLUSTER_NAME.test(clusterName)) {
      throw new Error(`clusterName "${clusterName}" must be 1 to ${MAX_NAME_LENGTH} letters, digits and hyphens`);
    }
    const leaseMs = props.heartbeatTtl?.toMilliseconds() ?? DEFAULT_LEASE_MS;
    if (leaseMs < MIN_LEASE_MS) throw new Error(`heartbeatTtl must be at least ${MIN_LEASE_MS / 1000} seconds`);

    const { lambdaConcurrency = MIN_CONCURRENCY, functionUrl = false } = props;
    checkConcurrency(lambdaConcurrency, 'lambdaConcurrency');
    const { consumers } = sharesOf(lambdaConcurrency, functionUrl);

    const { logRetention = RetentionDays.ONE_MONTH, auditDays, domain } = props;
    if (auditDays !== undefined) checkAuditDays(auditDays, 'auditDays');
    const storage = new Storage(this, 'Storage', { ...props, clusterName });
    const settings = { clusterName, storage, leaseMs, auditDays, logRetention, maxMemoryMb: props.maxMemoryMb };
    const functions = {
      api: createFunction(this, 'api', settings),
      sync: createFunction(this, 'sync', settings),
      dispatch: createFunction(this, 'dispatch', settings),
      events: createFunction(this, 'events', settings),
      schedule: createFunction(this, 'schedule', settings),
      timers: createFunction(this, 'timers', settings),
      ...(functionUrl && { follow: createFunction(this, 'follow', settings) }),
      ...(props.remoteExec !== false && { relay: createFunction(this, 'relay', settings) }),
    };
    const rates = {
      users: props.rates?.users ?? DEFAULT_RATES.users,
      agents: props.rates?.agents ?? DEFAULT_RATES.agents,
    };
    const gateway = new Gateway(this, 'Gateway', { clusterName, ...functions, rates, logRetention, domain });

    functions.dispatch.addEventSource(streamSource(storage));
    functions.events.addEventSource(eventLogSource(storage));
    functions.schedule.addEventSource(queueSource(storage, 'work', props.maxWorkers ?? consumers.work));
    functions.timers.addEventSource(queueSource(storage, 'alarms', consumers.alarms));
    new events.Rule(this, 'EveryMinute', {
      schedule: events.Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(functions.timers, { maxEventAge: Duration.minutes(1) })],
    });
    for (const caller of [functions.api, functions.sync, functions.timers]) {
      caller.addEnvironment('DROVER_ADDRESS' satisfies keyof Environment, gateway.api.apiEndpoint);
    }
    for (const holder of [functions.api, functions.follow]) {
      holder?.addEnvironment('DROVER_CONCURRENCY' satisfies keyof Environment, String(lambdaConcurrency));
    }
    if (functions.follow) {
      functions.api.addEnvironment('DROVER_FOLLOW_URL' satisfies keyof Environment, streamingUrl(functions.follow));
    }
    if (functions.relay) {
      const { url } = new ExecRelay(this, 'ExecRelay', { clusterName, relay: functions.relay, lambdaConcurrency });
      for (const each of [functions.api, functions.relay])
        each.addEnvironment('DROVER_RELAY_URL' satisfies keyof Environment, url);
    }

    const monitoring = new Monitoring(this, 'Monitoring', {
      clusterName,
      storage,
      api: gateway.api,
      functions,
      topic: props.alarmTopic,
    });
    this.agentAddress = gateway.api.apiEndpoint;
    this.issuer = gateway.api.apiEndpoint;
    this.address = domain ? `https://${domain.name}` : this.agentAddress;
    this.managementToken = storage.secrets.managementToken;
    this.joinToken = storage.secrets.joinToken;
    this.domainName = gateway.domainName;
    this.alarms = monitoring.alarms;
    this.incidents = { source: [EVENT_SOURCE], detail: { cluster: [clusterName] } };
    this.shared = { functions: settings, monitoring, scheduleRoleArn: (functions.schedule.role as iam.IRole).roleArn };
    this.joinArn = gateway.joinArn;
    this.api = functions.api;
    this.sync = functions.sync;
    this.gateway = gateway;
  }

  /**
   * The cluster as IAM's identity provider, with the name that starts its conditions' keys. It is made at the first use,
   * since some accounts forbid providers and a cluster without a `JobRole` needs none.
   */
  get oidcProvider(): { readonly arn: string; readonly host: string } {
    if (!this.provider) {
      this.provider = new iam.CfnOIDCProvider(this, 'OidcProvider', { url: this.issuer, clientIdList: [AWS_AUDIENCE] });
      // IAM calls the issuer as it makes the provider, so the stage, the routes and their function must be there.
      this.provider.node.addDependency(this.gateway);
    }
    return { arn: this.provider.attrArn, host: Fn.select(1, Fn.split('//', this.issuer)) };
  }

  /** For `SharedFileSystem`. */
  useFileSystem(fileSystemId: string): void {
    if (this.hasFileSystem) throw new Error('a cluster has one SharedFileSystem: give all of its fleets to that one');
    this.hasFileSystem = true;
    this.api.addEnvironment('DROVER_FILE_SYSTEM' satisfies keyof Environment, fileSystemId);
  }

  /**
   * Lets the hosts that have this role join without a token, listen to their doorbells, and write their own rows of the
   * lease table. They join the default pool unless `joins` names another. For a role of another stack, `roleName` must
   * be plain text, or the stacks form a cycle.
   */
  grantAgent(grantee: iam.IGrantable, joins?: { readonly roleName: string; readonly pool: string }): void {
    if (joins && joins.pool !== DEFAULT_POOL) {
      this.rolePools.push([joins.roleName, joins.pool]);
      this.sync.addEnvironment('DROVER_ROLE_POOLS' satisfies keyof Environment, formatRolePools(this.rolePools));
    }
    const { doorbellArns, leases } = this.shared.functions.storage;
    iam.Grant.addToPrincipal({ grantee, actions: ['execute-api:Invoke'], resourceArns: [this.joinArn] });
    iam.Grant.addToPrincipal({
      grantee,
      actions: ['sqs:ReceiveMessage', 'sqs:DeleteMessage'],
      resourceArns: [doorbellArns],
    });
    iam.Grant.addToPrincipal({
      grantee,
      actions: ['dynamodb:UpdateItem'],
      resourceArns: [leases.tableArn],
      conditions: {
        'ForAllValues:StringEquals': {
          // An instance's `aws:userid` is its role's ID and its own.
          'dynamodb:LeadingKeys': [`${HOST_PARTITION_PREFIX}\${aws:userid}`],
          'dynamodb:Attributes': HOST_ATTRIBUTES,
        },
        // `ForAllValues` holds for a request that has no values.
        Null: { 'dynamodb:LeadingKeys': 'false' },
      },
    });
  }
}

/** Passes a change whose row is of one of some kinds after it, or of one of others before it. */
const kindFilters = (after: readonly string[], before: readonly string[]) =>
  [{ NewImage: { kind: { S: after } } }, { OldImage: { kind: { S: before } } }].map((dynamodb) =>
    lambda.FilterCriteria.filter({ dynamodb }),
  );

function streamSource(storage: Storage): lambda.IEventSource {
  return new DynamoEventSource(storage.table, {
    // LATEST loses the records that are written while the mapping starts.
    startingPosition: lambda.StartingPosition.TRIM_HORIZON,
    batchSize: STREAM.batchSize,
    bisectBatchOnError: true,
    retryAttempts: STREAM.retries,
    maxRecordAge: Duration.seconds(STREAM.maxAgeSeconds),
    onFailure: new SqsDlq(storage.streamFailures),
    filters: kindFilters(STREAMED_KINDS, STREAMED_KINDS),
  });
}

/** With no bound on retries, a batch is tried for as long as the stream keeps it, which is a day. */
const eventLogSource = (storage: Storage) =>
  new DynamoEventSource(storage.table, {
    startingPosition: lambda.StartingPosition.TRIM_HORIZON,
    batchSize: EVENT_STREAM.batchSize,
    maxBatchingWindow: Duration.seconds(EVENT_STREAM.windowSeconds),
    // A batch that runs out of time is tried in halves.
    bisectBatchOnError: true,
    filters: kindFilters(LOGGED_KINDS, LOGGED_WHEN_DELETED),
  });

const queueSource = (storage: Storage, name: QueueName, maxConcurrency: number) =>
  new SqsEventSource(storage.queues[name].queue, {
    batchSize: QUEUES[name].batchSize,
    maxConcurrency,
    reportBatchItemFailures: true,
  });

/** Open to all, since Nomad's client cannot sign. The function answers only to a ticket from `api`. */
const streamingUrl = (follow: lambda.Function): string =>
  follow.addFunctionUrl({
    authType: lambda.FunctionUrlAuthType.NONE,
    invokeMode: lambda.InvokeMode.RESPONSE_STREAM,
    cors: { allowedOrigins: ['*'], allowedMethods: [lambda.HttpMethod.GET], allowedHeaders: FOLLOW_CORS.headers },
  }).url;
