import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { PermanentError } from '../../src/agent/drivers/driver.ts';
import { resolveInside } from '../../src/agent/host/confine.ts';
import { temporaryDirectory } from '../agent/driver-contract.ts';
import { artifactBench, serveFiles, treeOf } from './bench.ts';
import { tarOf, zipOf } from './packing.ts';

const PACKERS = { tar: tarOf, 'tar.gz': async (entries) => gzipSync(await tarOf(entries)), zip: zipOf };
const link = (name, linkname) => ({ name, type: 'symlink', linkname });
const APP = [
  { name: 'app-1.0', type: 'directory' },
  { name: 'app-1.0/bin/run', text: 'run', mode: 0o4755 },
  { name: 'app-1.0/é.txt', text: 'text' },
  link('app-1.0/start', 'bin/run'),
];

async function benchOf(name, content, { suffix = '', settings = {}, ...more } = {}) {
  const { url } = await serveFiles({ [name]: content });
  return artifactBench({ GetterSource: `${url}/${name}${suffix}`, ...more }, { settings });
}

/** All that is in the data directory and not in the allocation's. */
const strays = ({ directories }) =>
  Object.keys(treeOf(dirname(dirname(directories.root)))).filter(
    (path) => !path.startsWith('alloc/alloc-id/') && !path.endsWith('artifacts.json'),
  );

describe.each(Object.entries(PACKERS))('a %s archive', (format, packed) => {
  const holding = async (entries, options?) => benchOf(`a.${format}`, await packed(entries), options);

  it('is unpacked with its links and modes, but never set-user-ID', async () => {
    const bench = await holding(APP);
    expect(await bench.fetch()).toEqual({
      'app-1.0/bin/run': 'run',
      'app-1.0/é.txt': 'text',
      'app-1.0/start': '-> bin/run',
    });
    expect(statSync(join(bench.directories.local, 'app-1.0/bin/run')).mode & 0o7777).toBe(0o755);
  });

  it('gives only the directory after //', async () => {
    expect(await (await holding(APP, { suffix: '//*/bin' })).fetch()).toEqual({ run: 'run' });
    expect(await (await holding(APP, { suffix: '//app-*/bin' })).fetch()).toEqual({ run: 'run' });
    expect((await (await holding(APP, { suffix: '//lib' })).failure()).message).toContain('no directory "lib"');
  });

  it('is taken as one file only if it holds one', async () => {
    const asFile = { GetterMode: 'file', RelativeDest: 'local/tool' };
    expect(await (await holding(APP.slice(0, 2), asFile)).fetch()).toEqual({ tool: 'run' });
    expect((await (await holding(APP, asFile)).failure()).message).toContain('exactly one file');
  });

  it.each([
    ['a name with ..', () => [{ name: 'a/../../../../evil', text: 'x' }]],
    ['an absolute link', (outside) => [link('out', outside), { name: 'out/evil', text: 'x' }]],
    ['a link upwards', () => [link('out', '../../..'), { name: 'out/evil', text: 'x' }]],
    ['a link through a link', () => [link('up', '../..'), link('out', 'up/..'), { name: 'out/evil', text: 'x' }]],
    ['a link that a later link turns outwards', () => [link('out', 'up/..'), link('up', '../..')]],
    [
      'a link made by way of one that is then replaced',
      () => [link('way', 'a'), link('way/out', '../up/..'), link('way', '.'), link('up', '../..')],
    ],
  ])('cannot leave the allocation by %s', async (_, entriesFor) => {
    const outside = temporaryDirectory();
    const bench = await holding(entriesFor(outside));
    const error = await bench.failure();
    expect(error).toBeInstanceOf(PermanentError);
    expect(error.message).toContain('leads outside');
    expect([treeOf(outside), strays(bench)]).toEqual([{}, []]);
    expect(Object.keys(treeOf(bench.directories.local)).join()).not.toContain('out');
  });

  it.each([
    ['decompression_size_limit', '100KB', [{ name: 'zeros', text: Buffer.alloc(1 << 20) }]],
    ['decompression_file_count_limit', 3, APP],
  ])('is refused above %s', async (setting, limit, entries) => {
    const bench = await holding(entries, { settings: { [setting]: limit } });
    const error = await bench.failure();
    expect(error).toBeInstanceOf(PermanentError);
    expect(error.message).toContain(setting);
    expect(Object.keys(treeOf(bench.directories.local)).filter((path) => !path.startsWith('app'))).toEqual([]);
  });

  it('may be deep, and its implied directories count as files', async () => {
    const deep = (depth) => Array.from({ length: 3 }, (_, n) => ({ name: `d${n}/${'a/'.repeat(depth)}f`, text: 'x' }));
    expect(Object.keys(await (await holding(deep(40))).fetch())).toEqual(deep(40).map(({ name }) => name));
    const limited = await holding(deep(40), { settings: { decompression_file_count_limit: 60 } });
    expect((await limited.failure()).message).toContain('decompression_file_count_limit');
    expect((await (await holding(deep(300))).failure()).message).toContain('more than 256 deep');
    expect((await (await holding(deep(3000))).failure()).message).toContain('longer than 4095 bytes');
  });

  it('fails by name when it is cut short, or is something else', async () => {
    const whole = await packed([{ name: 'a', text: Buffer.from(Array.from({ length: 4000 }, (_, n) => n * n * n)) }]);
    for (const content of [whole.subarray(0, whole.length / 2), '<html>Sign in</html>'.repeat(50)]) {
      const bench = await benchOf(`a.${format}`, content);
      expect((await bench.failure()).message).toContain(`failed: it cannot be unpacked as ${format}: `);
      expect(treeOf(bench.directories.local)).toEqual({});
    }
  });
});

describe('names that are not UTF-8 keep their bytes', () => {
  const NAMES = ['Jos\xe8', 'Jos\xe9'];
  const latin1 = (text) => Buffer.from(text, 'latin1');
  /** Packs other names, and swaps in these. The swap keeps each header's sum, and so its checksum. */
  const tar = async (more) => {
    const packed = await tarOf(['h', 'i'].map((last) => ({ name: `Jos${last}`, uname: 'xxxx', ...more })));
    const swapped = packed.toString('latin1').replaceAll('Josh', NAMES[0]).replaceAll('Josi', NAMES[1]);
    return latin1(swapped.replaceAll('xxxx', '88xx'));
  };

  it.each([
    ['a.tar', () => tar({})],
    ['pax.tar', () => tar({ pax: { hdrcharset: 'BINARY' } }).then(withPlainPaxNames)],
    ['a.zip', () => zipOf(NAMES.map((name) => ({ name: latin1(name), flags: 0 })))],
    ['flagged.zip', () => zipOf(NAMES.map((name) => ({ name: latin1(name) })))],
  ])('in %s', async (file, packed) => {
    const bench = await benchOf(file, await packed());
    await bench.newHook().prestart();
    expect(readdirSync(bench.directories.local, 'latin1').sort()).toEqual(NAMES);
  });

  /** With pax, the names are in the extended headers alone, so the ordinary ones need no balance. */
  const withPlainPaxNames = (packed) => latin1(packed.toString('latin1').replaceAll('88xx', 'xxxx'));

  it('and UTF-8 that a zip does not flag is UTF-8', async () => {
    expect(await (await benchOf('a.zip', zipOf([{ name: 'é', text: 'x', flags: 0 }]))).fetch()).toEqual({ é: 'x' });
  });
});

it('the archive option overrides the name', async () => {
  expect(await (await benchOf('a.zip', 'kept', { suffix: '?archive=false' })).fetch()).toEqual({ 'a.zip': 'kept' });
  expect(await (await benchOf('get', zipOf(APP), { suffix: '?archive=zip' })).fetch()).toHaveProperty([
    'app-1.0/start',
  ]);
});

it('a compressed single file has the same limit', async () => {
  const bench = await benchOf('a.gz', gzipSync(Buffer.alloc(1 << 20)), {
    settings: { decompression_size_limit: '1KB' },
  });
  expect((await bench.failure()).message).toContain('decompression_size_limit');
});

describe('in a tar archive', () => {
  const holding = async (entries) => benchOf('a.tar', await tarOf(entries));

  it('an absolute name is taken from the destination, and a hard link becomes a copy', async () => {
    const bench = await holding([
      { name: '/top/a', text: 'a' },
      { name: './b', type: 'link', linkname: '/top/a' },
    ]);
    expect(await bench.fetch()).toEqual({ 'top/a': 'a', b: 'a' });
  });

  it.each([
    [{ name: 'a', type: 'link', linkname: '../../../../client' }, 'leads outside'],
    [{ name: 'a', type: 'character-device', devmajor: 1, devminor: 3 }, 'not a file, a directory or a link'],
    [{ name: 'a', type: 'fifo' }, 'not a file, a directory or a link'],
  ])('%j is refused', async (entry, reason) => {
    expect((await (await holding([entry])).failure()).message).toContain(reason);
  });

  it('no mix of names and links writes or points outside the allocation', async () => {
    const path = (...parts) =>
      fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 3 }).map((each) => each.join('/'));
    const [name, linkname] = [path('a', 'b'), path('a', 'b', '..', '..', '.')];
    const entry = fc.oneof(
      fc.record({ name, text: fc.constant('x') }),
      fc.record({ name: path('a', 'b', 'a', 'b'), linkname, type: fc.constantFrom('symlink', 'symlink', 'link') }),
    );
    const holds = async (entries) => {
      const bench = await holding(entries);
      await bench.fetch().catch((error) => expect(error.message).toMatch(/^Artifact .* failed/));
      expect(strays(bench)).toEqual([]);
      const { root } = bench.directories;
      for (const each of Object.keys(treeOf(root))) await resolveInside(root, each);
    };
    await fc.assert(fc.asyncProperty(fc.array(entry, { minLength: 2, maxLength: 5 }), holds), {
      seed: Number(process.env.FUZZ_SEED ?? 1),
      numRuns: Number(process.env.FUZZ_RUNS ?? 30),
    });
  });
});
