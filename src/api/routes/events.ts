import { z } from 'zod';
import { denied } from '../../control/access/tokens.ts';
import { type Position, positionOf, readLog } from '../../control/history/read.ts';
import { type Event, namesOf } from '../../control/history/topics.ts';
import { type HeldSlot, takeSlot } from '../../control/load/slots.ts';
import { ANY, type EventTopic, SILENT_TOPICS, TOPICS } from '../../model/event.ts';
import type { EventLine, EventPage } from '../../wire/event.ts';
import { payloadsOf } from '../event-payloads.ts';
import { invalid, queryOf } from '../input.ts';
import { json } from '../reply.ts';
import { A_TOKEN, inArea, MANAGEMENT, type Requirement, SOME_JOB, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';

/** A page ends once it has so much JSON, has looked at so many lines, or has taken so long. */
const PAGE = { characters: 1024 * 1024, lines: 2000, ms: 5000 };
/** A page that takes longer needs a slot, or readers that catch up together would hold every execution. */
const SHORT_MS = 250;
const MAX_FILTERS = 100;

const READ_JOB = toList('read-job');

/** As in Nomad. Any other topic, and `*`, takes a management token. */
const REQUIREMENTS = new Map<string, Requirement>([
  ...['Job', 'Evaluation', 'Allocation', 'Deployment', 'Service'].map((topic) => [topic, READ_JOB] as const),
  ...['CSIPlugin', 'CSIVolume', 'HostVolume', 'Variable'].map((topic) => [topic, READ_JOB] as const),
  ['Node', inArea('node', 'read')],
  ['Operator', inArea('operator', 'read')],
]);
const KNOWN_TOPICS = new Set<string>([ANY, ...TOPICS, ...SILENT_TOPICS]);

interface Filter {
  topic: string;
  key: string;
}

function parseFilter(text: string): Filter {
  const [topic = '', key = ANY, ...rest] = text.split(':');
  if (rest.length > 0 || key === '') throw invalid(`topic: expected TOPIC or TOPIC:KEY, and not "${text}"`);
  if (!KNOWN_TOPICS.has(topic)) throw invalid(`topic: "${topic}" is none of ${TOPICS.join(', ')} and ${ANY}`);
  return { topic, key };
}

function admittedFilters({ request, permissions, namespace }: Call): Filter[] {
  const asked = request.query.getAll('topic').filter(Boolean);
  if (asked.length > MAX_FILTERS) throw invalid(`topic: at most ${MAX_FILTERS} may be given`);
  const filters = (asked.length > 0 ? asked : [ANY]).map(parseFilter);
  for (const { topic } of filters) {
    const requirement = REQUIREMENTS.get(topic) ?? MANAGEMENT;
    const within = requirement.scope === 'list' && namespace !== ALL_NAMESPACES ? namespace : undefined;
    if (requirement.allows(permissions, within, '', SOME_JOB)) continue;
    const subject = topic === ANY ? 'reading every topic' : `the topic ${topic}`;
    throw denied(`${subject} needs ${requirement.name}${within ? ` in namespace "${within}"` : ''}`);
  }
  return filters;
}

function isWanted({ namespace: asked, permissions }: Call, filters: readonly Filter[], event: Event): boolean {
  const { key, namespace, filterKeys = [] } = namesOf(event);
  const jobId = 'jobId' in event.record ? event.record.jobId : undefined;
  const isVisible =
    namespace === undefined ||
    ((asked === ALL_NAMESPACES || asked === namespace) && READ_JOB.allows(permissions, namespace, '', jobId));
  const keys = [ANY, key, ...filterKeys];
  return isVisible && filters.some((filter) => [ANY, event.topic].includes(filter.topic) && keys.includes(filter.key));
}

async function lineOf({ platform }: Call, events: readonly Event[], Index: number): Promise<EventLine> {
  const payloads = await payloadsOf(platform, events, Index);
  const Events = events.map((event, at) => {
    const { key: Key, namespace: Namespace = '', filterKeys: FilterKeys = null } = namesOf(event);
    return { Topic: event.topic, Type: event.type, Key, Namespace, FilterKeys, Index, Payload: payloads[at] };
  });
  return { Index, Events };
}

const tokenOf = ({ batch, lines }: Position): string => `${batch}.${lines}`;

const Start = z.object({
  // Clients ask for new events alone with the highest index that they can write, which may be 2^64 - 1.
  index: z
    .string()
    .transform((index) => Math.min(Number(index), Number.MAX_SAFE_INTEGER))
    .default(0),
  next_token: z
    .string()
    .regex(/^\d{1,16}\.\d{1,6}$/, 'expected the Next of an earlier page')
    .transform((token): Position => ({ batch: Number.parseInt(token, 10), lines: Number(token.split('.')[1]) }))
    .optional(),
});

/**
 * One page of the log. It never waits for news: a reader that asks once a second costs less than one that holds an
 * execution, and takes none from blocking queries. Each call judges the token anew.
 */
async function page(call: Call) {
  const { platform, request } = call;
  const filters = admittedFilters(call);
  const { index, next_token: resumed } = queryOf(request, Start);
  const hasTopic = (topic: EventTopic) => filters.some((filter) => filter.topic === ANY || filter.topic === topic);
  const began = platform.clock.now();
  const Lines: EventLine[] = [];
  let position = resumed ?? (await positionOf(platform, index));
  let [characters, seen] = [0, 0];
  let slot: HeldSlot | undefined;
  const ending = (how: Omit<EventPage, 'Lines' | 'Next'>) =>
    json({ Lines, Next: tokenOf(position), ...how } satisfies EventPage);
  try {
    for await (const step of readLog(platform, position, hasTopic)) {
      const events = step.lost ? [] : step.events.filter((event) => isWanted(call, filters, event));
      if (step.lost) Lines.push({ Index: step.index, Events: [], Drover: { Lost: true } });
      if (events.length > 0) {
        const line = await lineOf(call, events, step.index);
        Lines.push(line);
        characters += JSON.stringify(line).length;
      }
      position = step.next;
      const tookMs = platform.clock.now() - began;
      if (tookMs >= SHORT_MS) {
        slot ??= await takeSlot(platform, 'read');
        if (!slot) return ending({ More: true, Crowded: true });
      }
      if (characters >= PAGE.characters || ++seen >= PAGE.lines || tookMs >= PAGE.ms) return ending({ More: true });
    }
    return ending({ More: false });
  } finally {
    await slot?.release();
  }
}

export const EVENTS = [route('GET /drover/v1/events', A_TOKEN, page)];
