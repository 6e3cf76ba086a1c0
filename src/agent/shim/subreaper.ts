import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SYSTEM_PATH } from './command.ts';

const PR_SET_CHILD_SUBREAPER = 36;
/** The number of Linux's `prctl` call. */
const PRCTL: Partial<Record<NodeJS.Architecture, number>> = { x64: 157, arm64: 167, riscv64: 167, arm: 172 };

/**
 * A wrapper that makes what it runs the parent of every orphan below it, so that no process can leave its descent.
 * Neither Node nor a shell can ask the kernel for that. Perl can, and is gone once it has. Empty on a host without Perl.
 */
export function subreaper(): string[] {
  const call = PRCTL[process.arch];
  const perl = SYSTEM_PATH.split(':')
    .map((directory) => join(directory, 'perl'))
    .find((path) => existsSync(path));
  return perl && call ? [perl, '-e', `syscall ${call}, ${PR_SET_CHILD_SUBREAPER}, 1, 0, 0, 0; exec @ARGV`] : [];
}
