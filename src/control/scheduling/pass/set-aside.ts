import type { Head, JobRef } from '../../../model/head.ts';
import type { Prompt } from '../../../model/prompt.ts';
import type { Platform } from '../../../platform/platform.ts';
import { type Attempts, deleteAttempts, getAttempts, putAttempts } from '../../../store/attempts.ts';
import { write } from '../../../store/core/access.ts';
import { perWorker } from '../../../store/core/per-worker.ts';
import { getHead } from '../../../store/heads.ts';

/**
 * A pass that crashes or freezes its worker can record nothing, and takes the other jobs of its batch with it. So a pass
 * that may be a retry is counted before it begins, and the count is deleted when it ends.
 */

/** Work that has waited this long may have outlived a worker. Newer work is spared the two writes. */
const OVERDUE_MS = 15_000;
const MAX_UNFINISHED = 3;
/** A job that is set aside is tried once after this long, and then at twice the interval each time. */
const FIRST_ASIDE_MS = 5 * 60_000;
const MAX_ASIDE_MS = 60 * 60_000;

/** Any commit moves the fence, so progress starts the count again, and so does an order such as a stop or a purge. */
const standingFor = (head: Head, attempts: Attempts | undefined) =>
  attempts?.incarnation === head.incarnation && attempts.atFence === head.fence ? attempts : undefined;

/** How often the job has taken its worker down, and when it is tried next. Absent unless it is set aside. */
export async function setAside(
  platform: Platform,
  head: Head,
): Promise<{ crashes: number; until: number } | undefined> {
  const attempts = standingFor(head, await getAttempts(platform, head));
  if (!attempts || (attempts.asideUntil === undefined && attempts.count <= MAX_UNFINISHED)) return undefined;
  return { crashes: attempts.count, until: attempts.asideUntil ?? platform.clock.now() };
}

const lines = perWorker((): { last: Promise<unknown> } => ({ last: Promise.resolve() }));

/** A worker's suspects take turns, so that the next crash is counted against one of them alone. */
function inTurn<T>(platform: Platform, run: () => Promise<T>): Promise<T> {
  const line = lines(platform);
  const turn = line.last.then(run);
  line.last = turn.catch(() => {});
  return turn;
}

async function counted(platform: Platform, head: Head, count: number, pass: () => Promise<boolean>) {
  await write(platform, [putAttempts(head, { incarnation: head.incarnation, atFence: head.fence, count })]);
  try {
    return await pass();
  } finally {
    await write(platform, [deleteAttempts(head)]);
  }
}

/** Runs a pass unless its job is set aside, and says whether the pass finished. */
export async function unlessSetAside(
  platform: Platform,
  job: JobRef,
  { prompts, attempts: stored, until }: { prompts: Prompt[]; attempts?: Attempts; until: number },
  pass: () => Promise<boolean>,
): Promise<boolean | 'set aside'> {
  const now = platform.clock.now();
  if (!stored && prompts.every(({ at }) => now - at < OVERDUE_MS)) return pass();
  const head = await getHead(platform, job);
  if (!head) {
    if (stored) await write(platform, [deleteAttempts(job)]);
    return pass();
  }
  const attempts = standingFor(head, stored);
  if (!attempts) return counted(platform, head, 1, pass);
  const { count, asideUntil } = attempts;
  if (asideUntil !== undefined && asideUntil > now) return 'set aside';
  if (asideUntil === undefined && count >= MAX_UNFINISHED) {
    const asideMs = Math.min(MAX_ASIDE_MS, FIRST_ASIDE_MS * 2 ** (count - MAX_UNFINISHED));
    await write(platform, [putAttempts(job, { ...attempts, asideUntil: now + asideMs })]);
    platform.log.error('a job keeps crashing or freezing its worker, and is set aside', { ...job, crashes: count });
    return 'set aside';
  }
  return inTurn(platform, async () => platform.clock.now() < until && counted(platform, head, count + 1, pass));
}
