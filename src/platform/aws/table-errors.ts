import {
  type CancellationReason,
  ConditionalCheckFailedException,
  TransactionCanceledException,
} from '@aws-sdk/client-dynamodb';
import { unmarshall } from '../attribute-values.ts';
import { firstBroken } from '../conditions.ts';
import { Contended, InvalidCall, type Operation, Refused } from '../table.ts';

/** Names of errors, and codes of a cancelled transaction, after which nothing was written. */
const CONTENTION = new Map<string | undefined, Contended['reason']>([
  ['TransactionConflictException', 'conflict'],
  ['TransactionConflict', 'conflict'],
  ['ProvisionedThroughputExceededException', 'throttled'],
  ['ProvisionedThroughputExceeded', 'throttled'],
  ['RequestLimitExceeded', 'throttled'],
  ['ThrottlingException', 'throttled'],
  ['ThrottlingError', 'throttled'],
]);

const INVALID = new Set<string | undefined>(['ValidationException', 'ValidationError']);

function reasonsOf(error: Error): CancellationReason[] {
  if (error instanceof TransactionCanceledException) return error.CancellationReasons ?? [];
  if (error instanceof ConditionalCheckFailedException) return [{ Code: 'ConditionalCheckFailed', Item: error.Item }];
  return [{ Code: error.name }];
}

/** Gives `Refused`, `Contended` or `InvalidCall` where that is what happened, and otherwise the error itself. */
export function translate(error: unknown, operations: readonly Operation[] = []): unknown {
  if (!(error instanceof Error)) return error;
  const reasons = reasonsOf(error);
  const refusals = reasons.flatMap(({ Code, Item }, operation) => {
    if (Code !== 'ConditionalCheckFailed') return [];
    // DynamoDB does not say which clause failed, but the item that it returns does.
    const found = Item && unmarshall(Item);
    return [{ operation, condition: firstBroken(operations[operation]?.conditions, found)?.name ?? 'unknown', found }];
  });
  if (refusals.length > 0) return new Refused(refusals);
  if (reasons.some(({ Code }) => INVALID.has(Code))) return new InvalidCall(error.message, { cause: error });
  const contention = reasons.map(({ Code }) => CONTENTION.get(Code)).find(Boolean);
  return contention ? new Contended(contention) : error;
}
