import { Template } from 'aws-cdk-lib/assertions';
import { expect, it } from 'vitest';
import { flatten, propertiesOf, stackWith } from './synthesize.ts';

const plain = Template.fromStack(stackWith());
const shared = Template.fromStack(stackWith({ efs: true }));

const statements = propertiesOf(shared, 'AWS::IAM::Policy').flatMap(({ Roles, PolicyDocument }) =>
  PolicyDocument.Statement.flatMap((each) =>
    [each.Action].flat().map((action) => ({ role: flatten(Roles[0]), action, ...each })),
  ),
);
const whoMay = (action) => [...new Set(statements.filter((each) => each.action === action).map(({ role }) => role))];

it('lets one function attach and detach, another create and delete, and hosts only mount', () => {
  for (const action of ['AttachVolume', 'DetachVolume'])
    expect(whoMay(`ec2:${action}`)).toEqual(['<ControlPlanescheduleRole>']);
  for (const action of ['CreateVolume', 'DeleteVolume'])
    expect(whoMay(`ec2:${action}`)).toEqual(['<ControlPlaneapiRole>']);
  const ofHosts = statements.filter(({ role, action }) => role === '<FleetRole>' && /^(ec2|elasticf|kms)/.test(action));
  expect(ofHosts.map(({ action }) => action.split(':')[1])).toEqual(['ClientMount', 'ClientWrite', 'ClientRootAccess']);
});

it("allows no change without the cluster's tag, and no tagging of what exists", () => {
  const changes = statements.filter(({ action }) => /^(ec2|elasticfilesystem):(?!Describe|Client)/.test(action));
  expect(changes.length).toBeGreaterThan(10);
  for (const { action, Condition } of changes) {
    const wanted = /Tag/.test(action) ? /:CreateAction"/ : /"aws:(Resource|Request)Tag\/drover:cluster":"Drover"/;
    expect(JSON.stringify(Condition.StringEquals), action).toMatch(wanted);
  }
});

it('lends any key but the root key only to EC2, and only if it has the tag', () => {
  const others = statements.filter(
    ({ action, Resource }) => action.startsWith('kms:') && flatten(Resource) !== '<ControlPlaneStorageRootKey>',
  );
  expect(new Set(others.map(({ role }) => role))).toEqual(
    new Set(['<ControlPlaneapiRole>', '<ControlPlanescheduleRole>']),
  );
  for (const { Condition } of others)
    expect(Object.keys(Condition.StringEquals)).toEqual(['aws:ResourceTag/drover:cluster', 'kms:ViaService']);
});

it('tags hosts, and leaves every volume out of the stack, so that neither destroy nor scale-in takes one', () => {
  const [{ Tags }] = propertiesOf(plain, 'AWS::AutoScaling::AutoScalingGroup');
  expect(Tags).toContainEqual({ Key: 'drover:cluster', Value: 'Drover', PropagateAtLaunch: true });
  const [{ LaunchTemplateData }] = propertiesOf(plain, 'AWS::EC2::LaunchTemplate');
  expect(LaunchTemplateData.BlockDeviceMappings.map(({ DeviceName }) => DeviceName)).toEqual(['/dev/xvda']);
  for (const type of ['AWS::EC2::Volume', 'AWS::EFS::FileSystem']) plain.resourceCountIs(type, 0);
  shared.hasResource('AWS::EFS::FileSystem', {
    DeletionPolicy: 'RetainExceptOnCreate',
    UpdateReplacePolicy: 'Retain',
    Properties: { Encrypted: true },
  });
});

it("reaches the file system in each zone, and takes a retained one in a new one's place", () => {
  shared.resourceCountIs('AWS::EFS::MountTarget', 2);
  shared.hasResourceProperties('AWS::EC2::SecurityGroupIngress', { FromPort: 2049, ToPort: 2049 });
  const retained = Template.fromStack(stackWith({ efs: 'fs-0123456789abcdef0' }));
  retained.resourceCountIs('AWS::EFS::FileSystem', 0);
  retained.allResourcesProperties('AWS::EFS::MountTarget', { FileSystemId: 'fs-0123456789abcdef0' });
  const told = propertiesOf(retained, 'AWS::Lambda::Function').flatMap(
    ({ Environment }) => Environment.Variables.DROVER_FILE_SYSTEM ?? [],
  );
  expect(told).toEqual(['fs-0123456789abcdef0']);
});
