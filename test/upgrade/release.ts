import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureBuilt, ROOT } from '../../scripts/bundles.ts';

/** Stores format 1, and its agents speak protocol 1. */
const COMMIT = 'f003a77';

/** The released commit's files, with its own dependencies and its own `dist`. */
export const RELEASE = join(ROOT, '.cache/releases', COMMIT);

function buildRelease() {
  const stamp = join(RELEASE, '.built');
  if (existsSync(stamp)) return;
  rmSync(RELEASE, { recursive: true, force: true });
  mkdirSync(RELEASE, { recursive: true });
  try {
    execFileSync('git', ['archive', '--output', join(RELEASE, 'source.tar'), COMMIT], { cwd: ROOT });
  } catch (cause) {
    throw new Error(`this needs commit ${COMMIT}; in a shallow clone, run git fetch --unshallow`, { cause });
  }
  execFileSync('tar', ['-xf', 'source.tar'], { cwd: RELEASE });
  // Installing builds `dist`.
  execFileSync('npm', ['ci', '--prefer-offline', '--no-audit', '--no-fund'], { cwd: RELEASE, stdio: 'inherit' });
  writeFileSync(stamp, '');
}

export async function setup() {
  buildRelease();
  await ensureBuilt('cli', 'agent');
}
