import type { RowChange } from '../platform/table.ts';

/** The kinds of row that have a handler in `src/control/triggers/dispatch.ts`. */
export const HANDLED_KINDS = [
  'prompt',
  'chore',
  'claim',
  'ledger',
  'timer',
  'request',
  'tracer',
  'transfer',
  'stray',
  'binding-prompt',
  'volume-prompt',
  'notice',
  'watcher',
  'balancer',
  'report-count',
  'unsent',
  'quota-ledger',
  'rebooking',
  'reservation',
] as const;

/** The kinds whose changes only raise a revision, in `src/control/triggers/families.ts`. */
export const WATCHED_KINDS = [
  'job',
  'attempts',
  'namespace',
  'pool',
  'token',
  'policy',
  'role',
  'binding-rule',
  'binding-state',
  'volume',
  'volume-progress',
] as const;

/** The stream's filter passes no others. */
export const STREAMED_KINDS = [...HANDLED_KINDS, ...WATCHED_KINDS] as const;

/** The kinds whose deletion is an event too. */
export const LOGGED_WHEN_DELETED = [
  'service',
  'pool',
  'token',
  'policy',
  'role',
  'auth-method',
  'binding-rule',
] as const;

/** The kinds that make events, in `src/control/history/changes.ts`. The filter of `events` passes no others. */
export const LOGGED_KINDS = ['job', 'evaluation', 'allocation', 'deployment', 'node', ...LOGGED_WHEN_DELETED] as const;

const [logged, loggedWhenDeleted] = [new Set<unknown>(LOGGED_KINDS), new Set<unknown>(LOGGED_WHEN_DELETED)];

/** That filter, where Lambda does not apply it. */
export const isLogged = ({ before, after }: RowChange): boolean =>
  logged.has(after?.kind) || loggedWhenDeleted.has(before?.kind);
