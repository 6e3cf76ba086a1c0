import type { Head, JobRef } from '../../../model/head.ts';
import { incidentOf } from '../../../model/incident.ts';
import type { Prompt } from '../../../model/prompt.ts';
import type { Platform } from '../../../platform/platform.ts';
import { type Attempts, deleteAttempts, putAttempts } from '../../../store/attempts.ts';
import { write } from '../../../store/core/access.ts';
import { perWorker } from '../../../store/core/per-worker.ts';
import { getHead } from '../../../store/heads.ts';
import { putUnsent } from '../../../store/outbox.ts';
import { subjectOf } from './closing-step.ts';

/**
 * A pass that crashes or freezes its worker can record nothing, and takes the other jobs of its batch with it. So a pass
 * that may be a retry is counted before it begins, and the count is deleted when it ends. One that ends in an error
 * harms no other job, and is counted apart only so that `why` can tell of it.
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
export function setAside(head: Head, stored: Attempts | undefined, now: number) {
  const attempts = standingFor(head, stored);
  if (!attempts || (attempts.asideUntil === undefined && attempts.count <= MAX_UNFINISHED)) return undefined;
  return { crashes: attempts.count, until: attempts.asideUntil ?? now };
}

/** Whether a count is void because the whole control plane has restarted. A job that is already set aside stays so. */
const isInnocent = ({ settings }: Platform, { count, asideUntil, begunAt = 0 }: Attempts): boolean =>
  asideUntil === undefined && count <= MAX_UNFINISHED && begunAt < (settings.startedAt ?? 0);

const lines = perWorker((): { last: Promise<unknown> } => ({ last: Promise.resolve() }));

/** A worker's suspects take turns, so that the next crash is counted against one of them alone. */
function inTurn<T>(platform: Platform, run: () => Promise<T>): Promise<T> {
  const line = lines(platform);
  const turn = line.last.then(run);
  line.last = turn.catch(() => {});
  return turn;
}

async function counted<T>(platform: Platform, head: Head, count: number, errors: number, pass: () => Promise<T>) {
  const begun = { incarnation: head.incarnation, atFence: head.fence, count, errors, begunAt: platform.clock.now() };
  await write(platform, [putAttempts(head, begun)]);
  const finished = await pass().catch(async (error: unknown) => {
    await write(platform, [putAttempts(head, { ...begun, count: 0, errors: errors + 1 })]);
    throw error;
  });
  await write(platform, [deleteAttempts(head)]);
  return finished;
}

/** Runs a pass unless its job is set aside, and says whether the pass finished. */
export async function unlessSetAside<T>(
  platform: Platform,
  job: JobRef,
  { prompts, attempts: stored, until }: { prompts: Prompt[]; attempts?: Attempts; until: number },
  pass: () => Promise<T>,
): Promise<T | false | 'set aside'> {
  const now = platform.clock.now();
  if (!stored && prompts.every(({ at }) => now - at < OVERDUE_MS)) return pass();
  const head = await getHead(platform, job);
  if (!head) {
    if (stored) await write(platform, [deleteAttempts(job)]);
    return pass();
  }
  const attempts = standingFor(head, stored);
  const errors = stored?.errors ?? 0;
  if (!attempts?.count || isInnocent(platform, attempts)) return counted(platform, head, 1, errors, pass);
  const { count, asideUntil } = attempts;
  if (asideUntil !== undefined && asideUntil > now) return 'set aside';
  if (asideUntil === undefined && count >= MAX_UNFINISHED) {
    const asideMs = Math.min(MAX_ASIDE_MS, FIRST_ASIDE_MS * 2 ** (count - MAX_UNFINISHED));
    // The incident's time is the last crash's, so two workers that both set the job aside record the same one.
    const incident = incidentOf(attempts.begunAt ?? now, { type: 'job.set-aside', ...subjectOf(head) });
    const news = count === MAX_UNFINISHED ? [putUnsent(incident, now)] : [];
    await write(platform, [putAttempts(job, { ...attempts, asideUntil: now + asideMs }), ...news]);
    platform.log.error('a job keeps crashing or freezing its worker, and is set aside', { ...job, crashes: count });
    return 'set aside';
  }
  return inTurn(platform, async () => platform.clock.now() < until && counted(platform, head, count + 1, errors, pass));
}
