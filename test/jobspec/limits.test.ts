import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { FILE_LIMITS } from '../../src/jobspec/limits.ts';
import { JOB_LIMITS } from '../../src/model/job/limits.ts';
import { scratchForTest } from '../support/scratch.ts';
import { check, errorsOf, jobFile } from './files.ts';

const times = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join(';');
const using = (expression, top = '') => jobFile({ top, task: `env { A = ${expression} }` });
const grown = (first, step, count = 60) =>
  using(
    `length([local.a${count}])`,
    `locals {;${times(count, (n) => `a${count - n} = ${step.replaceAll('X', `local.a${count - n - 1}`)}`)};a0 = ${first};}`,
  );
const TASK = 'driver = "exec";config { command = "a" }';
const many = (block, count, content) =>
  `dynamic "${block}" {;for_each = range(${count});labels = ["n\${${block}.key}"];content {;${content};};}`;

const BOMBS = [
  ['#'.repeat(FILE_LIMITS.bytes + 1), 'larger than the limit of 4 MiB'],
  [using('['.repeat(1e6)), 'nested deeper'],
  [using('"${'.repeat(1e5)), 'nested deeper'],
  ['a {\n'.repeat(1e5), 'nested deeper'],
  ['{"a":'.repeat(1e5), 'nested deeper'],
  [using(`[${'a,'.repeat(FILE_LIMITS.elements)}]`), 'elements'],
  [grown('"ab"', '"${X}${X}"'), 'a text grows'],
  [grown('[1]', '[X, X]'), 'elements'],
  [grown('2', 'X * X'), 'too large'],
  [grown('1', 'X', 5000), 'depend on each other'],
  [using('try([for a in range(999) : [for b in range(999) : range(999)]], "caught")'), 'steps'],
  [using('[for a in range(999) : [for b in range(999) : a / 7]]'), 'steps'],
  [jobFile({ job: many('group', 999, many('task', 999, '')) }), 'steps'],
  [using('setproduct(range(999), range(999), range(999))'), 'steps'],
  [using('range(1025)'), 'at most 1024'],
  [using('format("%999999999s", "a")'), 'a text grows'],
  [using('indent(1e9, "a\\nb")'), 'a text grows'],
  [using('bcrypt("a", 31)'), 'steps'],
  [using(`"a${'\u0301\u0323'.repeat(5e5)}"`), 'accents'],
  [jobFile({ task: `template {;destination = "a";data = "${'{{1}}'.repeat(8e5)}";}` }), 'tokens'],
];

test('a file built to exhaust memory or time is refused within a heap of 192 MiB', () => {
  const directory = scratchForTest();
  const paths = BOMBS.map((_, index) => join(directory, String(index)));
  for (const [index, [text]] of BOMBS.entries()) writeFileSync(paths[index], text);
  const contents = `
    import { readFileSync } from 'node:fs';
    import { checkJobFile } from '../../src/jobspec/check.ts';
    for (const filename of process.argv.slice(2)) {
      const { verdict, diagnostics } = checkJobFile(readFileSync(filename), { filename });
      console.log(verdict, diagnostics[0]?.message);
    }`;
  const outfile = join(directory, 'check.cjs');
  const resolveDir = new URL('.', import.meta.url).pathname;
  buildSync({ stdin: { contents, resolveDir }, bundle: true, platform: 'node', outfile });
  const output = execFileSync(process.execPath, ['--max-old-space-size=192', outfile, ...paths], { encoding: 'utf8' });
  expect(output.trimEnd().split('\n')).toEqual(BOMBS.map(([, cause]) => expect.stringMatching(`^refused .*${cause}`)));
});

test.each([
  ['groups', JOB_LIMITS.groups, (n) => ({ job: many('group', n - 1, `task "t" {;${TASK};}`) })],
  ['tasks', JOB_LIMITS.tasksPerGroup, (n) => ({ group: many('task', n - 1, TASK) })],
  ['instances', JOB_LIMITS.count, (n) => ({ job: `task "u" {;${TASK};}`, group: `count = ${n - 1}` })],
  ['ports', JOB_LIMITS.portsAndCoresPerGroup, (n) => ({ group: `network {;${many('port', n, '')};}` })],
  ['service names', JOB_LIMITS.serviceNamesPerGroup, (n) => ({ group: times(n, (i) => `service { name = "s${i}" }`) })],
  ['characters in an ID', JOB_LIMITS.idCharacters, (n) => ({ job: `id = "${'a'.repeat(n)}"` })],
])('%s: %i pass, and one more is refused with the limit', (_, limit, parts) => {
  expect(errorsOf(jobFile(parts(limit)))).toEqual([]);
  expect(errorsOf(jobFile(parts(limit + 1)))).toEqual([expect.stringContaining(String(limit))]);
});

test("groups times the job's own rules are bounded", () => {
  const rules = (n) => times(n, (i) => `constraint {;attribute = "\${meta.a}";value = "${i}";}`);
  const job = `${many('group', 999, `task "t" {;${TASK};}`)};${rules(101)}`;
  expect(errorsOf(jobFile({ job }))).toEqual([expect.stringContaining(`limit of ${JOB_LIMITS.inheritedRules}`)]);
});

test('a job that is small as a file and over 4 MiB once expanded is refused', () => {
  const task = `env { A = format("%100000s", "") };${TASK}`;
  expect(errorsOf(jobFile({ group: many('task', 50, task) }))).toEqual([expect.stringContaining('limit of 4 MiB')]);
});

test('reading stops after 50 errors, and says so', () => {
  const { diagnostics } = check(jobFile({ job: times(500, (n) => `x${n} = 1`) }));
  expect(diagnostics).toHaveLength(FILE_LIMITS.errors + 1);
  expect(diagnostics.map(({ message }) => message)).toContain('too many errors; the rest is not read');
});

const blocks = (block, count, content) => `dynamic "${block}" {;for_each = range(${count});content {;${content};};}`;
const META = (count) => `meta {;${times(count, (n) => `k${n} = "v"`)};}`;
const CHECK = 'name = "c${check.key}";type = "tcp";interval = "1s";timeout = "1s"';
const SERVICE = 'name = "s";provider = "nomad";address = "127.0.0.1"';

test.each([
  ['20000 in all', 10_000, (count) => ({ job: META(count), group: `task "second" {;${TASK};}` })],
  ['500 services', 500, (count) => ({ group: blocks('service', count, `${SERVICE};port = "\${service.key + 1}"`) })],
  ['500 checks', 500, (count) => ({ group: `service {;${SERVICE};port = "80";${blocks('check', count, CHECK)};}` })],
])('a group is refused past %s, which is all that an agent takes', (cause, most, parts) => {
  expect(check(jobFile(parts(most))).verdict).toBe('ready');
  expect(check(jobFile(parts(most + 1))).diagnostics).toMatchObject([{ message: expect.stringContaining(cause) }]);
});
