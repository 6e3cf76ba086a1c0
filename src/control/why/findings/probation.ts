import { isLive } from '../../../model/allocation.ts';
import type { Finder } from '../finding.ts';
import { idsOf, lasting, onNode, sentence } from '../phrases.ts';

export const probation: Finder = ({ current, now }) => {
  const allocation = current.find((each) => isLive(each) && each.probation?.until !== undefined);
  const until = allocation?.probation?.until;
  if (!allocation || until === undefined) return [];
  const summary = sentence(`${onNode(allocation)} counts as healthy if it stays up for ${lasting(until - now)} more`);
  const details = ["Its node has an older agent, which can notice a task's exit late."];
  return [
    { kind: 'probation', summary, details, fix: 'Wait. A newer agent needs no such wait.', ...idsOf(allocation) },
  ];
};
