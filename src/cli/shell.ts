import type { Readable, Writable } from 'node:stream';

export type Screen = Writable & { isTTY?: boolean; columns?: number; rows?: number };

/** What a command uses of its process, so that it can also run inside another. */
export interface Shell {
  stdin: Readable & { isTTY?: boolean; setRawMode?(isRaw: boolean): void };
  stdout: Screen;
  stderr: Screen;
  env: Record<string, string | undefined>;
  /** Ends a command that waits or follows, as Ctrl-C would. */
  signal?: AbortSignal;
}

/** Nomad's exit codes. */
export const EXIT = {
  ok: 0,
  failed: 1,
  unplaced: 2,
  unhealthy: 2,
  /** A restore or an import has left out something that it could not load. */
  incomplete: 2,
  planChanges: 1,
  planFailed: 255,
  /** `EX_TEMPFAIL`, so that it is not taken for the code of the command that a lock guards. */
  notLocked: 75,
  interrupted: 130,
} as const;
