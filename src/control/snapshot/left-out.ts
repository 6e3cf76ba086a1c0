/**
 * The kinds of record that no snapshot holds, by reason. A test fails for a kind that is neither here nor among the
 * `records` of one of `KINDS`.
 */
export const LEFT_OUT: Record<string, readonly string[]> = {
  'The scheduler makes it anew from the jobs': [
    ...['allocation', 'details', 'evaluation', 'deployment', 'blocked', 'attempts', 'report-count', 'claim', 'ledger'],
    ...['transfer', 'volume-use', 'volume-progress', 'volume-waiter', 'quota-wait', 'quota-ledger', 'dependant'],
    ...['roster', 'reservation'],
  ],
  'It belongs to a launch, which must not run again': ['child', 'dispatch-token', 'held-launch', 'seat', 'queue-tally'],
  'Nodes and their tasks report it': [
    ...['node', 'lease', 'service', 'watcher', 'subscription', 'balancer', 'waiter', 'stray', 'stray-use'],
  ],
  'It is work under way, or bookkeeping': [
    ...[
      'prompt',
      'chore',
      'notice',
      'timer',
      'waiting-order',
      'addendum',
      'revision',
      'families',
      'pulse',
      'queued-ticks',
    ],
    ...[
      'receipt',
      'slot',
      'request',
      'answer',
      'encrypted-answer',
      'exec-session',
      'lock-renewal',
      'tracer',
      'tracer-arrival',
    ],
    ...[
      'binding-prompt',
      'binding-state',
      'volume-prompt',
      'rebooking',
      'unsent',
      'allowance',
      'courier',
      'census-turn',
    ],
  ],
  "It is one cluster's history": ['audit', 'events', 'run', 'notification', 'scaling-events', 'revocation'],
  'It is a secret that someone has replaced': ['variable-version'],
  'Each cluster has keys of its own': ['keyring', 'signing-keys'],
  'The stack declares it': ['binding', 'audit-retention'],
};
