import type { z } from 'zod/mini';
import {
  MAX_USAGE_ROWS,
  type NodesUsage,
  type NodeUsageRow,
  type TasksUsage,
  type TaskUsageRow,
} from '../../wire/usage.ts';
import { bytes, MIB, span } from '../output/format.ts';
import { type Column, table } from '../output/layout.ts';
import { type Block, styled } from '../output/text.ts';
import type { Session } from '../session.ts';

type Row = Pick<TaskUsageRow, 'Asked' | 'Used' | 'Usage' | 'MeasuredAt'>;
type Resource = keyof Row['Asked'];

/** A share at which the next step is being throttled or killed. */
const HIGH_PERCENT = 90;

const amount = (resource: Resource, value: number | undefined): string =>
  value === undefined ? '' : resource === 'CPU' ? `${value} MHz` : bytes(Math.round(value * MIB));

function share(part: number | undefined, whole: number) {
  if (part === undefined || whole === 0) return '';
  const percent = Math.round((100 * part) / whole);
  return percent >= HIGH_PERCENT ? styled('yellow', `${percent}%`) : `${percent}%`;
}

/** The use of one resource, what was asked for, and the use as a share of `whole`. */
function columns<R extends Row>(heading: string, resource: Resource, whole: (row: R) => Row['Asked']): Column<R>[] {
  return [
    [heading, ({ Used }) => amount(resource, Used?.[resource])],
    ['Asked', ({ Asked }) => amount(resource, Asked[resource])],
    [`${heading}%`, (row) => share(row.Used?.[resource], whole(row)[resource])],
  ];
}

/** Says what the table leaves out, and why a row has no figures. */
function remarks(rows: readonly Row[], total: number, at: number): Block {
  const stale = rows.flatMap(({ Usage, MeasuredAt }) => (Usage === 'stale' && MeasuredAt ? [at - MeasuredAt] : []));
  const missing = rows.filter(({ Usage }) => Usage === 'missing').length;
  const more = rows.length < MAX_USAGE_ROWS ? '--limit shows more' : 'A reply holds no more';
  return [
    total > rows.length && `The first ${rows.length} of ${total}. ${more}.`,
    stale.length > 0 && `No figures for ${stale.length}: the host has sent none for ${span(Math.min(...stale))}.`,
    missing > 0 && `No figures for ${missing}: just started, or on a node that is down or whose agent is too old.`,
  ].flatMap((remark) => (remark ? [styled('dim', remark)] : []));
}

export function tasksUsageView(session: Session, usage: z.infer<typeof TasksUsage>, withNamespace: boolean): Block {
  const asked = ({ Asked }: TaskUsageRow) => Asked;
  const shown: Column<TaskUsageRow>[] = [
    ['Allocation', ({ AllocID }) => session.id(AllocID)],
    withNamespace && ['Namespace', ({ Namespace }) => Namespace],
    ['Job', ({ JobID }) => JobID],
    session.options.verbose && ['Group', ({ Group }) => Group],
    ['Task', ({ Task }) => Task],
    ['Node', ({ NodeName }) => NodeName],
    ...columns('CPU', 'CPU', asked),
    ...columns('Memory', 'MemoryMB', asked),
  ];
  return [...table(usage.Tasks, shown, 'No task is running'), ...remarks(usage.Tasks, usage.Total, usage.At)];
}

export function nodesUsageView(session: Session, usage: z.infer<typeof NodesUsage>): Block {
  const capacity = ({ Capacity }: NodeUsageRow) => Capacity;
  const shown: Column<NodeUsageRow>[] = [
    ['ID', ({ ID }) => session.id(ID)],
    ['Name', ({ Name }) => Name],
    ...columns('CPU', 'CPU', capacity),
    ...columns('Memory', 'MemoryMB', capacity),
  ];
  return [...table(usage.Nodes, shown, 'No nodes'), ...remarks(usage.Nodes, usage.Total, usage.At)];
}
