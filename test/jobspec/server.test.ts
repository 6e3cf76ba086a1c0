import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { apiForTest, refused } from '../api/api.ts';
import { scratchForTest } from '../support/scratch.ts';
import { errorsOf, fixture, jobFile, read, stored } from './files.ts';

describe('/v1/jobs/parse', () => {
  test('gives the job as written, or with its defaults', async () => {
    const { ok } = await apiForTest();
    const JobHCL = fixture('service.nomad.hcl');
    expect(await ok('PUT /v1/jobs/parse', { JobHCL })).toEqual(read(JobHCL));
    expect(await ok('PUT /v1/jobs/parse', { JobHCL, Canonicalize: true })).toMatchObject(stored(JobHCL));
  });

  test("sees none of the server's files, from the job or from its variables", async () => {
    const { send } = await apiForTest();
    const directory = scratchForTest();
    const path = join(directory, 'secret');
    writeFileSync(path, 'secret');
    const calls = ['file', 'filebase64', 'fileexists', 'abspath', 'pathexpand'].map((name) => `${name}("${path}")`);
    for (const call of [...calls, `fileset("${directory}", "*")`]) {
      const inJob = { JobHCL: jobFile({ job: `meta { a = jsonencode(${call}) }` }) };
      const inVariables = { JobHCL: jobFile({ top: 'variable "a" {}' }), Variables: `a = ${call}` };
      expect(await send('PUT /v1/jobs/parse', inJob)).toEqual(refused(400, 'file system are off here'));
      expect(await send('PUT /v1/jobs/parse', inVariables)).toEqual(refused(400, 'are off here|no function'));
    }
  });

  test("sees none of the server's environment", async () => {
    const { ok } = await apiForTest();
    for (const name of ['NOMAD_VAR_a', 'DROVER_VAR_a', 'SECRET']) vi.stubEnv(name, 'leaked');
    onTestFinished(() => void vi.unstubAllEnvs());
    const JobHCL = jobFile({ top: 'variable "a" { default = "own" }', job: 'meta { a = "${var.a} ${SECRET}" }' });
    expect((await ok('PUT /v1/jobs/parse', { JobHCL })).Meta).toEqual({ a: 'own ${SECRET}' });
  });
});

describe('a submitted job', () => {
  test('that cannot run is refused by name, and nothing is stored', async () => {
    const { send, get } = await apiForTest();
    const Job = read(fixture('integrations.nomad.hcl'));
    expect(await send('PUT /v1/jobs', { Job })).toEqual(refused(400, /Connect is not.*CSI plugins are not/s));
    expect(await get('/v1/jobs')).toEqual([]);
  });

  test('whose driver no node has is accepted, and blocks with that reason', async () => {
    const { ok, world } = await apiForTest();
    await world.addNode();
    expect((await ok('PUT /v1/jobs', { Job: read(jobFile({ driver: 'podman' })) })).Warnings).toContain('"podman"');
    expect(JSON.stringify(await world.reasons('j'))).toContain('podman');
  });

  test("larger than DynamoDB's 400 KB item, even compressed, is stored whole and placed", async () => {
    const { ok, get, world } = await apiForTest();
    await world.addNode();
    const noise = createHash('shake256', { outputLength: 1.5e6 }).update('seed').digest('base64');
    await ok('PUT /v1/jobs', { Job: read(jobFile({ task: `template {;destination = "a";data = "${noise}";}` })) });
    expect((await get('/v1/job/j')).TaskGroups[0].Tasks[0].Templates[0].EmbeddedTmpl === noise).toBe(true);
    expect(world.running('j')).toHaveLength(1);
  });

  test.each(['__proto__', 'constructor', 'a#b', 'a/b', 'a..b', 'a%2Fb', '${a}', '🐄'])(
    'with everything named %s keeps those names as data',
    async (name) => {
      const { ok, get, world } = await apiForTest();
      await world.addNode();
      const id = name.replace('%', '');
      const quote = (text) => JSON.stringify(text).replace('${', '$$${');
      const [quoted, job, task] = [name, id, name.replace('/', '')].map(quote);
      const map = `{ ${quoted} = "kept" }`;
      const Job = read(`job ${job} {
        meta = ${map}
        group ${quoted} {
          network {
            port ${quoted} {}
          }
          task ${task} {
            driver = "raw_exec"
            env    = merge(${map}, jsondecode(jsonencode(${map})))
            config { command = ${map}[${quoted}] }
          }
        }
      }`);
      await ok('PUT /v1/jobs', { Job });
      const path = `/v1/job/${encodeURIComponent(id)}`;
      const { ID, Meta, TaskGroups } = await get(path);
      const kept = [[name, 'kept']];
      expect([ID, Object.entries(Meta), Object.entries(TaskGroups[0].Tasks[0].Env)]).toEqual([id, kept, kept]);
      expect(Object.keys((await get(`${path}/summary`)).Summary)).toEqual([name]);
      expect(await world.live(id)).toMatchObject([{ group: name, ports: [{ label: name }] }]);
    },
  );
});

test('__proto__ is a name like any other in variables, locals, volumes and config', () => {
  const Job = read(
    jobFile({
      top: 'variable "__proto__" { default = "v" };locals { __proto__ = var.__proto__ }',
      group: 'volume "__proto__" { source = local.__proto__ }',
      config: '__proto__ "__proto__" { polluted = true }',
    }),
  );
  expect(JSON.stringify(Job)).toContain('"Volumes":{"__proto__":{"Name":"__proto__","Source":"v"}}');
  expect(JSON.stringify(Job)).toContain('"__proto__":[{"__proto__":[{"polluted":true}]}]');
  expect({}.polluted).toBeUndefined();
});

test.each(['..', 'a/b', 'alloc'])('a task named %s is refused, since its name is a directory', (name) => {
  expect(errorsOf(jobFile().replace('task "t"', `task "${name}"`))).toEqual([expect.stringContaining('a directory')]);
});
