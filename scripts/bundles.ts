import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, build } from 'esbuild';
import { FUNCTIONS } from '../src/platform/topology.ts';
import { packConsole } from './console.ts';
import { packRenderer, packTaskApi } from './inner-programs.ts';
import { packIntoOneFile } from './one-file.ts';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
export const DIST = join(ROOT, 'dist');
const STAMPS = join(DIST, '.stamps');
const SOURCES = ['src', 'functions', 'infra', 'console', 'scripts'];
const CONSOLE_SOURCES = ['console', 'src/channel', 'src/client', 'src/wire', 'src/wording', 'src/model', 'scripts'];

const SHARED: BuildOptions = {
  absWorkingDir: ROOT,
  outdir: DIST,
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // The AWS SDK can be pruned only in its ES modules.
  mainFields: ['module', 'main'],
  // Names are kept, so that stack traces can be read.
  minifySyntax: true,
  legalComments: 'eof',
  logLevel: 'silent',
  // Bundled CommonJS still calls `require` for Node's own modules.
  banner: {
    js: "import { createRequire as __require_from } from 'node:module'; const require = __require_from(import.meta.url);",
  },
};

const BUNDLES = {
  /** Split, so that a short command does not load the control plane or the agent. */
  cli: {
    entryPoints: { drover: 'src/cli/main.ts' },
    splitting: true,
    chunkNames: 'chunks/[name]-[hash]',
    external: ['lmdb'],
  },
  /** Split, and then packed into one file for a host to download. The packing supplies `require`. */
  agent: { entryPoints: { agent: 'src/agent/main.ts' }, splitting: true, banner: {} },
  /** Split, so that no cold start parses a client that it may never use. EC2's alone is 2.5 MB. */
  functions: { splitting: true, outExtension: { '.js': '.mjs' } },
  constructs: { entryPoints: { cdk: 'infra/index.ts' }, external: ['aws-cdk-lib', 'constructs'] },
} satisfies Record<string, BuildOptions>;
export type Bundle = keyof typeof BUNDLES;
export const ALL_BUNDLES = Object.keys(BUNDLES) as Bundle[];

/** By renaming, since a test may be running the old file. */
async function replace(path: string, contents: Uint8Array): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  await mkdir(dirname(path), { recursive: true });
  await writeFile(partial, contents, { mode: dirname(path) === DIST ? 0o755 : 0o644 });
  await rename(partial, path);
}

/** Builds the console if it is older than its sources, and returns it. `src/api/routes/console.ts` serves it. */
export async function ensureConsole(): Promise<string> {
  const [path, startedAt] = [join(DIST, 'console.json'), new Date()];
  if ((await modifiedAt(path)) <= (await lastSourceChange(CONSOLE_SOURCES))) {
    await replace(path, Buffer.from(await packConsole(ROOT)));
    await utimes(path, startedAt, startedAt);
  }
  return readFile(path, 'utf8');
}

/** Each function is built apart, since its directory is all that Lambda gets. */
const partsOf = (name: Bundle): BuildOptions[] =>
  name === 'functions'
    ? Object.keys(FUNCTIONS).map((each) => ({
        entryPoints: { [`functions/${each}/index`]: `functions/${each}.ts` },
        chunkNames: `functions/${each}/chunks/[name]-[hash]`,
      }))
    : [{}];

/** A chunk of an earlier build would be deployed with its function. */
async function removeOtherChunks(kept: string[]): Promise<void> {
  for (const directory of new Set(kept.map(dirname)))
    for (const path of (await readdir(directory)).map((file) => join(directory, file)))
      if (path.endsWith('.mjs') && !kept.includes(path)) await rm(path, { force: true });
}

/** Returns the files written. */
export async function bundle(name: Bundle): Promise<string[]> {
  const startedAt = new Date();
  const servesApi = name === 'cli' || name === 'functions';
  const runsAgent = name === 'cli' || name === 'agent';
  const define = {
    ...(servesApi && { BUNDLED_CONSOLE: JSON.stringify(await ensureConsole()) }),
    ...(runsAgent && { BUNDLED_TASK_API: JSON.stringify(await packTaskApi(ROOT)) }),
    ...(runsAgent && { BUNDLED_RENDERER: JSON.stringify(await packRenderer(ROOT)) }),
  };
  const builds = partsOf(name).map((part) => build({ ...SHARED, ...BUNDLES[name], ...part, define, write: false }));
  const chunks = (await Promise.all(builds)).flatMap(({ outputFiles }) => outputFiles);
  const outputFiles = name === 'agent' ? await packIntoOneFile(chunks, 'agent.js') : chunks;
  // Chunks come before the entry point that names them.
  const ordered = outputFiles.toSorted((left, right) => dirname(right.path).length - dirname(left.path).length);
  for (const { path, contents } of ordered) await replace(path, contents);
  if (name === 'functions') await removeOtherChunks(ordered.map(({ path }) => path));
  const stamp = join(STAMPS, name);
  await replace(stamp, new Uint8Array());
  await utimes(stamp, startedAt, startedAt);
  return [...ordered.map(({ path }) => path), stamp];
}

const modifiedAt = async (path: string): Promise<number> => (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;

async function lastSourceChange(sources = SOURCES): Promise<number> {
  const paths = [join(ROOT, 'package.json')];
  for (const source of sources) {
    const entries = await readdir(join(ROOT, source), { recursive: true }).catch(() => []);
    paths.push(...entries.map((entry) => join(ROOT, source, entry)));
  }
  return Math.max(...(await Promise.all(paths.map(modifiedAt))));
}

/** Builds those that are older than the sources. Tests call it for what they run. */
export async function ensureBuilt(...names: Bundle[]): Promise<void> {
  const changedAt = await lastSourceChange();
  for (const name of names) if ((await modifiedAt(join(STAMPS, name))) <= changedAt) await bundle(name);
}
