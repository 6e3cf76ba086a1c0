import type { CheckResult } from '../../model/report.ts';
import { backOff } from '../waits.ts';

type Answer = Pick<CheckResult, 'statusCode' | 'output'>;

/** A check that keeps changing its answer is told ever less often, down to once in this time. */
const MAX_NEWS_PAUSE_MS = 60_000;
/** Output that differs only in its figures, such as a time or a request's ID, is told this often. */
const FIGURES_PAUSE_MS = { failure: 10 * 60_000, success: 60 * 60_000 };

const withoutFigures = (output: string): string => output.replace(/\w+/g, (word) => (/\d/.test(word) ? '0' : word));
const isSame = (one: Answer, other: Answer | undefined): boolean =>
  one.statusCode === other?.statusCode && one.output === other?.output;

/** Decides when a check whose status stands has an answer that is worth a write, on the node and in the table. */
export class CheckNews {
  private previous: Answer | undefined;
  private recentWrites = 0;

  constructor(private toldAt: number) {}

  /** Takes in each answer, and says whether it should replace the result that was last told. */
  isDue(answer: Answer, told: CheckResult, now: number): boolean {
    const hasSettled = isSame(answer, this.previous);
    this.previous = answer;
    if (isSame(answer, told)) return false;
    const isNews =
      hasSettled ||
      answer.statusCode !== told.statusCode ||
      withoutFigures(answer.output) !== withoutFigures(told.output);
    const figuresPauseMs = FIGURES_PAUSE_MS[told.status === 'success' ? 'success' : 'failure'];
    // A passing check's words explain nothing, so those that never settle are paced like figures.
    const isPrompt = isNews && (hasSettled || told.status !== 'success');
    return now - this.toldAt >= (isPrompt ? backOff(2 * this.recentWrites, MAX_NEWS_PAUSE_MS) : figuresPauseMs);
  }

  told(now: number): void {
    this.recentWrites = now - this.toldAt >= FIGURES_PAUSE_MS.failure ? 0 : this.recentWrites + 1;
    this.toldAt = now;
  }
}
