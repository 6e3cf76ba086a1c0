import { DOCKER } from './docker.ts';
import type { DriverKind } from './driver-kind.ts';
import { EXEC } from './exec.ts';
import { JAVA } from './java.ts';
import { RAW_EXEC } from './raw-exec.ts';
export const DRIVER_KINDS: ReadonlyMap<string, DriverKind> = new Map([
  ['docker', DOCKER],
  ['exec', EXEC],
  ['java', JAVA],
  ['raw_exec', RAW_EXEC],
]);

/** The names of the drivers that pass a test, for a message that says which to use. */
export const driversThat = (test: (kind: DriverKind) => unknown): string[] =>
  [...DRIVER_KINDS].flatMap(([name, kind]) => (test(kind) ? name : []));

/** Such as `docker, exec or java`. */
export const inWords = (names: readonly string[], conjunction: 'and' | 'or'): string =>
  [names.slice(0, -1).join(', '), ...names.slice(-1)].filter(Boolean).join(` ${conjunction} `);
