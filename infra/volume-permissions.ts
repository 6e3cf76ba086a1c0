import { Aws } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { CLUSTER_TAG } from '../src/platform/volumes.ts';

const KEY_USE = ['kms:CreateGrant', 'kms:Decrypt', 'kms:DescribeKey', 'kms:GenerateDataKeyWithoutPlaintext'];

const arn = (service: string, kind: string) =>
  `arn:${Aws.PARTITION}:${service}:${Aws.REGION}:${kind === 'snapshot' ? '' : Aws.ACCOUNT_ID}:${kind}/*`;

/**
 * What a function may do with EBS and EFS. It changes only what has the cluster's tag, and can put that tag only on what
 * it is making, so it can never take over something of another's.
 */
export function volumeStatements(cluster: string) {
  const [volumes, snapshots, instances] = [arn('ec2', 'volume'), arn('ec2', 'snapshot'), arn('ec2', 'instance')];
  const fileSystems = arn('elasticfilesystem', 'file-system');
  const accessPoints = arn('elasticfilesystem', 'access-point');
  const tagged = { [`aws:ResourceTag/${CLUSTER_TAG}`]: cluster };
  const tagging = { [`aws:RequestTag/${CLUSTER_TAG}`]: cluster };
  const allow = (actions: string[], resources: string[], StringEquals?: Record<string, string | string[]>) =>
    new iam.PolicyStatement({ actions, resources, conditions: StringEquals && { StringEquals } });
  // For a volume under a key of the user's own. The account's default key for EBS needs no permission.
  const usingKeys = (actions: string[]) =>
    allow(actions, [arn('kms', 'key')], { ...tagged, 'kms:ViaService': `ec2.${Aws.REGION}.amazonaws.com` });
  return {
    'volumes.read': [
      // EC2's descriptions take no resource.
      allow(['ec2:DescribeVolumes', 'ec2:DescribeSnapshots', 'ec2:DescribeInstances'], ['*']),
      allow(
        ['elasticfilesystem:DescribeFileSystems', 'elasticfilesystem:DescribeAccessPoints'],
        [fileSystems, accessPoints],
      ),
    ],
    'volumes.manage': [
      allow(['ec2:CreateVolume'], [volumes], tagging),
      allow(['ec2:CreateSnapshot'], [snapshots], tagging),
      allow(['ec2:CreateTags'], [volumes, snapshots], { 'ec2:CreateAction': ['CreateVolume', 'CreateSnapshot'] }),
      allow(['ec2:CreateSnapshot', 'ec2:DeleteVolume'], [volumes], tagged),
      allow(['ec2:CreateVolume', 'ec2:DeleteSnapshot'], [snapshots], tagged),
      allow(['elasticfilesystem:CreateAccessPoint'], [fileSystems], { ...tagged, ...tagging }),
      allow(['elasticfilesystem:TagResource'], [fileSystems, accessPoints], {
        'elasticfilesystem:CreateAction': 'CreateAccessPoint',
      }),
      allow(['elasticfilesystem:DeleteAccessPoint'], [accessPoints], tagged),
      usingKeys([...KEY_USE, 'kms:ReEncryptFrom', 'kms:ReEncryptTo']),
    ],
    'volumes.attach': [
      allow(['ec2:AttachVolume', 'ec2:DetachVolume'], [volumes, instances], tagged),
      usingKeys(KEY_USE),
    ],
  };
}
