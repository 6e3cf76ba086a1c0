import { type App, Arn, ArnFormat, CfnOutput, CfnParameter, CfnRule, Duration, Fn, Stack } from 'aws-cdk-lib';
import { Certificate } from 'aws-cdk-lib/aws-certificatemanager';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { type Settings, STACK_DESCRIPTION } from '../src/deploy/settings.ts';
import { AgentFleet } from './agent-fleet.ts';
import { ControlPlane } from './control-plane.ts';
import { SharedFileSystem } from './file-system.ts';
import { accept } from './findings.ts';

function createControlPlane(stack: Stack, settings: Settings, firstDeploy: boolean | undefined): ControlPlane {
  const { heartbeatSeconds, alarmTopicArn, domain, certificateArn, tableStreamArn, bucket, keyArn } = settings;
  const tableName =
    tableStreamArn && Arn.split(tableStreamArn, ArnFormat.SLASH_RESOURCE_NAME).resourceName?.split('/')[0];
  return new ControlPlane(stack, 'ControlPlane', {
    clusterName: settings.cluster,
    firstDeploy,
    maxMemoryMb: settings.maxMemoryMb,
    lambdaConcurrency: settings.lambdaConcurrency,
    functionUrl: settings.functionUrl,
    remoteExec: settings.remoteExec,
    heartbeatTtl: Duration.seconds(heartbeatSeconds),
    auditDays: settings.auditDays || undefined,
    alarmTopic: alarmTopicArn ? Topic.fromTopicArn(stack, 'AlarmTopic', alarmTopicArn) : undefined,
    domain:
      domain && certificateArn
        ? { name: domain, certificate: Certificate.fromCertificateArn(stack, 'Certificate', certificateArn) }
        : undefined,
    table: tableName ? Table.fromTableAttributes(stack, 'Table', { tableName, tableStreamArn }) : undefined,
    bucket: bucket ? Bucket.fromBucketName(stack, 'Bucket', bucket) : undefined,
    key: keyArn ? Key.fromKeyArn(stack, 'Key', keyArn) : undefined,
  });
}

function createFleet(stack: Stack, controlPlane: ControlPlane, settings: Settings): AgentFleet {
  // Public subnets need no NAT gateway, which would cost more than the control plane.
  const subnetConfiguration = [{ name: 'Hosts', subnetType: ec2.SubnetType.PUBLIC }];
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, natGateways: 0, subnetConfiguration });
  accept(
    vpc,
    'VPC7',
    'Only the hosts may connect to each other. Flow logs are for an app that opens ports, in its own VPC.',
  );
  return new AgentFleet(stack, 'Fleet', {
    controlPlane,
    vpc,
    minCapacity: settings.nodes,
    maxCapacity: settings.maxNodes,
    instanceTypes: settings.instanceTypes.map((name) => new ec2.InstanceType(name)),
    cpuCredits: settings.cpuCredits,
    spot: settings.spot,
    sessionManager: settings.sessionManager,
    cloudWatchLogs: settings.cloudWatchLogsDays !== false && { retention: settings.cloudWatchLogsDays },
    java: settings.java || undefined,
    vault: settings.vaultAddress ? { address: settings.vaultAddress } : undefined,
    plugins: settings.rawExec ? { raw_exec: { config: { enabled: true } } } : undefined,
  });
}

/** A control plane, and a fleet in a VPC of its own. `firstDeploy` is undefined where the account was not asked. */
export function createStack(app: App, settings: Settings, firstDeploy?: boolean): Stack {
  const stack = new Stack(app, settings.cluster, { description: STACK_DESCRIPTION });
  // The next deploy compares its file with this.
  stack.addMetadata('DroverSettings', settings);
  const controlPlane = createControlPlane(stack, settings, firstDeploy);
  const fleet = createFleet(stack, controlPlane, settings);
  const { efs } = settings;
  const fileSystem =
    efs && new SharedFileSystem(stack, 'Efs', { fleets: [fleet], ...(efs !== true && { fileSystemId: efs }) });

  const fetching = ({ secretArn }: ISecret) =>
    `aws secretsmanager get-secret-value --region ${stack.region} --secret-id ${secretArn} --query SecretString --output text`;
  const outputs = {
    Address: controlPlane.address,
    Issuer: controlPlane.issuer,
    SetAddress: `export DROVER_ADDR=${controlPlane.address}`,
    SetToken: `export DROVER_TOKEN=$(${fetching(controlPlane.managementToken)})`,
    FetchJoinToken: fetching(controlPlane.joinToken),
    TableName: controlPlane.shared.functions.storage.table.tableName,
    BucketName: controlPlane.shared.functions.storage.bucket.bucketName,
    KeyArn: controlPlane.shared.functions.storage.key.keyArn,
    GroupName: fleet.group.autoScalingGroupName,
    ...(fleet.taskLogs && { TaskLogGroup: fleet.taskLogs.logGroupName }),
    ...(fileSystem && { FileSystemId: fileSystem.fileSystemId }),
    ...(controlPlane.domainName && { DomainTarget: controlPlane.domainName.regionalDomainName }),
  };
  for (const [name, value] of Object.entries(outputs)) new CfnOutput(stack, name, { value });
  return stack;
}

/** For a template that was not compared with the deployed stack. CloudFormation checks rules before it changes anything. */
export function refuseUnlessTold(stack: Stack): void {
  const told = new CfnParameter(stack, 'SkipChecks', { default: 'false', allowedValues: ['true', 'false'] });
  new CfnRule(stack, 'SettingsWereChecked').addAssertion(
    Fn.conditionEquals(told.valueAsString, 'true'),
    'This template was not compared with the deployed cluster, so it could drop a setting. Run cdk deploy with credentials and without --exclusively, or set the parameter SkipChecks to true.',
  );
}
