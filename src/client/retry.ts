import { ApiError, ConnectionError } from './errors.ts';

export interface RetryPolicy {
  attempts: number;
  allows(error: unknown): boolean;
}

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 5000;

const throttled = (error: unknown) => error instanceof ApiError && error.status === 429;
// A 501 says that the route does not exist, which no second try will change.
const faulted = (error: unknown) => error instanceof ApiError && error.status >= 500 && error.status !== 501;
const dropped = (error: unknown) => error instanceof ConnectionError && error.code === 'ECONNRESET';

export const RETRY = {
  /** The policy for detail that a command can do without. */
  never: { attempts: 1, allows: () => false },
  /** The policy for a write that must not happen twice: only a throttled request is known to have done nothing. */
  once: { attempts: 6, allows: throttled },
  /** The policy for a read, or a write that is safe to repeat. An address where nothing listens still fails at once. */
  repeatable: { attempts: 5, allows: (error) => throttled(error) || faulted(error) || dropped(error) },
  /** The policy for a monitor, whose server has already answered: it outlasts about two minutes of outage. */
  patient: { attempts: 35, allows: (error) => throttled(error) || faulted(error) || error instanceof ConnectionError },
} satisfies Record<string, RetryPolicy>;

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal?.addEventListener('abort', abort, { once: true });
  });
}

/** Waits out the back-off after a failed attempt, or throws the error if there is to be no other. */
export async function backOff(policy: RetryPolicy, attempt: number, error: unknown, signal?: AbortSignal) {
  if (attempt >= policy.attempts || !policy.allows(error)) throw error;
  const ceiling = Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), MAX_DELAY_MS);
  await sleep(ceiling * (0.5 + Math.random() / 2), signal);
}
