import { type Allocation, isEnded, isStopping } from '../../../model/allocation.ts';
import { chargeOf } from '../../../model/charges.ts';
import type { Reason } from '../../../model/placement-failure.ts';
import { wordReason } from '../../../wording/placement.ts';
import { QUOTA_KEYS, wordAmount } from '../../../wording/quotas.ts';
import { counted, some } from '../../../wording/text.ts';
import type { Evidence, Finder } from '../finding.ts';
import { sentence } from '../phrases.ts';
import { lowerCount, prescribe } from '../remedies.ts';

type Over = Extract<Reason, { code: 'quota' }>;

const sumOf = (allocations: Allocation[], { resource }: Over): number =>
  allocations.reduce((sum, each) => sum + (chargeOf(each)[resource] ?? 0), 0);

/** What of the quota the job itself holds for allocations that do it no good. */
function ownShare({ view }: Evidence, over: Over) {
  const held = [...view.allocations, ...view.earlier].filter((each) => !isEnded(each));
  const unheard = held.filter((each) => each.disconnectedAt !== undefined);
  const stopping = held.filter((each) => isStopping(each) && each.disconnectedAt === undefined);
  const amount = (allocations: Allocation[]) => wordAmount(over.resource, sumOf(allocations, over));
  const nodes = some(unheard.map(({ nodeName }) => nodeName));
  const details = [
    `This job holds ${amount(held)}.`,
    ...(stopping.length > 0
      ? [`Of that, ${amount(stopping)} is for tasks that are stopping, and is its own to use again.`]
      : []),
    ...(unheard.length > 0
      ? [`Of that, ${amount(unheard)} is on a node that is down (${nodes}), where it may still run.`]
      : []),
  ];
  return { details, unheard, comesFree: sumOf(stopping, over) >= Math.min(over.asked, over.needed - over.limit) };
}

export const quota: Finder = async (evidence) => {
  const { unplaced } = evidence;
  const reasons = unplaced?.quota?.reasons ?? [];
  const [first] = reasons;
  if (!unplaced || !first) return [];
  const [summary = '', ...others] = reasons.map((reason) => sentence(wordReason(reason)));
  if (first.code !== 'quota') return [{ kind: 'quota', summary, fix: 'Wait: it starts by itself.' }];

  const { details, unheard, comesFree } = ownShare(evidence, first);
  const { asks } = unplaced;
  const canary = asks.some((ask) => ask.canary)
    ? ['A canary runs beside the old version, so it needs room of its own.']
    : [];
  const all = first.needed + (asks.length - 1) * first.asked;
  const raise = `raise ${QUOTA_KEYS[first.resource]} in quota "${first.quota}" to ${all} with \`drover quota apply\``;
  const purge = unheard[0] ? `, or, if its host is gone for good, purge node ${unheard[0].nodeName}` : '';
  const otherwise = first.asked > first.limit ? raise : `${raise}, or stop other work under that quota${purge}`;
  return [
    {
      kind: 'quota',
      summary,
      details: [...others, `Waiting for the quota: ${counted(asks.length, 'allocation')}.`, ...details, ...canary],
      fix: comesFree
        ? 'Wait: it starts when those tasks have stopped.'
        : await prescribe(evidence, lowerCount(evidence), otherwise),
    },
  ];
};
