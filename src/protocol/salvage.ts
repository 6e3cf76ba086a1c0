import { z } from 'zod';
import { CheckResult, MAX_TASK_EVENTS, Report, ServiceInstance, TaskEvent, TaskReport } from '../model/report.ts';
import { StrayReport } from '../model/stray.ts';
import { MAX_REPORTS_PER_SYNC, SyncRequest, sift } from './sync.ts';
import { ConsumerWait, ServiceConsumer, Watch } from './watch.ts';

/**
 * Reads a sync part by part. An agent sends a report until a sync that carried it succeeds, so refusing the sync for
 * one bad part would silence the node for good.
 */

const MAX_PROBLEM_CHARACTERS = 150;
const MAX_DRAIN_REASON = 256;

const thoseThatFit = <T>(schema: z.ZodType<T>) =>
  z
    .array(z.unknown())
    .catch([])
    .transform((elements) => sift(elements, schema).known);

const orAbsent = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);

const LenientTask = TaskReport.extend({
  events: thoseThatFit(TaskEvent).transform((events) => events.slice(-MAX_TASK_EVENTS)),
  waiting: orAbsent(TaskReport.shape.waiting),
  templateWait: orAbsent(TaskReport.shape.templateWait),
  unfound: orAbsent(TaskReport.shape.unfound),
  stderrTail: orAbsent(TaskReport.shape.stderrTail),
  firstStderrTail: orAbsent(TaskReport.shape.firstStderrTail),
  peakBytes: orAbsent(TaskReport.shape.peakBytes),
});

/** The ID, the status and `interrupted` decide what is freed and what runs again, so they are never guessed. */
const LenientReport = Report.extend({
  description: orAbsent(Report.shape.description),
  portsTaken: orAbsent(Report.shape.portsTaken),
  diskNews: orAbsent(Report.shape.diskNews),
  volumes: orAbsent(Report.shape.volumes),
  health: orAbsent(Report.shape.health),
  roll: orAbsent(Report.shape.roll),
  awaiting: orAbsent(Report.shape.awaiting),
  tasks: thoseThatFit(LenientTask),
  checks: thoseThatFit(CheckResult.extend({ output: CheckResult.shape.output.catch('') })),
  services: thoseThatFit(ServiceInstance),
});

/** What a sync cannot do without. */
export const SyncEnvelope = SyncRequest.extend({
  fingerprint: z.unknown().optional(),
  reports: z.array(z.unknown()).max(MAX_REPORTS_PER_SYNC),
  watches: z.array(z.unknown()),
  consumers: thoseThatFit(ServiceConsumer).optional(),
  waits: thoseThatFit(ConsumerWait).optional(),
  strays: thoseThatFit(StrayReport).optional(),
  drain: SyncRequest.shape.drain
    .unwrap()
    .extend({ reason: z.string().transform((reason) => reason.slice(0, MAX_DRAIN_REASON)) })
    .optional(),
});

const problemOf = ({ issues: [first] }: z.ZodError): string =>
  `${first?.path.join('.')}: ${first?.message}`.slice(0, MAX_PROBLEM_CHARACTERS);

/** Says in a report, where users read the agent's own words, that a part of it was left out. */
export const withOmission = (report: Report, problem: string): Report => ({
  ...report,
  description: [`Part of the node's report was left out (${problem})`, report.description].filter(Boolean).join('. '),
});

/** The request without what cannot be read of it, and what was wrong with that. */
export function salvageSync(envelope: z.infer<typeof SyncEnvelope>): { request: SyncRequest; problems: string[] } {
  const problems: string[] = [];
  const reports = envelope.reports.flatMap((sent) => {
    const whole = Report.safeParse(sent);
    if (whole.success) return whole.data;
    const problem = problemOf(whole.error);
    problems.push(`report ${problem}`);
    const rest = LenientReport.safeParse(sent);
    return rest.success ? withOmission(rest.data, problem) : [];
  });
  const fingerprint = SyncRequest.shape.fingerprint.safeParse(envelope.fingerprint);
  if (!fingerprint.success) problems.push(`fingerprint ${problemOf(fingerprint.error)}`);
  const watches = sift(envelope.watches, Watch);
  if (watches.rest.length > 0) problems.push(`${watches.rest.length} watches`);
  return { request: { ...envelope, reports, fingerprint: fingerprint.data, watches: watches.known }, problems };
}
