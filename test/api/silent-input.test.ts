import { expect, test } from 'vitest';
import { apiForTest, refused } from './api.ts';

test.each(['', ' \n', '# node { policy = "read" }', '{}'])('the empty policy %j is refused', async (Rules) => {
  const { send } = await apiForTest({ acl: true });
  expect(await send('PUT /v1/acl/policy/p', { Rules })).toEqual(refused(400, /the policy is empty/));
});

test('a NUL is refused in the meta of a dispatch, a node and a namespace', async () => {
  const { send, run, world } = await apiForTest();
  const { id } = await world.addNode();
  await run('encode', {}, { Type: 'batch', ParameterizedJob: { MetaOptional: ['k'] } });
  for (const path of ['job/encode/dispatch', `client/metadata?node_id=${id}`, 'namespace/team']) {
    expect(await send(`PUT /v1/${path}`, { Meta: { k: 'a\0b' } }), path).toEqual(refused(400, /NUL/));
  }
});

test('a schedule that has run out draws a warning, and one that is off may fit no date', async () => {
  const { run } = await apiForTest();
  const warnings = async (Periodic) => (await run('a', {}, { Type: 'batch', Periodic })).Warnings;
  expect(await warnings({ Specs: ['0 0 1 1 * 2020'] })).toContain('the schedule has no time ahead');
  expect(await warnings({ Specs: ['0 0 29 2 *'] })).toBe('');
  expect(await warnings({ Specs: ['0 0 30 2 *'], Enabled: false })).toBe('');
});
