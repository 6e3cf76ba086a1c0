import { randomUUID } from 'node:crypto';

export interface Random {
  /** In [0, 1). */
  fraction(): number;
  /** Unguessable on a real platform, so it serves for secrets too. */
  uuid(): string;
}

export const systemRandom: Random = { fraction: () => Math.random(), uuid: () => randomUUID() };
