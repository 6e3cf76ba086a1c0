import { isDeepStrictEqual } from 'node:util';
import { Assignment } from '../../model/assignment.ts';
import type { Platform } from '../../platform/platform.ts';
import { MAX_DELAY_SECONDS, type Message } from '../../platform/queue.ts';
import type { Item, RowChange } from '../../platform/table.ts';
import { bindingPromptRecord } from '../../store/bindings.ts';
import { claimRecord } from '../../store/claims.ts';
import { nodeOfPartition } from '../../store/core/keys.ts';
import { reservationRecord } from '../../store/gangs.ts';
import type { HANDLED_KINDS } from '../../store/kinds.ts';
import { readLedger } from '../../store/ledgers.ts';
import { nodePromptRecord } from '../../store/nodes.ts';
import { noticeRecord } from '../../store/notices.ts';
import { unsentRecord } from '../../store/outbox.ts';
import { promptRecord } from '../../store/prompts.ts';
import { readQuotaLedger } from '../../store/quotas.ts';
import { rebookingRecord } from '../../store/rebookings.ts';
import { reportCountRecord } from '../../store/reports.ts';
import { timerRecord } from '../../store/timers.ts';
import { balancerRecord, watcherRecord } from '../../store/topics.ts';
import { tracerRecord } from '../../store/tracer.ts';
import { volumePromptRecord } from '../../store/volume-uses.ts';
import { RECOUNT_AFTER_SECONDS } from '../jobs/summaries.ts';
import { summonNodes } from '../nodes/summon.ts';
import { announceFamilies } from './families.ts';
import { type Alarm, courierCall, sendAll, sendWork, subjectOf, type Work } from './messages.ts';

/** An incident is explained once what follows at once from it, such as a rollback, has been written. */
const ACCOUNT_AFTER_SECONDS = 1;

/** What a batch of changes calls for, with at most one message for each job or node. */
class Outgoing {
  readonly work = new Map<string, Work>();
  readonly alarms: Message[] = [];
  /** The last for each job. */
  readonly recounts = new Map<string, Message>();
  readonly rings = new Set<string>();
  /** The delays, in seconds, after which the outbox has something due. */
  readonly outboxDelays = new Set<number>();

  constructor(readonly now: number) {}

  add(item: Work): void {
    const earlier = this.work.get(subjectOf(item));
    const newer = earlier?.kind === 'job' && item.kind === 'job' && (earlier.upTo ?? 0) > (item.upTo ?? 0);
    if (!newer) this.work.set(subjectOf(item), item);
  }
}

/** Acts on a change to one kind of row. A row has no `before` when it is new, and no `after` when it was deleted. */
type Handler = (change: RowChange, outgoing: Outgoing) => void;

const assignmentOf = (item: Item | undefined) => item && Assignment.parse(claimRecord.read(item));

/** The type makes this table match `HANDLED_KINDS`, kind for kind. */
const HANDLERS: Record<(typeof HANDLED_KINDS)[number], Handler> = {
  prompt({ after }, outgoing) {
    if (!after) return;
    const { namespace, jobId, at } = promptRecord.read(after);
    outgoing.add({ kind: 'job', namespace, jobId, upTo: at });
  },

  chore({ after }, outgoing) {
    if (after) outgoing.add({ kind: 'node', nodeId: nodePromptRecord.read(after).nodeId });
  },

  ledger({ before, after }, outgoing) {
    if (!after) return;
    const [was, ledger] = [before && readLedger(before), readLedger(after)];
    const { nodeId } = ledger;
    const changed = was?.revision !== ledger.revision;
    const lowered = ['claims', 'strays'].some((count) => (ledger.usage[count] ?? 0) < (was?.usage[count] ?? 0));
    if (ledger.schedulable && (changed || lowered)) outgoing.add({ kind: 'room', nodeId });
    if (ledger.draining && lowered) outgoing.add({ kind: 'node', nodeId });
    if (was && changed) outgoing.rings.add(nodeId);
  },

  'quota-ledger'({ before, after }, outgoing) {
    if (!before || !after) return;
    const [was, { name, revision, usage }] = [readQuotaLedger(before), readQuotaLedger(after)];
    const lowered = Object.entries(was.usage).some(([resource, amount]) => (usage[resource] ?? 0) < amount);
    if (lowered || was.revision !== revision) outgoing.add({ kind: 'quota', quota: name });
  },

  // What a gang no longer sets aside is free for the jobs behind it.
  reservation({ before, after }, outgoing) {
    const [was, is] = [before, after].map((item) => item && reservationRecord.read(item));
    for (const { nodeId } of was?.nodes ?? []) outgoing.add({ kind: 'room', nodeId });
    if (was?.quota) outgoing.add({ kind: 'quota', quota: was.quota.name });
    const pool = (was ?? is)?.pool;
    if (pool !== undefined) outgoing.add({ kind: 'reservation', pool });
  },

  rebooking({ after }, outgoing) {
    if (after) outgoing.add({ kind: 'rebooking', namespace: rebookingRecord.read(after).namespace });
  },

  timer({ before, after }, outgoing) {
    if (before || !after) return;
    const timer = timerRecord.read(after);
    const delaySeconds = Math.max(0, Math.ceil((timer.dueAt - outgoing.now) / 1000));
    // A timer beyond the queue's longest delay is left for the tick that finds it due.
    if (delaySeconds > MAX_DELAY_SECONDS) return;
    outgoing.alarms.push({ body: JSON.stringify({ kind: 'timer', timer } satisfies Alarm), delaySeconds });
  },

  'report-count'({ key, after }, outgoing) {
    if (!after) return;
    const body = JSON.stringify({ kind: 'recount', ...reportCountRecord.read(after) } satisfies Alarm);
    outgoing.recounts.set(key.pk, { body, delaySeconds: RECOUNT_AFTER_SECONDS });
  },

  unsent({ before, after }, outgoing) {
    if (before || !after) return;
    const delaySeconds = Math.ceil((unsentRecord.read(after).dueAt - outgoing.now) / 1000);
    outgoing.outboxDelays.add(Math.min(MAX_DELAY_SECONDS, Math.max(ACCOUNT_AFTER_SECONDS, delaySeconds)));
  },

  'binding-prompt'({ after }, outgoing) {
    if (after) outgoing.add({ kind: 'binding', bindingId: bindingPromptRecord.read(after).bindingId });
  },

  'volume-prompt'({ after }, outgoing) {
    if (!after) return;
    const { namespace, id } = volumePromptRecord.read(after);
    outgoing.add({ kind: 'volume', namespace, id });
  },

  tracer({ after }, outgoing) {
    if (!after) return;
    const message = { kind: 'tracer', serial: tracerRecord.read(after).serial } as const;
    outgoing.add(message);
    outgoing.alarms.push({ body: JSON.stringify(message satisfies Alarm) });
  },

  // A claim is deleted on its own agent's word, so a deletion is no news to that agent.
  claim({ before, after }, outgoing) {
    if (after && !(before && isDeepStrictEqual(assignmentOf(before), assignmentOf(after))))
      outgoing.rings.add(nodeOfPartition(after.pk));
  },

  // Only an order to stop changes a stray.
  stray({ before, after }, outgoing) {
    if (before && after) outgoing.rings.add(nodeOfPartition(after.pk));
  },

  request({ before, after }, outgoing) {
    if (after && !before) outgoing.rings.add(nodeOfPartition(after.pk));
  },

  notice({ after }, outgoing) {
    if (after) outgoing.add({ kind: 'notices', namespace: noticeRecord.read(after).namespace });
  },

  // A consumer that has applied a revision, or has gone, may be the last that a stop waited for.
  watcher({ before }, outgoing) {
    const was = before && watcherRecord.read(before);
    if (was?.consumers.length) outgoing.add({ kind: 'waits', namespace: was.topic.namespace, service: was.topic.name });
  },

  balancer({ before }, outgoing) {
    const was = before && balancerRecord.read(before);
    if (was) outgoing.add({ kind: 'waits', namespace: was.namespace, service: was.service });
  },

  // A transfer that has ended may be the last thing that its node's drain waited for.
  transfer({ before, after }, outgoing) {
    if (after) outgoing.rings.add(nodeOfPartition(after.pk));
    else if (before) outgoing.add({ kind: 'node', nodeId: nodeOfPartition(before.pk) });
  },
};

const handlers = new Map<unknown, Handler>(Object.entries(HANDLERS));

/** Turns the table's changes into messages and rings. It decides nothing, so a change that comes twice is harmless. */
export async function routeChanges(platform: Platform, changes: readonly RowChange[]): Promise<void> {
  const outgoing = new Outgoing(platform.clock.now());
  for (const change of changes) handlers.get((change.after ?? change.before)?.kind)?.(change, outgoing);
  const courierCalls = [...outgoing.outboxDelays].map((delaySeconds) => courierCall(delaySeconds));
  await Promise.all([
    summonNodes(platform, outgoing.rings),
    sendWork(platform, outgoing.work.values()),
    sendAll(platform, platform.alarms, [...outgoing.alarms, ...outgoing.recounts.values(), ...courierCalls]),
    announceFamilies(platform, changes),
  ]);
}
