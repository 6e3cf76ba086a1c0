import { clientStatus, isDone, isLive } from '../../../model/allocation.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import type { Finder } from '../finding.ts';
import { idsOf, onNode, sentence } from '../phrases.ts';

export const starting: Finder = ({ current, sample, outdated }) => {
  const pending = current.filter((each) => isLive(each) && clientStatus(each) === 'pending');
  const [first] = pending;
  if (!first) return [];
  const tasks = [...sample, ...outdated].find(({ allocation }) => allocation === first)?.tasks ?? [];
  const details = tasks.flatMap(({ name, state, waiting, events }) => {
    const news = waiting ?? events.at(-1)?.message;
    return state === 'pending' && news ? [sentence(`task "${name}": ${news}`)] : [];
  });
  if (pending.length > 1) details.push(`In all, ${pending.length} allocations have yet to start.`);
  const state = first.report ? 'is starting' : 'is placed, and its node has not reported on it yet';
  return [{ kind: 'starting', summary: sentence(`${onNode(first)} ${state}`), details, ...idsOf(first) }];
};

/** With nothing else to blame for a shortfall, a pass is due. */
export const scheduling: Finder = ({ view, current, desired, running }) => {
  const done = isBatchType(view.head.type) ? current.filter(isDone).length : 0;
  // A finished batch job's allocations are collected, and a system job's count is known only after a pass.
  const finished = isBatchType(view.head.type) && view.status === 'dead';
  const unplanned = view.head.status === 'pending' && view.allocations.length === 0 && view.head.type === 'system';
  if (finished || (running + done >= desired && !unplanned)) return [];
  const fix = 'Wait a moment. If this lasts, `drover operator check` shows whether the control plane has work stuck.';
  return [{ kind: 'scheduling', summary: 'The scheduler has yet to act on the latest change.', fix }];
};
