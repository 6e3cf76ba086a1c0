import { isEnded } from '../../../src/model/allocation.ts';

const LIMIT = 'a queue keeps its limit';
const ORDER = 'a queue keeps its order';
/** Longer than a transaction takes to appear whole. */
const VISIBLE_MS = 5000;

const isAhead = (a, b) => a.priority > b.priority || (a.priority === b.priority && a.since < b.since);

/** Judges queues by launches' heads, allocations and processes, and never by a queue's own rows. */
export class Queues {
  /** When each launch took its present place in line, and when each job's head was last written. */
  #queuedAt = new Map();
  #writtenAt = new Map();

  *committed({ mirror, timeline }, records) {
    const heads = records.filter(({ kind }) => kind === 'job');
    for (const { before, after } of heads) {
      if (before?.queued && after?.seat) yield* this.#checkSeating(mirror, before);
      if (before?.seat && !after?.seat && !mirror.allocations(before).every(isEnded) && (!after || after.parent))
        yield [LIMIT, `${before.jobId} gives up its seat while it may have a process`];
    }
    for (const { kind, before, after } of records) {
      const head = kind === 'allocation' && !before && mirror.head(after.jobId);
      const queue = head?.parent && mirror.head(head.parent.jobId)?.queue;
      const isLimited = queue?.counted && !mirror.head(head.parent.jobId).purged;
      if (head?.queued || (isLimited && !head.seat)) yield [LIMIT, `${head.jobId} is placed without a seat`];
    }
    for (const { before, after } of heads.filter(({ after }) => after)) {
      this.#writtenAt.set(after.jobId, timeline.now);
      if (after.queued && after.queued.priority !== before?.queued?.priority)
        this.#queuedAt.set(after.jobId, timeline.now);
    }
  }

  *#checkSeating(mirror, { jobId, queued }) {
    const parent = mirror.head(queued.parentId);
    const limit = mirror.spec(parent).MaxRunning ?? Number.POSITIVE_INFINITY;
    const all = mirror.all('job');
    const seated = all.filter(({ seat }) => seat?.parentId === parent.jobId).length;
    if (seated > limit) yield [LIMIT, `${jobId} is seated, which makes ${seated} of ${limit}`];
    if (parent.purged || queued.line !== parent.queue.line) yield [LIMIT, `${jobId} starts after it was cancelled`];
    // The line was read after the parent's last commit, so whatever stood in it well before that was seen.
    const seenUpTo = this.#writtenAt.get(parent.jobId) - VISIBLE_MS;
    const passed = all.find(
      (each) =>
        each.queued?.line === queued.line && isAhead(each.queued, queued) && this.#queuedAt.get(each.jobId) < seenUpTo,
    );
    if (passed) yield [ORDER, `${jobId} is seated before ${passed.jobId}`];
  }
}

/** At rest, a launch is held only behind others that have every seat, as when no host takes work. */
export function* heldProblems(mirror, { jobId, queued }) {
  const parent = mirror.head(queued.parentId);
  const limit = parent && !parent.purged && parent.queue?.line === queued.line && mirror.spec(parent).MaxRunning;
  const busy = (head) => head.seat?.parentId === queued.parentId && head.status !== 'dead';
  if (!limit || mirror.all('job').filter(busy).length < limit) yield `${jobId} is held while a seat is free`;
}
