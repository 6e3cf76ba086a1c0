import type { Actor } from '../model/audit.ts';
import type { JobRef } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { Operation } from '../platform/table.ts';
import { backOff, tryWrite, write } from '../store/core/access.ts';
import { deleteWaitingOrder, putWaitingOrder } from '../store/orders.ts';
import type { Caller } from './access/tokens.ts';
import { auditOf } from './history/audit.ts';
import { lostRace } from './rejection.ts';
import { hintPasses } from './triggers/hints.ts';

/** The pauses between so many tries come to 7 s at most, well inside the shortest timeout of a function. */
const MAX_TRIES = 18;
/** How long passes give way to one try of an order: enough to read the largest job, and all that a crash can cost. */
export const RIGHT_OF_WAY_MS = 5000;

/** Who asks for a change, and on which platform. A route's `Call` is one. */
export interface Operator extends Pick<Caller, 'token'> {
  platform: Platform;
  /** Set when the control plane itself asks, as it does when Auto Scaling takes an instance away. */
  system?: string;
  /** What the audit says of each of this operator's changes, such as that it is part of a restore. */
  facts?: Facts;
  /** Runs each write of a change, for a caller who must know whether any was made. */
  guard?(write: () => Promise<void>): Promise<void>;
  /** Set by `inSteps`. Runs a write, and gives it the audit entry unless an earlier step has written that. */
  step?(write: (audit: Operation[]) => Promise<void>): Promise<void>;
}

/** Names, numbers and flags for the audit. Never a secret, nor text that a user may have put one in. */
export type Facts = Record<string, string | number | boolean | undefined>;

/**
 * What an operator does. `code` is such as `job.stop`, and the rest names what it is done to. The audit finds an entry
 * by `namespace`, `jobId` and `nodeId`.
 */
export type OperatorAction = { code: `${string}.${string}` } & Facts;

/** A change that is ready to write, and what its use case answers once it is written. */
export interface Proposal<T> {
  /** The change, as one transaction with room for its audit entry. Empty when it would leave everything as it is. */
  operations: readonly Operation[];
  result: T;
  /** What the audit entry says besides the action, such as the version that the change makes. */
  facts?: Facts;
  /** The write only keeps something alive, as a lock's holder does, and would flood the audit. */
  isHeartbeat?: boolean;
}

export function actorOf({ token, system }: Operator): Actor {
  if (!token) return system ? { kind: 'system', name: system } : { kind: 'anonymous', name: 'anonymous' };
  // Of client tokens, only one that stands for a task has no secret of its own.
  const kind = token.type === 'client' && token.secretHash === '' ? 'task' : 'token';
  return { kind, name: token.name, accessorId: token.accessorId };
}

/**
 * An operator for a change of several commits, which leave one audit entry between them. It goes with the first that is
 * written, and the others wait for that one, so no part of the change is made without it.
 */
export function inSteps(operator: Operator, action: OperatorAction): Operator {
  if (operator.step) return operator;
  let entry: Operation | undefined;
  let isRecorded = false;
  let turn: Promise<unknown> = Promise.resolve();
  const step: Operator['step'] = async (write) => {
    const first = turn.then(async () => {
      if (isRecorded) return false;
      // The entry keeps its key, so a write whose outcome is unknown cannot lead to two.
      entry ??= auditOf(operator.platform, actorOf(operator), action);
      await write([entry]);
      isRecorded = true;
      return true;
    });
    turn = first.catch(() => {});
    if (!(await first)) await write([]);
  };
  return { ...operator, step };
}

/** The job for whose fence an action races. A dispatch races only with others, and must not hold up its job's queue. */
const jobOf = ({ code, namespace, jobId }: OperatorAction): JobRef | undefined =>
  code !== 'job.dispatch' && typeof namespace === 'string' && typeof jobId === 'string'
    ? { namespace, jobId }
    : undefined;

/**
 * Tries until a change wins its race. A long pass advances its job's fence faster than an order can read and write, so
 * an order that has lost once says that it waits, and passes give way until it is through.
 */
export async function withRightOfWay<T>(
  platform: Platform,
  job: JobRef | undefined,
  attempt: () => Promise<T>,
): Promise<T> {
  let token: string | undefined;
  try {
    for (let tries = 1; ; tries++) {
      try {
        return await attempt();
      } catch (error) {
        if (tries === MAX_TRIES || !lostRace(error)) throw error;
      }
      if (job) {
        token ??= platform.random.uuid();
        await write(platform, [putWaitingOrder(job, { token, until: platform.clock.now() + RIGHT_OF_WAY_MS })]);
      }
      await backOff(platform, tries);
    }
  } finally {
    // The row runs out by itself, so a failure to delete it must not hide the order's outcome.
    if (job && token) await tryWrite(platform, [deleteWaitingOrder(job, token)]).catch(() => false);
  }
}

/**
 * The one way in which an operator's change reaches the table, and the audit. `propose` reads what it needs and builds
 * the change. It is called again if another writer has meanwhile changed what it read.
 */
export async function commit<T>(
  operator: Operator,
  action: OperatorAction,
  propose: () => Promise<Proposal<T>>,
): Promise<T> {
  const { platform } = operator;
  const made = await withRightOfWay(platform, jobOf(action), async () => {
    const proposal = await propose();
    const { operations } = proposal;
    if (operations.length > 0) {
      const [actor, done] = [actorOf(operator), { ...action, ...operator.facts, ...proposal.facts }];
      const withEntry = (audit: Operation[]) => platform.table.write([...operations, ...audit]);
      const change = () =>
        operator.step?.(withEntry) ?? withEntry(proposal.isHeartbeat ? [] : [auditOf(platform, actor, done)]);
      await (operator.guard ? operator.guard(change) : change());
      platform.log.info('change', { ...done, by: actor });
    }
    return proposal;
  });
  await hintPasses(platform, made.operations);
  return made.result;
}
