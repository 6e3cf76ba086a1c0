import type { ClientStatus, Report } from '../../model/report.ts';
import { lastEvents } from '../../model/task-events.ts';
import { awaitedConsumers } from '../../wording/consumers.ts';
import type { AllocationRecord } from '../records.ts';
import { isWorker, type Member } from './lifecycle.ts';

const MAX_DESCRIPTION = 1024;
/** The control plane keeps a report's tasks and checks in one item of 400 KB. */
const MAX_DETAILS_BYTES = 300 * 1024;
const SHORT_TEXT = 100;
const FEW_EVENTS = 2;

/** The part of a report that sums the allocation up. `ended` says that its end may be told. */
export function summarise(
  record: AllocationRecord,
  members: readonly Member[],
  ended: boolean,
  waiting: string | undefined,
  awaiting: Report['awaiting'],
): Pick<Report, 'status' | 'description' | 'interrupted' | 'portsTaken'> {
  const { ending, tasks } = record;
  if (!ended || !ending) {
    // Between the last exit and the end of tear-down, the allocation still holds what it claimed.
    const running =
      tasks.some(({ state }) => state === 'running') || (ending && tasks.some(({ startedAt }) => startedAt));
    const state = ending ? `Stopping: ${ending.description}` : (waiting ?? (running ? 'Tasks are running' : undefined));
    const description = awaiting ? `${state ?? 'Restarting'}; waiting for ${awaitedConsumers(awaiting)}` : state;
    return { status: running ? 'running' : 'pending', description: description?.slice(0, MAX_DESCRIPTION) };
  }
  const ordered = ending.cause === 'stopped' || ending.cause === 'lost';
  const interrupted =
    ordered && (members.length === 0 || members.some((each) => isWorker(each) && each.record.cutShort));
  const failed = ending.cause === 'failed' || tasks.some((task) => task.failed);
  const status: ClientStatus = ending.cause === 'lost' && interrupted ? 'lost' : failed ? 'failed' : 'complete';
  return {
    status,
    description: ending.description.slice(0, MAX_DESCRIPTION),
    interrupted,
    portsTaken: ending.portsTaken,
  };
}

const fits = ({ tasks, checks }: Report) => Buffer.byteLength(JSON.stringify([tasks, checks])) <= MAX_DETAILS_BYTES;

/** A very large group tells less of each task and check, and at worst leaves out checks, the passing ones first. */
export function abridge(report: Report): Report {
  if (fits(report)) return report;
  const tasks = report.tasks.map((task) => ({
    ...task,
    events: lastEvents(task.events, FEW_EVENTS).map((event) => ({
      ...event,
      message: event.message.slice(0, SHORT_TEXT),
    })),
    waiting: task.waiting?.slice(0, SHORT_TEXT),
    stderrTail: task.stderrTail?.slice(-SHORT_TEXT),
    firstStderrTail: undefined,
  }));
  const checks = report.checks
    .map((check) => ({ ...check, output: check.output.slice(0, SHORT_TEXT) }))
    .sort((a, b) => Number(a.status === 'success') - Number(b.status === 'success'));
  const short = { ...report, tasks, checks };
  while (checks.length > 0 && !fits(short)) checks.length >>= 1;
  return short;
}
