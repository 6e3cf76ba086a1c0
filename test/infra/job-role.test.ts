import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, test } from 'vitest';
import { ControlPlane, JobRole } from '../../infra/index.ts';
import { clusterWithNode, jobWith, ROLE } from '../identity/cluster.ts';
import '../identity/quick-keys.ts';
import { wouldTrust } from '../identity/trust.ts';
import { newApp, propertiesOf } from './synthesize.ts';

const ISSUER = 'https://abc.execute-api.us-east-1.amazonaws.com';

const app = newApp();
const [home, team] = [new Stack(app, 'Cluster'), new Stack(app, 'Team')];
const controlPlane = new ControlPlane(home, 'Drover');
const ROLES = { job: { job: 'web' }, task: { job: 'web', group: 'g', task: 't' }, odd: { job: 'a:b' } };
for (const [roleName, props] of Object.entries(ROLES))
  new JobRole(team, roleName, { controlPlane, roleName, ...props });
const [ofHome, ofTeam] = [Template.fromStack(home), Template.fromStack(team)];

/** A value of the team's template, as CloudFormation would fill it in. */
function deployed(value) {
  if (typeof value === 'string') return value;
  const [[name, args]] = Object.entries(value);
  if (name === 'Fn::Join') return args[1].map(deployed).join(args[0]);
  if (name === 'Fn::Select') return deployed(args[1])[args[0]];
  if (name === 'Fn::Split') return deployed(args[1]).split(args[0]);
  return args.includes('ApiEndpoint') ? ISSUER : `arn:aws:iam::123456789012:oidc-provider/${ISSUER.slice(8)}`;
}

test('the cluster gets one provider, made after its gateway, for the issuer that its functions sign as', () => {
  const [provider, ...others] = Object.values(ofHome.findResources('AWS::IAM::OIDCProvider'));
  expect([provider.Properties.ClientIdList, others]).toEqual([['sts.amazonaws.com'], []]);
  const ofIssuer = { Properties: { ApiId: { Ref: provider.Properties.Url['Fn::GetAtt'][0] } } };
  const gateway = ['Stage', 'Route'].flatMap((type) =>
    Object.keys(ofHome.findResources(`AWS::ApiGatewayV2::${type}`, ofIssuer)),
  );
  expect(gateway).toContainEqual(expect.stringContaining('wellknown'));
  expect(provider.DependsOn).toEqual(expect.arrayContaining(gateway));
  const signers = propertiesOf(ofHome, 'AWS::Lambda::Function').filter(({ Description }) =>
    /: (api|sync)$/.test(Description),
  );
  expect(signers.map(({ Environment }) => Environment.Variables.DROVER_ADDRESS)).toEqual(
    Array(2).fill(provider.Properties.Url),
  );
  expect(Object.values(ofTeam.toJSON().Resources).map(({ Type }) => Type)).toEqual(Array(3).fill('AWS::IAM::Role'));
});

test('only `sync` may decrypt a signing key', () => {
  const decrypters = propertiesOf(ofHome, 'AWS::IAM::Policy').flatMap(({ Roles, PolicyDocument }) =>
    PolicyDocument.Statement.filter(
      ({ Action, Condition }) =>
        [Action].flat().includes('kms:Decrypt') &&
        // A volume's key is used by EC2 alone, which gives no plaintext back.
        !JSON.stringify(Condition?.StringEquals?.['kms:ViaService'] ?? '').includes('"ec2.') &&
        Condition?.StringNotLike?.['kms:EncryptionContext:drover:data-key'] !== 'signing/*',
    ).map(() => Roles[0].Ref),
  );
  expect(decrypters).toEqual([expect.stringMatching(/^DroversyncRole/)]);
});

test("a trust policy takes its job's tokens and its children's, and no other job's however that is named", async () => {
  const { platform, world, ok, started, tokenOf, keySet } = await clusterWithNode();
  platform.settings.issuer = ISSUER;
  const policies = propertiesOf(ofTeam, 'AWS::IAM::Role').map(({ RoleName, AssumeRolePolicyDocument }) => [
    RoleName,
    JSON.parse(deployed(AssumeRolePolicyDocument)),
  ]);
  const provider = { issuer: ISSUER, clientIds: ['sts.amazonaws.com'], keySet: await keySet() };
  async function rolesOf(allocId, { identity = 'aws', task = 't' } = {}) {
    const token = await tokenOf(allocId, identity, { task });
    const verdicts = await Promise.all(
      policies.map(([, policy]) => wouldTrust(policy, token, { ...provider, now: world.now })),
    );
    return policies.filter((_, at) => verdicts[at]).map(([name]) => name);
  }
  const submission = (ID, job = {}, group = 'g', Name = 't') => {
    const body = jobWith(ID, { Name, Meta: { drover_aws_role: ROLE } }, job);
    body.Job.TaskGroups[0].Name = group;
    return body;
  };
  const run = (...job) => started('PUT /v1/jobs', submission(...job));

  await ok('PUT /v1/jobs', submission('web', { Type: 'batch', ParameterizedJob: {} }));
  const child = await started('PUT /v1/job/web/dispatch', { IdPrefixTemplate: 'x:y' });
  expect(await rolesOf(child)).toEqual(['job', 'task']);
  expect(await rolesOf(child, { identity: 'default' })).toEqual([]);
  expect(await rolesOf(await run('a:b'))).toEqual(['odd']);
  await ok('DELETE /v1/job/web?purge=true');
  await ok('PUT /v1/jobs', submission('web', { Type: 'batch', Periodic: { Specs: ['0 3 * * *'] } }, 'g:t'));
  expect(await rolesOf(await started('PUT /v1/job/web/periodic/force'))).toEqual(['job']);

  await ok('PUT /v1/namespace/other', {});
  const strangers = [
    ...['web2', 'Web', 'web:g', 'web:g:t', 'web/periodic-1', 'web/dispatch-1-abcdef01', 'we*', '*'].map((id) => [id]),
    ['a', {}, 'b'],
    ['claims-a-parent', { ParentID: 'web' }],
    ['claims-a-name', { Name: 'web' }],
    ['claims-a-region', { Region: 'global:default:web:g:t' }],
    ['web', { Namespace: 'other' }],
  ];
  for (const job of strangers) expect(await rolesOf(await run(...job)), JSON.stringify(job)).toEqual([]);
});

test.each([
  [{ job: 'web-*' }, 'cannot hold "*"'],
  [{ job: '' }, 'not empty'],
  [{ job: home.stackId }, 'plain text'],
  [{ job: 'web', task: 't' }, 'needs its group'],
  [{ job: 'web', namespace: 'a:b' }, 'name of a namespace'],
])('a role for %j is refused', (props, cause) => {
  expect(() => new JobRole(new Stack(newApp(), 'Bad'), 'Role', { controlPlane, ...props })).toThrow(cause);
});
