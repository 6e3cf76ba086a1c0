import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Decrypter, Encrypter, generateIdentity, identityToRecipient } from 'age-encryption';
import { expect, test } from 'vitest';
import { drover } from '../cli/drover.ts';
import { clusterForTest, fileForTest } from './cluster.ts';

const failed = (cause) => ({ code: 1, stderr: expect.stringContaining(cause) });

async function saved() {
  const [cluster, file] = [await clusterForTest({ nodes: 0 }), await fileForTest()];
  await cluster.ok('PUT /v1/var/db', { Items: { password: 'hunter2' } });
  await file.save(cluster);
  return { cluster, file, content: readFileSync(file.path) };
}

async function encrypted(recipient, content) {
  const encrypter = new Encrypter();
  encrypter.addRecipient(recipient);
  return encrypter.encrypt(content);
}

test("a snapshot is its owner's alone, opens with age, and is inspected without its secrets", async () => {
  const { file, content } = await saved();
  expect(statSync(file.path).mode & 0o777).toBe(0o600);
  const decrypter = new Decrypter();
  decrypter.addIdentity(file.identity);
  expect(gunzipSync(await decrypter.decrypt(content)).toString()).toContain('hunter2');
  const { stdout } = await file.inspect('--json');
  expect(JSON.parse(stdout)).toMatchObject({ Format: 1, Counts: { scheduler: 1, variable: 1 } });
  expect(stdout).not.toContain('hunter2');
  expect((await file.inspect('--verbose')).stdout).toMatch(/variable +default\/db/);
});

test('no cut, changed or added byte goes unnoticed', async () => {
  const { file, content } = await saved();
  const flipped = (at) => content.map((byte, each) => (each === at ? byte ^ 1 : byte));
  const places = Array.from({ length: 12 }, (_, step) => Math.floor(((content.length - 1) * step) / 11));
  for (const spoilt of [
    ...places.flatMap((at) => [flipped(at), content.subarray(0, at)]),
    Buffer.concat([content, Buffer.of(0)]),
  ]) {
    writeFileSync(file.path, spoilt);
    expect(await file.inspect()).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/damaged|empty|does not open/),
    });
  }
});

test('other files are refused for what they are', async () => {
  const file = await fileForTest();
  const ours = (...lines) =>
    encrypted(file.recipient, gzipSync(lines.map((line) => `${JSON.stringify(line)}\n`).join('')));
  const header = { Is: 'drover-snapshot', Format: 1, Release: '', Cluster: '', Time: '' };
  for (const [content, cause] of [
    [gzipSync('meta.json'.padEnd(512, '\0')), 'drover import --from'],
    ['job "web" {}', 'not a Drover snapshot'],
    [await encrypted(file.recipient, 'a letter'), 'holds no Drover snapshot'],
    [await encrypted(await identityToRecipient(await generateIdentity()), ''), 'That identity does not open'],
    [await ours({ Is: header.Is, Format: 2 }), 'has format 2'],
    [await ours(header, { Entries: 1 }), 'not a whole snapshot'],
  ]) {
    writeFileSync(file.path, content);
    expect(await file.inspect()).toMatchObject(failed(cause));
  }
});

test('a save that fails leaves the last snapshot, and nothing else', async () => {
  const { cluster, file, content } = await saved();
  cluster.hooks.before = () => 400;
  expect((await file.save(cluster)).code).toBe(1);
  cluster.hooks.before = undefined;
  const key = { pk: 'variable#default', sk: 'db' };
  const item = await cluster.platform.table.get(key);
  await cluster.platform.table.write([
    { kind: 'put', item: { ...item, data: item.data.replace('"ciphertext":"', '"ciphertext":"AAAA') } },
  ]);
  expect(await file.save(cluster)).toMatchObject(failed('variable default/db could not be read'));
  expect(readFileSync(file.path)).toEqual(content);
  expect(readdirSync(file.directory).sort()).toEqual(['backup.snap', 'key.txt']);

  expect((await file.restore(cluster)).steps).toEqual({
    'variable default/db': expect.stringContaining('it does not decrypt here'),
  });
  await cluster.platform.table.write([
    { kind: 'put', item: { ...item, data: item.data.replace('"ciphertext":"', '"ciphertext":"AAAA') } },
  ]);
  expect((await file.save(cluster, '--skip-unreadable')).code).toBe(0);
  expect(await file.restore(cluster)).toMatchObject({
    code: 2,
    steps: { 'variable default/db': expect.stringMatching(/^refuse/) },
  });
});

test('a save goes through a link, and refuses a place that is no file', async () => {
  const { cluster, file, content } = await saved();
  const link = join(file.directory, 'latest');
  symlinkSync(file.path, link);
  const saveTo = (path) => cluster.drover(['operator', 'snapshot', 'save', '--recipient', file.recipient, path]);
  expect((await saveTo(link)).code).toBe(0);
  expect([lstatSync(link).isSymbolicLink(), readFileSync(file.path).equals(content)]).toEqual([true, false]);
  expect(await saveTo(file.directory)).toMatchObject(failed('not a regular file'));
  expect(await saveTo(join(file.directory, 'no/such'))).toMatchObject(failed('its directory does not exist'));
});

test('a key that will not do is refused before the cluster is asked, and never echoed', async () => {
  const { path, identity } = await fileForTest();
  const save = (flags, options) => drover(['operator', 'snapshot', 'save', ...flags, path], options);
  expect(await save([])).toMatchObject(failed('A passphrase is needed'));
  expect(await save([], { env: { DROVER_SNAPSHOT_PASSPHRASE: 'short' } })).toMatchObject(failed('at least 12'));
  expect(await save(['--passphrase-file', '-'], { input: 'one long line\nand another' })).toMatchObject(
    failed('on one line'),
  );
  const typed = await save([], { terminal: true, input: 'a long passphrase\na long passphrasw\n' });
  const mistaken = await save(['--recipient', identity]);
  expect([typed, mistaken]).toMatchObject([failed('differ'), failed('not a public key')]);
  expect(typed.stderr + mistaken.stderr).not.toMatch(/a long|AGE-SECRET/);
});

test("the stock command's route names Drover's own", async () => {
  const { send } = await clusterForTest({ nodes: 0 });
  for (const method of ['GET', 'PUT'])
    expect(await send(`${method} /v1/operator/snapshot`)).toMatchObject({
      status: 501,
      text: expect.stringContaining('drover operator snapshot save'),
    });
});
