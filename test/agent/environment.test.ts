import { describe, expect, it } from 'vitest';
import { taskDirectories } from '../../src/agent/host/layout.ts';
import { taskEnvironment } from '../../src/agent/task/environment.ts';
import { jobOf } from './fake-control-plane.ts';
import { shellTask } from './real-node.ts';

function environmentOf({ Meta = {}, more = '', ownFilesystem = false }) {
  const job = { ...jobOf(shellTask('true', more)), Meta };
  const [group] = job.TaskGroups;
  const node = { id: 'n', meta: { rack: 'r7' }, fingerprint: { attributes: {}, total: {} } };
  const facts = { job, group, node, assignment: { allocId: 'a', index: 0, ports: [] } };
  const inherited = { HOME: '/root', USER: 'root', TMPDIR: '/root/tmp', TZ: 'UTC' };
  const setting = { directories: taskDirectories('/data', 'a', 't'), ownFilesystem, inherited, fromHooks: {} };
  return taskEnvironment(facts, group.Tasks[0], setting).env;
}

describe('meta', () => {
  it("names other meta in any order and spelling, and the task's and the node's variables", () => {
    const Meta = {
      BIN: '${NOMAD_META_APP_ROOT}/bin',
      'app-root': '${NOMAD_TASK_DIR}/${NOMAD_META_v}',
      v: '7-${meta.rack}',
      LIB: '${NOMAD_META_app-root}/lib',
    };
    expect(environmentOf({ Meta, ownFilesystem: true })).toMatchObject({
      NOMAD_META_BIN: '/local/7-r7/bin',
      NOMAD_META_LIB: '/local/7-r7/lib',
    });
  });

  it("names the task's value of a key, and not the job's", () => {
    const env = environmentOf({ Meta: { V: '7', ROOT: 'app-${NOMAD_META_V}' }, more: 'meta { V = "8" }' });
    expect(env.NOMAD_META_ROOT).toBe('app-8');
  });

  it('keeps a name as written in a circle', () => {
    const env = environmentOf({ Meta: { A: 'a${NOMAD_META_A}', B: '${NOMAD_META_C}', C: '${NOMAD_META_B}' } });
    expect([env.NOMAD_META_A, env.NOMAD_META_B]).toEqual(['a${NOMAD_META_A}', expect.stringMatching(/^\$\{NOMAD/)]);
  });

  it('follows a chain of any length, and refuses one that doubles without end', () => {
    const chain = (length, copies) => ({
      ...Object.fromEntries(Array.from({ length }, (_, n) => [`K${n + 1}`, `\${NOMAD_META_K${n}}`.repeat(copies)])),
      K0: 'x',
    });
    expect(environmentOf({ Meta: chain(10_000, 1) }).NOMAD_META_K10000).toBe('x');
    expect(() => environmentOf({ Meta: chain(60, 2) })).toThrow(/makes more than \d+ characters/);
  });
});

it.each([
  ["the agent's user has the agent's", {}, '/root'],
  ['another user leaves it to the driver', { more: 'user = "nobody"' }, undefined],
  ['a sandbox leaves it to the driver', { ownFilesystem: true }, undefined],
  ['a task that sets it has its own', { more: 'user = "nobody"\nenv { HOME = "/srv" }' }, '/srv'],
])('HOME: %s', (_, setting, home) => {
  const { HOME, TZ } = environmentOf(setting);
  expect([HOME, TZ]).toEqual([home, 'UTC']);
});
