import { HOUR, MINUTE, SECOND } from '../duration.ts';
import { choice, duration, flag, integer, nullable, shape } from '../field.ts';

/** The defaults here are those of a service job; `src/jobspec/prepare/defaults.ts` has where batch jobs differ. */

export const restart = shape({
  Attempts: integer('attempts', 2),
  Interval: duration('interval', 30 * MINUTE),
  Delay: duration('delay', 15 * SECOND),
  Mode: choice('mode', ['fail', 'delay']),
  RenderTemplates: flag('render_templates'),
});

export const reschedule = shape({
  Attempts: integer('attempts'),
  Interval: duration('interval'),
  Delay: duration('delay', 30 * SECOND),
  DelayFunction: choice('delay_function', ['exponential', 'constant', 'fibonacci']),
  MaxDelay: duration('max_delay', HOUR),
  Unlimited: flag('unlimited', true),
});

export const update = shape({
  Stagger: duration('stagger', 30 * SECOND, { min: 1 }),
  /** 0 means no deployment: every allocation is replaced at once. */
  MaxParallel: integer('max_parallel', 1),
  HealthCheck: choice('health_check', ['checks', 'task_states', 'manual']),
  MinHealthyTime: duration('min_healthy_time', 10 * SECOND),
  HealthyDeadline: duration('healthy_deadline', 5 * MINUTE, { min: 1 }),
  ProgressDeadline: duration('progress_deadline', 10 * MINUTE),
  Canary: integer('canary'),
  AutoRevert: flag('auto_revert'),
  AutoPromote: flag('auto_promote'),
});

export const migrate = shape({
  MaxParallel: integer('max_parallel', 1),
  HealthCheck: choice('health_check', ['checks', 'task_states']),
  MinHealthyTime: duration('min_healthy_time', 10 * SECOND),
  HealthyDeadline: duration('healthy_deadline', 5 * MINUTE),
});

export const disconnect = shape({
  LostAfter: duration('lost_after'),
  Replace: flag('replace', true),
  Reconcile: choice('reconcile', ['best_score', 'keep_original', 'keep_replacement', 'longest_running']),
  StopOnClientAfter: nullable(duration('stop_on_client_after')),
});
