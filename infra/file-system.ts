import { Arn, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as efs from 'aws-cdk-lib/aws-efs';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { CLUSTER_TAG } from '../src/platform/volumes.ts';
import type { AgentFleet } from './agent-fleet.ts';
import { KEPT_UNLESS_ROLLED_BACK } from './protection.ts';

const CLIENT_ACTIONS = ['ClientMount', 'ClientWrite', 'ClientRootAccess'].map((name) => `elasticfilesystem:${name}`);

export interface SharedFileSystemProps {
  /** The fleets whose hosts may mount it, all in one VPC. */
  readonly fleets: readonly [AgentFleet, ...AgentFleet[]];
  /** Where its mount targets go, one in each zone. Every zone that has hosts needs one. By default, private subnets if there are any. */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** A retained file system, which has no mount targets, to use in place of a new one. */
  readonly fileSystemId?: string;
}

/** The EFS file system on which `volume create` makes access points. It costs nothing while empty, and outlives its stack. */
export class SharedFileSystem extends Construct {
  readonly fileSystemId: string;

  constructor(scope: Construct, id: string, { fleets, vpcSubnets, fileSystemId }: SharedFileSystemProps) {
    super(scope, id);
    const [{ controlPlane, vpc }] = fleets;
    this.fileSystemId = fileSystemId ?? this.create(controlPlane.shared.functions.clusterName);
    controlPlane.useFileSystem(this.fileSystemId);

    const description = 'Mount targets of the Drover file system';
    const group = new ec2.SecurityGroup(this, 'SecurityGroup', { vpc, description, allowAllOutbound: false });
    for (const [position, { subnetId }] of vpc.selectSubnets({ ...vpcSubnets, onePerAz: true }).subnets.entries()) {
      const securityGroups = [group.securityGroupId];
      new efs.CfnMountTarget(this, `Target${position + 1}`, {
        fileSystemId: this.fileSystemId,
        subnetId,
        securityGroups,
      });
    }
    const name = { service: 'elasticfilesystem', resource: 'file-system', resourceName: this.fileSystemId };
    const resourceArns = [Arn.format(name, Stack.of(this))];
    for (const fleet of fleets) {
      group.connections.allowFrom(fleet, ec2.Port.NFS, 'Drover hosts');
      iam.Grant.addToPrincipal({ grantee: fleet, actions: CLIENT_ACTIONS, resourceArns });
    }
  }

  private create(clusterName: string): string {
    // A file system that has a policy admits no anonymous client. So a task that reaches a mount target cannot mount it.
    const onlyTls = new iam.PolicyStatement({
      effect: iam.Effect.DENY,
      principals: [new iam.AnyPrincipal()],
      actions: CLIENT_ACTIONS,
      conditions: { Bool: { 'aws:SecureTransport': 'false' } },
    });
    const fileSystem = new efs.CfnFileSystem(this, 'FileSystem', {
      encrypted: true,
      throughputMode: 'elastic',
      fileSystemPolicy: new iam.PolicyDocument({ statements: [onlyTls] }),
      fileSystemTags: [{ key: CLUSTER_TAG, value: clusterName }],
    });
    fileSystem.applyRemovalPolicy(KEPT_UNLESS_ROLLED_BACK);
    return fileSystem.ref;
  }
}
