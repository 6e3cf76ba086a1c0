import { Duration, Names, Stack, Tags, Token } from 'aws-cdk-lib';
import * as autoscaling from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Construct } from 'constructs';
import { z } from 'zod';
import { readConfig } from '../src/model/drivers/weak-types.ts';
import { Fingerprint } from '../src/model/fingerprint.ts';
import { ALL_POOLS } from '../src/model/node.ts';
import { DEFAULT_POOL } from '../src/model/pool.ts';
import { DYNAMIC_PORTS } from '../src/model/port-ranges.ts';
import { VAULT_KEYS } from '../src/model/vault-settings.ts';
import { NEW_ACCOUNT } from '../src/platform/aws/new-account.ts';
import { CLUSTER_TAG } from '../src/platform/volumes.ts';
import { built } from './assets.ts';
import type { ControlPlane } from './control-plane.ts';
import { accept } from './findings.ts';
import { Lifecycle } from './lifecycle.ts';
import { connectToPeers } from './peers.ts';
import { type FleetLogs, taskLogGroup } from './task-logs.ts';
import { bootScript } from './user-data.ts';

const DEFAULT_DRAIN_DEADLINE = Duration.minutes(15);
/** A role's name has at most 64 characters, and ends with the region, since roles are global. */
const MAX_ROLE_STEM = 40;
/** AWS's managed policy would also let every task on the host read the account's parameters. */
const SESSION_MANAGER_ACTIONS = [
  'ssm:UpdateInstanceInformation',
  'ssmmessages:CreateControlChannel',
  'ssmmessages:CreateDataChannel',
  'ssmmessages:OpenControlChannel',
  'ssmmessages:OpenDataChannel',
];

/** The Vault cluster of a fleet's hosts. Anyone who can read user data can read these, and none is a secret. */
export interface FleetVault {
  /** Such as `https://vault.example.com:8200`. Vault's own security group must let the fleet in. */
  readonly address: string;
  /** Where the JWT auth method is mounted. `jwt-nomad` by default. */
  readonly jwtAuthBackendPath?: string;
  /** The role of a job that names none. By default, the auth method's `default_role`. */
  readonly defaultRole?: string;
  readonly namespace?: string;
  /** The authority that signed Vault's certificate, as PEM text. By default, the public ones. */
  readonly caCertificate?: string;
  /** The name in Vault's certificate, if not that of `address`. */
  readonly tlsServerName?: string;
  /** How often a template's stored secrets are read again. 5 minutes by default. */
  readonly pollInterval?: Duration;
}

export interface AgentFleetProps {
  readonly controlPlane: ControlPlane;
  readonly vpc: ec2.IVpc;
  /** Hosts need a way out, to the API and to package and image registries. By default, private subnets if there are any. */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** The only pool that the fleet's role can join. `default` by default. */
  readonly pool?: string;
  /** `dc1` by default. */
  readonly datacenter?: string;
  /** All of one architecture. `t3.small` by default, which the Free plan allows. */
  readonly instanceTypes?: readonly ec2.InstanceType[];
  /**
   * What a burstable host does when it has spent its CPU credits: `standard` slows to its baseline, and `unlimited` is
   * billed for more. It holds if every type is burstable. By default `standard` for the default type, and otherwise
   * the account's choice.
   */
  readonly cpuCredits?: 'standard' | 'unlimited';
  readonly spot?: boolean;
  /** 1 by default. */
  readonly minCapacity?: number;
  /** By default the same as `minCapacity`. */
  readonly maxCapacity?: number;
  /** 50 by default. */
  readonly diskGib?: number;
  /**
   * Whether the hosts' disks hold data. Such hosts are protected from scale-in and instance refresh, and a disk outlives
   * its instance. By default true if `client` has a `host_volume`.
   */
  readonly keepData?: boolean;
  /** How long a node that is scaled in has to move its work. 15 minutes by default. */
  readonly drainDeadline?: Duration;
  /** Lets whoever IAM allows open a shell on a host through Session Manager, which needs no inbound rule. */
  readonly sessionManager?: boolean;
  /** Closes the hosts to the cluster's other fleets, and theirs to these, as for jobs that you trust less. */
  readonly isolated?: boolean;
  /** Lets every job on these hosts reach instance metadata, and so take the hosts' role. Containers need the host's network for it. */
  readonly allowInstanceMetadata?: boolean;
  /** Installs this release of Amazon Corretto, so that the hosts have the `java` driver. */
  readonly java?: 11 | 17 | 21;
  /** Sends every task's output to CloudWatch Logs, as well as to the cluster's archive. */
  readonly cloudWatchLogs?: boolean | FleetLogs;
  /** Lets the hosts run jobs with a `vault` block. */
  readonly vault?: FleetVault;
  /** More of Nomad's `client` settings, such as `meta` or `node_class`. Anyone who can read user data can read them. */
  readonly client?: Readonly<Record<string, unknown>>;
  /** Drivers' settings by name, such as `{ raw_exec: { config: { enabled: true } } }`. */
  readonly plugins?: Readonly<Record<string, unknown>>;
}

/** An Auto Scaling group of hosts that join one node pool. Only the cluster's hosts may connect to them, until `connections` allows more. */
export class AgentFleet extends Construct implements ec2.IConnectable, iam.IGrantable {
  readonly group: autoscaling.AutoScalingGroup;
  readonly role: iam.Role;
  readonly connections: ec2.Connections;
  readonly grantPrincipal: iam.IPrincipal;
  readonly controlPlane: ControlPlane;
  readonly vpc: ec2.IVpc;
  /** The first and the last of the ports that the hosts hand out. */
  readonly dynamicPorts: readonly [number, number];
  /** Set with `cloudWatchLogs`. */
  readonly taskLogs?: ILogGroup;

  constructor(scope: Construct, id: string, props: AgentFleetProps) {
    super(scope, id);
    const {
      controlPlane,
      vpc,
      instanceTypes = [new ec2.InstanceType(NEW_ACCOUNT.instanceType)],
      minCapacity = 1,
    } = props;
    const { keepData = props.client?.host_volume !== undefined } = props;
    const { pool = DEFAULT_POOL } = props;
    const { min_dynamic_port: first = DYNAMIC_PORTS[0], max_dynamic_port: last = DYNAMIC_PORTS[1] } =
      props.client ?? {};
    this.controlPlane = controlPlane;
    this.vpc = vpc;
    this.dynamicPorts = [Number(first), Number(last)];
    const roleName = pool === DEFAULT_POOL ? undefined : this.nameForOtherStack(controlPlane);
    this.role = new iam.Role(this, 'Role', { roleName, assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
    this.grantPrincipal = this.role;
    controlPlane.grantAgent(this.role, { roleName: roleName ?? this.role.roleName, pool });
    if (props.cloudWatchLogs) this.taskLogs = taskLogGroup(this, this.role, props.cloudWatchLogs);
    if (props.sessionManager) {
      this.role.addToPolicy(new iam.PolicyStatement({ actions: SESSION_MANAGER_ACTIONS, resources: ['*'] }));
    }
    accept(
      this.role,
      'IAM5',
      "A node's queue is named after its ID, which is not known until it joins. Session Manager's channels take no resource. A log stream is named after its task.",
    );

    const securityGroup = new ec2.SecurityGroup(this, 'SecurityGroup', { vpc, description: 'Drover hosts' });
    this.connections = securityGroup.connections;
    securityGroup.addIngressRule(securityGroup, ec2.Port.allTraffic(), 'Hosts of the same fleet');
    if (!props.isolated) connectToPeers(controlPlane, { group: securityGroup, vpcId: vpc.vpcId });
    const launchTemplate = new ec2.LaunchTemplate(this, 'LaunchTemplate', {
      machineImage: new ec2.AmazonLinux2023ImageSsmParameter({
        kernel: ec2.AmazonLinux2023Kernel.DEFAULT,
        cachedInContext: false,
        cpuType: cpuTypeOf(instanceTypes),
      }),
      userData: this.userData(props),
      role: this.role,
      securityGroup,
      cpuCredits: cpuCreditsOf(props),
      requireImdsv2: true,
      // A container on a bridge is one hop away, and so cannot take the host's role.
      httpPutResponseHopLimit: 1,
      blockDevices: [
        {
          deviceName: '/dev/xvda',
          volume: ec2.BlockDeviceVolume.ebs(props.diskGib ?? 50, {
            encrypted: true,
            deleteOnTermination: keepData ? false : undefined,
            volumeType: ec2.EbsDeviceVolumeType.GP3,
          }),
        },
      ],
    });

    this.group = new autoscaling.AutoScalingGroup(this, 'Group', {
      vpc,
      vpcSubnets: props.vpcSubnets,
      minCapacity,
      maxCapacity: props.maxCapacity ?? Math.max(minCapacity, 1),
      newInstancesProtectedFromScaleIn: keepData || undefined,
      capacityRebalance: props.spot,
      mixedInstancesPolicy: {
        launchTemplate,
        launchTemplateOverrides: instanceTypes.map((instanceType) => ({ instanceType })),
        instancesDistribution: {
          onDemandPercentageAboveBaseCapacity: props.spot ? 0 : 100,
          spotAllocationStrategy: autoscaling.SpotAllocationStrategy.PRICE_CAPACITY_OPTIMIZED,
        },
      },
    });
    // The control plane may attach volumes only to instances that have this.
    Tags.of(this.group).add(CLUSTER_TAG, controlPlane.shared.functions.clusterName);
    // A host fetches packages and the agent as soon as it boots, and a NAT gateway takes minutes to create.
    this.group.node.addDependency(this.role, vpc.selectSubnets(props.vpcSubnets).internetConnectivityEstablished);
    // A control plane that fails to deploy then costs no host, and no host waits for the API.
    this.group.node.addDependency(controlPlane);
    accept(
      this.group,
      'AS3',
      "Scaling events go to the lifecycle function by EventBridge, and show in the nodes' events.",
    );
    accept(
      this.group,
      'EC26',
      'The launch template encrypts the volume. The rule does not look in a mixed instances policy.',
    );
    // Another ID would replace the queue of a deployed fleet, and lose the events in it.
    new Lifecycle(this, 'ScaleIn', {
      controlPlane,
      group: this.group,
      drainDeadline: props.drainDeadline ?? DEFAULT_DRAIN_DEADLINE,
    });
  }

  /** The control plane must know the role's name, and cannot refer to a stack that refers to it. */
  private nameForOtherStack(controlPlane: ControlPlane): string | undefined {
    const stack = Stack.of(this);
    if (stack === Stack.of(controlPlane)) return undefined;
    return `${Names.uniqueResourceName(this, { maxLength: MAX_ROLE_STEM })}-${stack.region}`;
  }

  private userData(props: AgentFleetProps): ec2.UserData {
    const { controlPlane, pool = DEFAULT_POOL, datacenter = 'dc1' } = props;
    if (pool === ALL_POOLS || !Fingerprint.shape.pool.safeParse(pool).success) {
      throw new Error(
        `pool "${pool}" must be 1 to 128 letters, digits, hyphens and underscores, and not "${ALL_POOLS}"`,
      );
    }
    const stack = Stack.of(this);
    const agent = new Asset(this, 'Agent', { path: built('agent.js') });
    // The asset's own grant would open the whole of the account's CDK bucket.
    this.role.addToPolicy(
      new iam.PolicyStatement({
        actions: ['s3:GetObject'],
        resources: [agent.bucket.arnForObjects(agent.s3ObjectKey)],
      }),
    );
    const settings = stack.toJsonString({
      datacenter,
      client: { ...props.client, node_pool: pool },
      plugin: { docker: { config: { auth: { helper: 'ecr-login' } } }, ...props.plugins },
      vault: props.vault && vaultSettings(props.vault),
      drover: {
        address: controlPlane.agentAddress,
        ec2: { region: stack.region },
        cloudwatch_logs: this.taskLogs && { group: this.taskLogs.logGroupName },
        allow_instance_metadata: props.allowInstanceMetadata,
      },
    });
    return ec2.UserData.custom(
      bootScript({ agentUrl: agent.s3ObjectUrl, region: stack.region, settings, java: props.java }),
    );
  }
}

/** An agent refuses bad settings, and its host would never join, so they are checked here. */
function vaultSettings(vault: FleetVault): Record<string, unknown> {
  const written = {
    enabled: true,
    address: vault.address,
    jwt_auth_backend_path: vault.jwtAuthBackendPath,
    create_from_role: vault.defaultRole,
    namespace: vault.namespace,
    ca_pem: vault.caCertificate,
    tls_server_name: vault.tlsServerName,
    poll_interval: vault.pollInterval && `${vault.pollInterval.toMilliseconds()}ms`,
  };
  const known = Object.entries(written).filter(([, value]) => !Token.isUnresolved(value));
  readConfig('vault', z.object(VAULT_KEYS), Object.fromEntries(known));
  return written;
}

function cpuTypeOf(instanceTypes: readonly ec2.InstanceType[]): ec2.AmazonLinuxCpuType {
  const architectures = new Set(instanceTypes.map((type) => type.architecture));
  if (architectures.size !== 1) throw new Error('instanceTypes must name at least one type, all of one architecture');
  return ec2.AmazonLinuxCpuType[architectures.has(ec2.InstanceArchitecture.ARM_64) ? 'ARM_64' : 'X86_64'];
}

function cpuCreditsOf({ instanceTypes, cpuCredits }: AgentFleetProps): ec2.CpuCredits | undefined {
  const chosen = cpuCredits ?? (instanceTypes ? undefined : 'standard');
  // EC2 can refuse to launch a type that is not burstable from a template that names credits.
  if (!chosen || instanceTypes?.some((type) => !/^t\d/.test(type.toString()))) return undefined;
  return ec2.CpuCredits[chosen === 'standard' ? 'STANDARD' : 'UNLIMITED'];
}
