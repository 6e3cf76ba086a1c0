import type { AuditEntry } from '../model/audit.ts';
import { shortId } from '../model/short-id.ts';
import { capitalised } from './text.ts';

/** An audit entry as a sentence. Its code is `NOUN.VERB`, and one that is not known here is shown as it is. */

/** `%` stands for the thing that was changed. */
const VERBS = new Map(
  Object.entries({
    action: 'An action was run in %',
    apply: '% was saved',
    'apply-meta': 'The meta of % was changed',
    'cancel-drain': 'The drain of % was cancelled',
    'cancel-held': 'The held launches of % were cancelled',
    collect: '% was collected',
    create: '% was created',
    declare: '% was declared',
    delete: '% was deleted',
    'delete-snapshot': 'A snapshot of % was deleted',
    deregister: '% was deregistered',
    detach: '% was detached',
    disable: '% was made ineligible',
    dispatch: '% was dispatched',
    drain: '% was set to drain',
    enable: '% was made eligible',
    evaluate: '% was evaluated',
    exec: 'A command was run in %',
    fail: '% was marked as failed',
    'join-token': 'The join token of % was replaced',
    judge: 'The health of allocations in % was set',
    launch: '% was launched',
    lock: '% was locked',
    'mark-stable': 'The stability of a version of % was changed',
    patch: '% was changed',
    pause: '% was paused',
    promote: '% was promoted',
    purge: '% was purged',
    put: '% was written',
    register: '% was registered',
    remove: '% was removed',
    restart: '% was restarted',
    resume: '% was resumed',
    retire: '% was retired',
    retry: 'What had failed in % was run again',
    revert: '% was reverted',
    revoke: '% was revoked',
    scale: '% was scaled',
    set: '% was set',
    signal: '% was signalled',
    snapshot: 'A snapshot of % was begun',
    stop: '% was stopped',
    submit: '% was submitted',
    tag: 'A version of % was tagged',
    unlock: '% was unlocked',
    untag: 'A tag of % was removed',
    update: '% was changed',
  }),
);

const WHOLE = new Map(
  Object.entries({
    'allocation.delete-logs': "An allocation's logs were deleted",
    'audit.retention': "The audit's retention was set",
    'evaluation.delete': 'Evaluations were deleted',
    'notification.test': 'A test notification was asked for',
    'stray.adopt': 'Strays were adopted',
    'stray.stop': 'Strays were stopped',
    'system.reconcile-summaries': "Jobs' summaries were counted again",
    'tracer.send': 'A tracer was sent through the pipeline',
    'keyring.rotate': 'The key that encrypts variables was rotated',
    'scheduler.configure': 'The scheduler was configured',
    'signing-key.rotate': "The key that signs tasks' tokens was rotated",
    'snapshot.restore': 'A snapshot was restored',
    'snapshot.save': 'A snapshot was saved',
    'system.gc': 'Garbage was collected',
    'token.login': 'A login was granted a token',
  }),
);

/** The facts that can name the thing. */
const NAMES = ['name', 'path', 'service', 'volumeId', 'id'];
/** The facts that a link stands for. */
const LINKED = ['namespace', 'jobId', 'launch', 'allocId', 'nodeId', 'deploymentId'];

function thingOf(noun: string, subject: AuditEntry['subject']): [words: string, namedBy?: string] {
  const job = `job "${subject.jobId}"`;
  if (noun === 'job') return [job];
  if (noun === 'deployment') return [`the deployment of ${job}`];
  if (noun === 'allocation') return [`allocation ${shortId(String(subject.allocId))} of ${job}`];
  const key = NAMES.find((each) => subject[each]);
  const kind = noun.replaceAll('-', ' ');
  return key ? [`${kind} "${subject[key]}"`, key] : [`${noun === 'webhook' ? 'the' : 'a'} ${kind}`];
}

const spaced = (key: string): string => key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

export function wordChange({ action, subject }: AuditEntry): { summary: string; details: string[] } {
  const [noun = '', verb = ''] = action.split('.');
  const [thing, namedBy] = thingOf(noun, subject);
  const whole = WHOLE.get(action);
  const facts = Object.entries(subject)
    .filter(([key, value]) => !LINKED.includes(key) && (whole || key !== namedBy) && value !== '')
    .filter(([key, value]) => key !== 'outcome' || value !== 'new-version')
    .map(([key, value]) => `${spaced(key)} ${value}`);
  return {
    summary:
      whole ??
      VERBS.get(verb)?.replace('%', (_, at) => (at === 0 ? capitalised(thing) : thing)) ??
      `${action}: ${thing}`,
    details: facts.length > 0 ? [facts.join(' · ')] : [],
  };
}
