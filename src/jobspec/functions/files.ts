import { dirname, isAbsolute, join, posix, resolve } from 'node:path';
import { quote } from '../../model/job/findings.ts';
import type { Report } from '../diagnostics.ts';
import type { FileAccess } from '../file-access.ts';
import type { Budget } from '../hcl/scope.ts';
import { Fault } from '../hcl/source.ts';
import { set } from '../hcl/value.ts';
import { FILE_LIMITS } from '../limits.ts';
import { type Arguments, type Builtin, type Builtins, onText, takes } from './arguments.ts';
import { decodeUtf8 } from './encodings.ts';
import { compilePattern } from './strings.ts';

/** The cost of one call to the file system, in steps of the budget. */
const ACCESS_STEPS = 20;
/** Bounds the depth of a walk, which a link can make circular. */
const DEEPEST_WALK = 32;

function expandHome(path: string, { home }: FileAccess): string {
  return /^~(?:[/\\]|$)/.test(path) ? join(home, path.slice(1)) : path;
}

function read(path: string, files: FileAccess, args: Arguments): Uint8Array {
  const found = files.stat(path);
  if (found?.kind !== 'file') throw args.fault(0, `there is no file at ${path}`);
  if (found.bytes > FILE_LIMITS.bytes) throw args.fault(0, `${path} is over ${FILE_LIMITS.bytes / 2 ** 20} MiB`);
  args.budget.spendOnText(found.bytes);
  return files.read(path);
}

const GLOB: Record<string, string> = { '**/': '(?:.*/)?', '**': '.*', '*': '[^/]*', '?': '[^/]', '{': '(?:', '}': ')' };

function globToPattern(glob: string): string {
  let braces = 0;
  return glob.replace(/(?<=^|\/)\*\*(?:\/|$)|\[[^[\]]+\]|\\.|\W/gu, (token) => {
    braces += token === '{' ? 1 : token === '}' ? -1 : 0;
    if (token === ',' && braces > 0) return '|';
    if (token.startsWith('[') && token.length > 1) return token.replace('[!', '[^');
    return GLOB[token] ?? token.replace(/^\\(?=.)/, '').replace(/[ -/:-@[-^`{-~]/, '\\$&');
  });
}

function matchFiles(root: string, glob: string, files: FileAccess, budget: Budget): string[] {
  const pattern = compilePattern(globToPattern(glob), budget);
  const segments = glob.split('/');
  const wild = segments.findIndex((segment) => /[*?[{\\]/.test(segment));
  const fixed = wild < 0 ? segments : segments.slice(0, wild);
  const walk = (path: string, depth: number): string[] => {
    budget.spend(ACCESS_STEPS);
    const kind = files.stat(join(root, path))?.kind;
    if (kind === 'file') return pattern.matches(path) ? [path] : [];
    if (kind !== 'directory' || depth === 0) return [];
    return files.list(join(root, path)).flatMap((name) => walk(posix.join(path, name), depth - 1));
  };
  return walk(fixed.join('/'), glob.includes('**') ? DEEPEST_WALK : segments.length - fixed.length);
}

export function fileFunctions(files: FileAccess | undefined, filename: string, report: Report): Builtins {
  const withFiles = (count: number, run: (files: FileAccess, args: Arguments) => ReturnType<Builtin['run']>) =>
    takes(count, (args) => {
      if (!files) throw new Fault('functions that use the file system are off here; run the job with the CLI');
      args.budget.spend(ACCESS_STEPS);
      try {
        return run(files, args);
      } catch (error) {
        throw error instanceof Error && 'code' in error ? args.fault(0, error.message) : error;
      }
    });
  const resolved = (access: FileAccess, args: Arguments) =>
    resolve(access.workingDirectory, expandHome(args.text(0), access));

  /** Where Nomad would fail, a file beside the job file is surely the one meant. */
  const contents = (access: FileAccess, args: Arguments) => {
    const path = resolved(access, args);
    const beside = resolve(access.workingDirectory, dirname(filename), args.text(0));
    if (isAbsolute(args.text(0)) || access.stat(path) || !access.stat(beside)) return read(path, access, args);
    report.warn(`${quote(args.text(0))} is not in the working directory; read it from beside the job file`, args.span);
    return read(beside, access, args);
  };

  return {
    abspath: withFiles(1, (access, args) => resolve(access.workingDirectory, args.text(0)).replaceAll('\\', '/')),
    basename: onText((path) => posix.basename(path) || (path ? '/' : '.')),
    dirname: onText((path) => posix.normalize(path.slice(0, path.lastIndexOf('/') + 1)).replace(/(?<=.)\/$/, '')),
    file: withFiles(1, (...given) => decodeUtf8(contents(...given), 'the file is not UTF-8 text; use filebase64')),
    filebase64: withFiles(1, (...given) => Buffer.from(contents(...given)).toString('base64')),
    fileexists: withFiles(1, (access, args) => {
      const kind = access.stat(resolved(access, args))?.kind;
      if (kind && kind !== 'file') throw args.fault(0, 'this is not a regular file');
      return kind === 'file';
    }),
    fileset: withFiles(2, (access, args) =>
      set(matchFiles(resolved(access, args), posix.normalize(args.text(1)), access, args.budget)),
    ),
    pathexpand: withFiles(1, (access, args) => expandHome(args.text(0), access)),
  };
}
