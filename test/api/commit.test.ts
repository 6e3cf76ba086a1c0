import { expect, test } from 'vitest';
import { apiForTest, submission } from './api.ts';

test("each change by an operator is committed under its token's name, with no secret", async () => {
  const api = await apiForTest({ acl: true });
  const { id: node } = await api.world.addNode();
  const { SecretID: token, AccessorID } = await api.ok('PUT /v1/acl/token', { Type: 'management', Name: 'pipeline' });
  const codesOf = async (line, body?) => {
    api.logged.length = 0;
    await api.send(line, body, { token });
    const changes = api.logged
      .map((each) => JSON.parse(each))
      .flatMap(([message, fields]) => (message === 'change' ? fields : []));
    for (const { by } of changes) expect(by).toEqual({ kind: 'token', accessorId: AccessorID, name: 'pipeline' });
    expect(api.logged.join()).not.toMatch(new RegExp(`${token}|hush`));
    await api.world.settle();
    return changes.map(({ code }) => code).join();
  };
  const newest = async (list) => (await api.get(`/v1/job/web/${list}`)).at(-1).ID;
  const Update = { Canary: 1 };

  const steps = [
    ['job.submit', 'PUT /v1/jobs', submission('web', { Update })],
    ['job.scale', 'PUT /v1/job/web/scale', { Target: { Group: 'g' }, Count: 2 }],
    ['job.submit', 'PUT /v1/jobs', submission('web', { Update, image: 'two' })],
    ['deployment.pause', async () => `PUT /v1/deployment/pause/${await newest('deployments')}`, { Pause: true }],
    ['deployment.promote', async () => `PUT /v1/deployment/promote/${await newest('deployments')}`, { All: true }],
    ['deployment.fail', async () => `PUT /v1/deployment/fail/${await newest('deployments')}`],
    ['job.revert', 'PUT /v1/job/web/revert', { JobVersion: 0 }],
    ['job.mark-stable', 'PUT /v1/job/web/stable', { JobVersion: 0 }],
    ['job.evaluate', 'PUT /v1/job/web/evaluate'],
    ['allocation.signal', async () => `PUT /v1/client/allocation/${await newest('allocations')}/signal`],
    ['allocation.stop', async () => `PUT /v1/allocation/${await newest('allocations')}/stop`],
    ['job.purge', 'DELETE /v1/job/web?purge=true'],
    ['job.collect', 'PUT /v1/system/gc'],
    ['variable.put', 'PUT /v1/var/db', { Items: { password: 'hush' } }],
    ['', 'PUT /v1/var/db', { Items: { password: 'hush' } }],
    ['variable.delete', 'DELETE /v1/var/db'],
    ['namespace.apply', 'PUT /v1/namespace/a'],
    ['pool.apply', 'PUT /v1/node/pool/a'],
    ['pool.join-token', 'PUT /drover/v1/node/pool/a/join-token'],
    ['policy.apply', 'PUT /v1/acl/policy/a', { Rules: 'node { policy = "read" }' }],
    ['token.create', 'PUT /v1/acl/token', { Type: 'client', Policies: ['a'] }],
    ['scheduler.configure', 'PUT /v1/operator/scheduler/configuration'],
    ['node.disable', `PUT /v1/node/${node}/eligibility`, { Eligibility: 'ineligible' }],
    ['node.drain', `PUT /v1/node/${node}/drain`, { DrainSpec: {} }],
    ['node.retire', `PUT /v1/node/${node}/purge`],
  ];
  for (const [code, line, body] of steps)
    expect(await codesOf(typeof line === 'string' ? line : await line(), body)).toBe(code);
});
