import type { Allocation } from '../model/allocation.ts';
import type { OverlapBar } from '../model/overlap.ts';

const BARS: Record<OverlapBar, string> = {
  'not-a-service': 'the job is not a service',
  gang: 'the group is a gang, which stops and moves whole',
  volume: 'the group has a volume',
  'sticky-disk': "the group's ephemeral disk is sticky or migrates",
  'runs-once': "the group's disconnect block asks that it never run twice",
  declined: 'the group sets drover_overlap = false',
  'group-of-one': 'a group of one overlaps only with a canary or drover_overlap = true',
};

/** Why a group's allocations stop before they are replaced. */
export const wordOverlapBar = (bar: OverlapBar): string => BARS[bar];

const HANDOVERS: Record<NonNullable<Allocation['handover']>, string> = {
  waiting: 'runs on until its replacement is healthy',
  stalled: 'runs on, because its replacement has failed or is unhealthy',
};

/** What a drained allocation that has not stopped is doing. */
export const wordHandover = (handover: keyof typeof HANDOVERS): string => HANDOVERS[handover];
