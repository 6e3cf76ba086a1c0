import { isEnded } from '../../../model/allocation.ts';
import type { JobRef } from '../../../model/head.ts';
import { MAX_RUNNING_KEY, type Queued } from '../../../model/queue.ts';
import { timeOfIndex } from '../../../model/stamp.ts';
import type { Platform } from '../../../platform/platform.ts';
import { getHead } from '../../../store/heads.ts';
import { readJobRows } from '../../../store/job-rows.ts';
import type { SeatedLaunch } from '../../../store/queues.ts';
import { wordNames } from '../../../wording/dependencies.ts';
import { some } from '../../../wording/text.ts';
import type { JobView } from '../../jobs/job-view.ts';
import { placeOf, readOccupancy } from '../../jobs/queue/reads.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { command, lasting, onNode } from '../phrases.ts';

/** So many rows from each end of a line are read for a launch's place: about 300 read units. */
const REACH = 5000;
/** A list of jobs has no room for a long answer, and must not pay for one. */
const GLANCE_REACH = 100;
/** Each seat that is looked into is a read of a whole job. The oldest are the likeliest to be stuck. */
const SEATS_EXAMINED = 3;

const digits = (count: number): string => count.toLocaleString('en-US');

/** The seats that are kept by launches which do no work. */
async function idleSeats(platform: Platform, { namespace }: JobRef, seats: SeatedLaunch[]): Promise<string[]> {
  const examine = async ({ jobId }: SeatedLaunch) => {
    const { head, allocations = [] } = (await readJobRows(platform, { namespace, jobId })) ?? {};
    const away = allocations.find((each) => !isEnded(each) && each.disconnectedAt !== undefined);
    if (away)
      return `Launch "${jobId}" keeps its seat until ${onNode(away)}, which is down, is known to have ended. If the host is gone for good: \`drover node purge ${away.nodeId}\`.`;
    if (head?.hold && !head.stop)
      return `Launch "${jobId}" keeps its seat while it waits for ${wordNames('job', head.hold.for)}.`;
    const waits = head?.blocked ? 'room' : allocations.length > 0 && allocations.every(isEnded) && 'its next attempt';
    return waits && head?.status === 'pending' ? `Launch "${jobId}" keeps its seat while it waits for ${waits}.` : [];
  };
  return (await Promise.all(seats.slice(0, SEATS_EXAMINED).map(examine))).flat();
}

const useOf = (limit: number | undefined, seats: SeatedLaunch[]): string =>
  limit === undefined
    ? 'the limit has been removed'
    : `the limit is ${digits(limit)}, and ${digits(seats.length)} ${seats.length === 1 ? 'launch has a seat' : 'launches have seats'}`;

async function placeFinding({ platform, view: { head }, now, isGlance }: Evidence, queued: Queued): Promise<Finding> {
  const parent = await getHead(platform, { namespace: head.namespace, jobId: queued.parentId });
  const queue = parent?.purged ? undefined : parent?.queue;
  if (!parent || queue?.line !== queued.line)
    return { kind: 'held', summary: 'It was cancelled while it was held, and is about to be cleared away.' };
  const { seats, held } = await readOccupancy(platform, parent, queue);
  const reach = isGlance ? GLANCE_REACH : REACH;
  const place = await placeOf(platform, head, queued, held, reach);
  const where = place ? `number ${digits(place)}` : `behind more than ${digits(reach)}`;
  const all = digits(Math.max(held, place ?? 0));
  return {
    kind: 'held',
    jobId: parent.jobId,
    summary: `It is held, ${where} of ${all} in the queue of "${parent.jobId}": ${useOf(queue.limit, seats)}.`,
    details: [
      `It has waited for ${lasting(now - timeOfIndex(queued.since))}, at priority ${queued.priority}. Launches start by priority, and then by age.`,
      ...(seats.length > 0 ? [`Seats are taken by ${some(seats.map(({ jobId }) => jobId))}.`] : []),
      ...(isGlance ? [] : await idleSeats(platform, parent, seats)),
    ],
    fix: `Wait, raise \`${MAX_RUNNING_KEY}\` in "${parent.jobId}", or cancel it with ${command(head, 'job stop', head.jobId)}.`,
  };
}

/** Every group of a held launch waits for the same reason, which is read once for an answer. */
const places = new WeakMap<JobView, Promise<Finding>>();

export const heldLaunch: Finder = async (evidence) => {
  const { view } = evidence;
  if (!view.head.queued) return [];
  const place = places.get(view) ?? placeFinding(evidence, view.head.queued);
  places.set(view, place);
  return [await place];
};

/** A queue that holds launches is working as it should, so this is only a note. */
export const queueInUse: Finder = async ({ platform, group, isGlance, view: { head, job } }) => {
  if (!head.queue || group !== job.TaskGroups[0]) return [];
  const { seats, held } = await readOccupancy(platform, head, head.queue);
  if (held === 0) return [];
  return [
    {
      kind: 'queue',
      summary: `It holds ${digits(held)} ${held === 1 ? 'launch' : 'launches'}: ${useOf(head.queue.limit, seats)}.`,
      details: isGlance ? [] : await idleSeats(platform, head, seats),
      fix: `${command(head, 'job queue', head.jobId)} lists them, and with \`--cancel-all\` cancels them.`,
    },
  ];
};
