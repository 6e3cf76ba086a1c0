export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'plain';

const WORDS: [Tone, string[]][] = [
  ['good', ['running', 'ready', 'healthy', 'successful', 'success', 'succeeded', 'stable', 'passing', 'in use']],
  [
    'busy',
    [
      'pending',
      'starting',
      'rolling out',
      'deploying',
      'stopping',
      'current',
      'creating',
      'attaching',
      'detaching',
      'deleting',
    ],
  ],
  [
    'warn',
    [
      'waiting',
      'canary',
      'paused',
      'draining',
      'ineligible',
      'silent',
      'unknown',
      'skipped',
      'stalled',
      'blocked',
      'missing',
    ],
  ],
  [
    'bad',
    [
      'failed',
      'failing',
      'failure',
      'unhealthy',
      'down',
      'lost',
      'restarting',
      'revoked',
      'degraded',
      'missed',
      'unplaced',
    ],
  ],
];

export const toneOf = (word: string): Tone => WORDS.find(([, words]) => words.includes(word))?.[0] ?? 'plain';

/** The word carries the meaning, and the colour only repeats it. */
export const Status = ({ word, tone = toneOf(word) }: { word: string; tone?: Tone }) => (
  <span class={`status ${tone}`}>{word}</span>
);

const BY_FINDING = new Map([
  ...[
    'crash',
    'task-failure',
    'check',
    'unhealthy',
    'reschedule',
    'full-disk',
    'set-aside',
    'scheduler-paused',
    'failing-pass',
    'launch-failed',
    'launch-failing',
  ].map((kind) => [kind, 'failing'] as const),
  ['rollout-failed', 'failed'],
  ['node-down', 'degraded'],
  ['node-silent', 'degraded'],
  ['oversized', 'oversized'],
  ['canary', 'canary'],
  ['held', 'held'],
  ['skipped', 'skipped'],
  ['cut-off', 'failed'],
  ['paused', 'paused'],
  ['rollout', 'rolling out'],
  ['starting', 'starting'],
  ['probation', 'starting'],
  ['scheduling', 'pending'],
]);

/** Kinds of finding that only suggest another size. */
export const isAdvice = (kind: string): boolean => ['oversized', 'undersized'].includes(kind);

/** Kinds of finding that are worth knowing, and that a healthy job can have. */
export const isNote = (kind: string): boolean =>
  isAdvice(kind) || ['reverted', 'recovered', 'drain', 'overlap', 'queue'].includes(kind);

/** One word for a kind of finding. */
export const wordFor = (kind: string): string => BY_FINDING.get(kind) ?? 'waiting';

/** Nomad calls a job running whatever its tasks do, and dead whether it has finished or failed. */
export function jobWord(status: string, findingKind: string | undefined): string {
  if (!findingKind) return status === 'dead' ? 'complete' : status;
  const word = wordFor(findingKind);
  return status === 'dead' && word === 'failing' ? 'failed' : word;
}

/** Nomad calls an allocation pending between two runs of its tasks, as it does before the first. */
export const allocationWord = (status: string, restarts: number): string =>
  status === 'pending' && restarts > 0 ? 'restarting' : status;
