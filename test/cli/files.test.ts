import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readJobFile } from '../../src/jobspec/job-file.ts';
import { scratchForTest } from '../support/scratch.ts';
import { drover } from './drover.ts';
import { refusal, scriptedApi } from './scripted-api.ts';

function files(contents: Record<string, string | Buffer>) {
  const directory = scratchForTest();
  for (const [name, content] of Object.entries(contents)) writeFileSync(join(directory, name), content);
  return (name) => join(directory, name);
}

const job = (task = '', head = '') => `${head}
job "web" {
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "true" }
      ${task}
    }
  }
}
`;
const OLD_SPELLING = 'resources { cpu = 100, memory = 64 }';
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

describe('job validate', () => {
  test('needs no cluster, goes on past bad files, and ends with a count', async () => {
    const path = files({ ready: job(), warned: job(OLD_SPELLING), misspelt: job('usr = "me"') });
    const { code, stdout } = await drover(['job', 'validate', ...['ready', 'misspelt', 'absent', 'warned'].map(path)]);
    expect(code).toBe(1);
    expect(stdout.match(/^[a-z]+/gm)).toEqual(['ready', 'refused', 'refused', 'warned']);
    expect(stdout).toMatch(/misspelt:7:7: error: .*"user".*\n +7 \| +usr = "me"\n +\| +\^\^\^/);
    expect(stdout).toContain('absent: there is no such file');
    expect(stdout).toMatch(/\n4 files: 1 ready, 1 warned, 2 refused\n$/);
  });

  test('warnings alone exit 0', async () => {
    expect((await drover('job validate -', { input: job(OLD_SPELLING) })).code).toBe(0);
  });

  test('a schedule whose years are over draws a warning at its place', async () => {
    const periodic = (year) => job().replace('{', `{\ntype = "batch"\nperiodic { crons = ["0 0 1 1 * ${year}"] }`);
    const validate = async (year) => (await drover('job validate -', { input: periodic(year) })).stdout;
    expect(await validate(2020)).toMatch(/:\d+:1: warning: .*the schedule has no time ahead/);
    expect(await validate(2999)).toContain('1 ready');
  });

  test('endless input is refused', async () => {
    expect((await drover('job validate /dev/zero')).stdout).toContain('it is larger than');
  });
});

describe('job run', () => {
  test('--output takes variables from options, then files, then the environment, and calls no cluster', async () => {
    const declared = ['a', 'b', 'c'].map((name) => `variable "${name}" {}`).join('\n');
    const path = files({ vars: utf16('a = "file"\r\nb = "file"'), note: 'from disk' });
    const input = job(`meta { all = "\${var.a} \${var.b} \${var.c} \${file("${path('note')}")}" }`, declared);
    const env = { NOMAD_VAR_a: 'env', NOMAD_VAR_b: 'env', NOMAD_VAR_c: 'env' };
    const { stdout } = await drover(`job run -output -var a=x=y -var-file ${path('vars')} -`, { input, env });
    expect(JSON.parse(stdout).Job.TaskGroups[0].Tasks[0].Meta).toEqual({ all: 'x=y file env from disk' });
  });

  test.each([
    ['HCL', 'a = "lost"\nb = <<EOT\n$${x}/\nEOT\nd = [1, 2]\n'],
    ['JSON', '{ "a": "lost", "b": "${x}\\/\\n", "d": [1,\n 2] }'],
  ])('keeps each value that counted, once, from options, the environment and a file in %s', async (_, vars) => {
    const declared = ['a', 'b', 'c', 'd'].map((name) => `variable "${name}" {}`).join('\n');
    const input = job('meta { all = jsonencode([var.a, var.b, var.c, var.d]) }', declared);
    const env = { NOMAD_VAR_a: 'env', NOMAD_VAR_b: 'env', NOMAD_VAR_c: 'env', NOMAD_VAR_other: 'secret' };
    const api = await scriptedApi({ 'PUT /v1/jobs': {} });
    await api.drover(`job run -var a=flag -var-file ${files({ vars })('vars')} -`, { input, env });
    const { Job, Submission } = api.seen[0].body;
    expect(Submission.VariableFlags).toEqual({ a: 'flag', c: 'env' });
    const content = `${Submission.Variables}\na = "flag"\nc = "env"`;
    const again = readJobFile(Submission.Source, { filename: 'kept', varFiles: [{ filename: 'vars', content }] });
    expect(Job).toMatchObject(again.job);
  });

  test('an invalid job is located in its file, and never sent', async () => {
    const api = await scriptedApi({});
    const { code, stderr } = await api.drover('job run -', { input: job('kill_timeout = "soon"') });
    expect(code).toBe(1);
    expect(stderr).toMatch(/^standard input:7:\d+: error: /);
    expect(api.seen).toEqual([]);
  });

  test("a warning is shown once though the server repeats it, and the server's own are shown too", async () => {
    const input = job(OLD_SPELLING);
    const [, warning] = /warning: (.*)/.exec((await drover('job validate -', { input })).stdout);
    const api = await scriptedApi({ 'PUT /v1/jobs': { Warnings: `2 warnings:\n\n* ${warning}\n* Something else` } });
    const { stderr } = await api.drover('job run -', { input });
    expect(stderr.split(warning)).toHaveLength(2);
    expect(stderr).toMatch(/\^\nWarning: Something else\n$/);
  });
});

test('job init writes a job that is ready, and never overwrites a file', async () => {
  const path = files({ mine: 'keep' });
  expect((await drover(['job', 'init', path('new')])).code).toBe(0);
  expect((await drover(['job', 'validate', path('new')])).stdout).toContain('1 ready');
  expect((await drover(['job', 'init', path('mine')])).stderr).toContain('already exists');
  expect(readFileSync(path('mine'), 'utf8')).toBe('keep');
});

describe('other files', () => {
  const pool = { Name: 'gpu', Meta: { team: 'ml' }, SchedulerConfiguration: { SchedulerAlgorithm: 'spread' } };

  test.each([
    ['HCL', 'node_pool "gpu" {\n meta { team = "ml" }\n scheduler_config { scheduler_algorithm = "spread" }\n}'],
    ["the API's JSON", JSON.stringify({ ...pool, ModifyIndex: 7, NodeIdentityTTL: '' })],
  ])('a node pool is read from %s', async (_, text) => {
    const api = await scriptedApi({ 'PUT /v1/node/pools': null });
    await api.drover('node pool apply -', { input: utf16(text) });
    expect(api.seen[0].body).toEqual(pool);
  });

  test.each([
    ['node pool apply -', 'node_pool "a" {}\nnode_pool "b" {}', /one node_pool/],
    ['node pool apply -', 'node_pool "a" { descripton = "x" }', /descripton/],
    ['namespace apply -', 'name = "a"\nqouta = "small"', /qouta/],
    [
      'quota apply -',
      'name = "a"\nlimit {\nregion = "global"\nregion_limit {\nstorage { variables = 1 }\n}\n}',
      /enforce storage/,
    ],
    ['quota apply -', 'name = "a"\nlimit {\nregion = "global"\nregion_limit { memmory = 1 }\n}', /memmory/],
    ['namespace apply -', 'name = ', /standard input:1:/],
    ['var put db -', 'items { pin = 0123 }', /Items: every value must be a quoted string/],
    ['var put db key=-', Buffer.from([0xff]), /not UTF-8/],
    ['var put db key=-', Buffer.from('no mark', 'utf16le'), /standard input: it holds a NUL/],
    ['acl policy apply p -', Buffer.from('# caf\xe9', 'latin1'), /standard input: this is not valid UTF-8/],
    ['var put db a=- b=-', '', /only once/],
  ])('`%s` refuses what it would otherwise drop or alter (%#)', async (command, input, cause) => {
    expect(await drover(command, { input })).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  });

  test('a variable is read as Nomad prints it, whatever its keys and however it was saved', async () => {
    const lines = [
      'path = "db"',
      'modify_index = 9 # Set by server',
      'items = {',
      '     1x = "\\x01\\a"',
      '  a.b c = "${a\\"b}"',
      '}',
    ];
    const api = await scriptedApi({ 'PUT /v1/var/db': null });
    await api.drover('var put -', { input: utf16(`${lines.join('\r\n')}\r\n`) });
    expect(api.seen).toMatchObject([{ query: { cas: '0' } }]);
    expect(api.seen[0].body.Items).toEqual({ '1x': '\u0001\u0007', 'a.b c': '${a"b}' });
  });

  test("a variable's items come from a file, from other files and from the command line, unaltered but for a byte-order mark", async () => {
    const path = files({ spec: 'path = "app/db"\nitems {\n a = "old"\n __proto__ = "kept"\n}', key: '\ufeffx\r\n' });
    const api = await scriptedApi({ 'PUT /v1/var/app/db': null });
    await api.drover(`var put @${path('spec')} a=\\@new key=@${path('key')} piped=-`, { input: utf16('in') });
    expect(api.seen[0].query).toEqual({ cas: '0' });
    expect(Object.entries(api.seen[0].body.Items)).toEqual([
      ['a', '@new'],
      ['__proto__', 'kept'],
      ['key', 'x\r\n'],
      ['piped', 'in'],
    ]);
  });

  test("the server's error in a policy names the file", async () => {
    const path = files({ 'p.hcl': '' });
    const api = await scriptedApi({ 'PUT /v1/acl/policy/p': refusal(400, 'Rules:1:1: the policy is empty') });
    expect((await api.drover(`acl policy apply p ${path('p.hcl')}`)).stderr).toContain(`${path('p.hcl')}:1:1: the`);
  });

  test('a conflict gives the index to use, and none of the stored secrets', async () => {
    const stored = JSON.stringify({ ModifyIndex: 42, Items: { password: 'hunter2' } });
    const api = await scriptedApi({ 'PUT /v1/var/db': refusal(409, stored) });
    expect((await api.drover('var put db a=b')).stderr).toBe(
      'Error: Conflict: variable "db" already exists. To go ahead anyway, pass --check-index 42\n',
    );
  });
});
