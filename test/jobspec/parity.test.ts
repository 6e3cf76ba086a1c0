import { constants, generateKeyPairSync, publicEncrypt } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { Job } from '../../src/model/job.ts';
import { check, evaluated, fixture, read, stored } from './files.ts';
import { jobOfExpressions, withoutZeros } from './oracle.ts';

describe('as Nomad 1.11.3 reads it', () => {
  test.each(['language', 'service', 'batch', 'integrations'])('the %s file', (name) => {
    const recorded = JSON.parse(fixture(`${name}.json`));
    expect(withoutZeros(read(fixture(`${name}.nomad.hcl`)))).toEqual(withoutZeros(recorded));
  });

  test.each(JSON.parse(fixture('expressions.json')))('%s', (expression, value) => {
    expect(read(jobOfExpressions([expression])).Meta.e0).toBe(value);
  });
});

test('rsadecrypt undoes PKCS #1 v1.5 encryption', () => {
  const { publicKey: key, privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const cipher = publicEncrypt({ key, padding: constants.RSA_PKCS1_PADDING }, Buffer.from('żółć')).toString('base64');
  const pem = JSON.stringify(privateKey.export({ type: 'pkcs1', format: 'pem' }));
  expect(evaluated(`rsadecrypt("${cipher}", ${pem})`)).toBe('żółć');
});

describe.each(['language', 'service', 'batch'])('the %s job', (name) => {
  const text = fixture(`${name}.nomad.hcl`);

  test('is ready', () => expect(check(text)).toMatchObject({ verdict: 'ready', diagnostics: [] }));

  test("is the same job from Nomad's JSON", () => expect(stored(fixture(`${name}.json`))).toEqual(stored(text)));

  test('once stored, reads back whole and can be submitted again unchanged', () => {
    const json = JSON.parse(JSON.stringify(stored(text)));
    expect(Job.parse(json)).toEqual(json);
    expect(prepareJob(json)).toEqual({ ok: true, job: json, warnings: [] });
  });
});
