import { wordReason } from '../../../wording/placement.ts';
import type { Finder } from '../finding.ts';
import { sentence } from '../phrases.ts';

/** Tells the failure that the last pass stored, for an answer that does not run the planner. */
export const blocked: Finder = ({ failure, unplaced }) => {
  if (!failure || unplaced) return [];
  const [first = 'no node has room', ...rest] = failure.reasons.map(wordReason);
  return [{ kind: 'blocked', summary: sentence(first), details: rest.map(sentence) }];
};
