import type { Platform } from '../platform/platform.ts';
import type { Operation } from '../platform/table.ts';
import { untilFresh, write } from '../store/core/access.ts';
import type { Caller } from './access/tokens.ts';
/** Who asks for a change, and on which platform. A route's `Call` is one. */
export interface Operator extends Pick<Caller, 'token'> {
  platform: Platform;
  /** Set when the control plane itself asks, as it does when Auto Scaling takes an instance away. */
  system?: string;
}

/** What an operator does. `code` is such as `job.stop`, and the rest names what it is done to. It holds no secret. */
export type OperatorAction = { code: `${string}.${string}` } & Record<string, string | number | boolean | undefined>;

/** A change that is ready to write, and what its use case answers once it is written. */
export interface Proposal<T> {
  /** The change, as one transaction. Empty when it would leave everything as it is. */
  operations: readonly Operation[];
  result: T;
}

const actorOf = ({ token, system }: Operator) =>
  token ? { accessorId: token.accessorId, name: token.name } : { name: system ?? 'anonymous' };

/**
 * The one way in which an operator's change reaches the table. `propose` reads what it needs and builds the change. It
 * is called again if another writer has meanwhile changed what it read.
 */
export function commit<T>(operator: Operator, action: OperatorAction, propose: () => Promise<Proposal<T>>): Promise<T> {
  const { platform } = operator;
  return untilFresh(platform, async () => {
    const { operations, result } = await propose();
    if (operations.length > 0) {
      await write(platform, operations);
      platform.log.info('change', { ...action, by: actorOf(operator) });
    }
    return result;
  });
}
