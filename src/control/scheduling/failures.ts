import { Failure } from '../../model/placement-failure.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import { pack } from '../../store/core/record.ts';

/** Later groups keep their counts and one reason, which holds an evaluation of 1,000 groups to an item. */
const MAX_DETAILED_FAILURES = 50;

/** Rules and reasons quote the job, which may be ten times the size of an item. The first length that fits is used. */
const TEXT_LENGTHS = [2000, 400, 80];
/** Bounds an evaluation's failures once packed, since a transaction of 4 MB may hold nearly a hundred evaluations. */
const MAX_FAILURES_BYTES = 40_000;

/** Cuts the middle out of each long text that the rules and reasons quote. */
function abridged(failure: Failure, length: number): Failure {
  const cut = (_: string, value: unknown) =>
    typeof value === 'string' && value.length > length
      ? `${value.slice(0, length / 2)}…${value.slice(-length / 2)}`
      : value;
  const { group, available } = failure;
  return { ...Failure.parse(JSON.parse(JSON.stringify(failure, cut))), group, available };
}

/** What a plan left waiting, cut down to what an evaluation can store. */
export function failuresOf(unplaced: readonly Unplaced[]): Failure[] {
  const whole = unplaced.map(({ failure }, at) =>
    at < MAX_DETAILED_FAILURES ? failure : { ...failure, available: [], reasons: failure.reasons.slice(0, 1) },
  );
  let failures = whole;
  for (const length of TEXT_LENGTHS) {
    failures = whole.map((failure) => abridged(failure, length));
    if (pack(failures).length <= MAX_FAILURES_BYTES) break;
  }
  return failures;
}
