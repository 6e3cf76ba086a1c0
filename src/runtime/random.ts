import { randomUUID } from 'node:crypto';

export interface Random {
  /** A number in [0, 1). */
  fraction(): number;
  /** A UUID that is unguessable on a real platform, so it serves for secrets too. */
  uuid(): string;
}

export const systemRandom: Random = { fraction: () => Math.random(), uuid: () => randomUUID() };
