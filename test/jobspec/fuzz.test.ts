import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readDocument } from '../../src/jobspec/document.ts';
import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { Job } from '../../src/model/job.ts';
import { check, fixture, jobFile, read, stored } from './files.ts';

const settings = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 200) };

const TOKENS = [
  ...'{}[]()"=,.:?*-!\\#\n\r\t\0é',
  ...['${', '%{', '~}', '$${', '<<E\n', '<<-E\n', '\nE\n', '/*', '=>', '...', '[*]', '\ud800', '\ufeff'],
  ...[' for ', ' in ', ' if ', 'endif', 'dynamic ', 'content ', 'var.', 'local.', 'null', '1e999', '__proto__'],
];
const edit = fc.record({ at: fc.nat(), cut: fc.nat(12), token: fc.constantFrom('', ...TOKENS) });
const edited = (text, { at, cut, token }) => {
  const start = at % (text.length + 1);
  return text.slice(0, start) + token + text.slice(start + cut);
};

/** A job that can be stored, or errors that point into the file. Anything thrown fails the test. */
function expectJobOrLocatedError(content) {
  const { job, diagnostics } = check(content);
  if (job) expect(Job.safeParse(JSON.parse(JSON.stringify(job))).error).toBeUndefined();
  else expect(diagnostics.map(({ level }) => level)).toContain('error');
  const lines = Buffer.from(content)
    .toString()
    .split(/[\r\n]/).length;
  expect(diagnostics.filter(({ line, column }) => !(line >= 1 && line <= lines && column >= 1))).toEqual([]);
}

test.each(['language.nomad.hcl', 'service.nomad.hcl', 'language.json'])('%s, damaged', (name) => {
  const text = fixture(name);
  const damaged = fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => edits.reduce(edited, text));
  fc.assert(fc.property(damaged, expectJobOrLocatedError), settings);
});

test('any bytes, and any run of tokens', () => {
  const soup = fc.array(fc.constantFrom('a = ', 'job "a" ', ...TOKENS), { maxLength: 20 }).map((all) => all.join(''));
  const property = fc.property(fc.oneof(soup, fc.uint8Array()), (content) => {
    expectJobOrLocatedError(content);
    const document = readDocument(content, 'settings');
    expect(document.ok || document.errors.length > 0).toBe(true);
  });
  fc.assert(property, settings);
});

test('any function with any arguments', () => {
  const names = new Set(fixture('expressions.json').match(/\b[a-z][a-z\d_]+(?=\()/g));
  const leaf = fc.constantFrom(
    ...['null', 'true', '0', '-1', '2', '0.5', '1e300', '1e-300', '[]', '{}', '[1, "a", null]', '{ a = [1] }'],
    ...['""', '"a"', '"%d%s"', '"%5.2f"', '"("', '"10.0.0.0/8"', '"::/0"', '"9999-12-31T23:59:59Z"', '"999999h"'],
  );
  const { call } = fc.letrec((tie) => {
    const operand = fc.oneof({ maxDepth: 2 }, leaf, leaf, leaf, tie('call'));
    return {
      call: fc.oneof(
        fc.tuple(fc.constantFrom(...names), fc.array(operand, { maxLength: 3 })).map(([f, args]) => `${f}(${args})`),
        fc.tuple(operand, fc.constantFrom('+', '*', '/', '%', '==', '? [] :'), operand).map((all) => all.join(' ')),
      ),
    };
  });
  const file = call.filter((text) => !text.includes('bcrypt')).map((a) => jobFile({ task: `env { A = ${a} }` }));
  fc.assert(fc.property(file, expectJobOrLocatedError), { ...settings, numRuns: settings.numRuns * 5 });
});

test('any value in any field of a submitted job', () => {
  const whole = JSON.stringify(stored(fixture('service.nomad.hcl')));
  const fields = [...whole.matchAll(/"\w+":/g)].length;
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(-1, 0, 1e30, '', [null], [{}], {}, '\ud800'));
  const property = fc.property(fc.nat(fields), value, (target, replacement) => {
    let seen = 0;
    const prepared = prepareJob(JSON.parse(whole, (_, original) => (seen++ === target ? replacement : original)));
    if (prepared.ok) expect(Job.safeParse(prepared.job).error).toBeUndefined();
    else expect(prepared.problems).not.toEqual([]);
  });
  fc.assert(property, settings);
});

test('any text survives being written as a string', () => {
  const escaped = (text) =>
    text.replace(/["\\\p{Cc}$%]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const property = fc.property(fc.string({ unit: 'binary' }), (text) => {
    expect(read(`job "j" { name = "${escaped(text)}" }`).Name).toBe(text.normalize());
  });
  fc.assert(property, settings);
});
