import { basename } from 'node:path';
import { gzipSync } from 'node:zlib';
import { type OutputFile, transform } from 'esbuild';

/** Unpacks and runs a chunk when it is first required. */
const LOADER = `
const builtIn = createRequire(import.meta.url);
const modules = new Map();
function load(name) {
  if (!Object.hasOwn(CHUNKS, name)) return builtIn(name);
  if (!modules.has(name)) {
    const module = { exports: {} };
    modules.set(name, module);
    const source = gunzipSync(Buffer.from(CHUNKS[name], 'base64')).toString();
    compileFunction(source, ['module', 'require', 'ownUrl'], { filename: name })(module, load, import.meta.url);
  }
  return modules.get(name).exports;
}`;

async function packChunk({ path, text }: OutputFile): Promise<[string, string]> {
  const { code } = await transform(text, {
    format: 'cjs',
    minifyWhitespace: true,
    lineLimit: 200,
    banner: "'use strict';",
    define: { 'import.meta.url': 'ownUrl' },
    supported: { 'dynamic-import': false },
  });
  return [`./${basename(path)}`, gzipSync(code).toString('base64')];
}

/**
 * Packs a split bundle into its entry point. Node keeps all of a file's source in memory, used or not, so in a plain
 * bundle an idle agent would pay 10 MiB for the AWS SDK and the template language.
 */
export async function packIntoOneFile(chunks: OutputFile[], entryName: string) {
  const entry = chunks.find(({ path }) => basename(path) === entryName);
  if (!entry) throw new Error(`the bundle has no ${entryName}`);
  const script = [
    "import { createRequire } from 'node:module';",
    "import { compileFunction } from 'node:vm';",
    "import { gunzipSync } from 'node:zlib';",
    `const CHUNKS = ${JSON.stringify(Object.fromEntries(await Promise.all(chunks.map(packChunk))), null, 2)};`,
    LOADER,
    `load(${JSON.stringify(`./${entryName}`)});\n`,
  ];
  return [{ path: entry.path, contents: Buffer.from(script.join('\n')) }];
}
