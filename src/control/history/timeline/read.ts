import { readJobView } from '../../jobs/job-view.ts';
import { changes, versions } from './changes.ts';
import { deployments } from './deployments.ts';
import type { Happening, Inquiry, Sighting, Witness } from './happening.ts';
import { nodes } from './nodes.ts';
import { notifications } from './notifications.ts';
import { runs } from './runs.ts';

/** A timeline merges records of several kinds by time. A page ends between two milliseconds, so a time is its cursor. */

export const PAGE_HAPPENINGS = 50;
/** Bounds what a page reads, however few of its records are shown. */
export const PAGE_SIGHTINGS = 500;
/** A page takes up to this many times its share to finish a millisecond. */
const OVERRUN = 4;

/** Within one millisecond, effects are listed above their causes. */
const EFFECTS: Witness[] = [notifications, deployments, runs, nodes];
const CAUSES: Witness[] = [versions, changes];

const VIEWS = {
  all: { witnesses: [...EFFECTS, ...CAUSES], shows: () => true },
  changes: { witnesses: CAUSES, shows: () => true },
  trouble: { witnesses: EFFECTS, shows: ({ outcome }: Happening) => outcome === 'bad' },
};

async function* merged(sources: AsyncGenerator<Sighting>[]): AsyncGenerator<Sighting> {
  const fronts = await Promise.all(sources.map(async (source) => ({ source, next: await source.next() })));
  const timeOf = ({ next }: (typeof fronts)[number]) => (next.done ? -Infinity : next.value.at);
  for (;;) {
    const front = fronts.reduce((best, each) => (timeOf(each) > timeOf(best) ? each : best));
    if (front.next.done) return;
    yield front.next.value;
    front.next = await front.source.next();
  }
}

/** Of two accounts of one event, the fuller stays, and takes the other's links. */
function withoutEchoes(happenings: Happening[]): Happening[] {
  const told = new Set(happenings.flatMap(({ tells }) => tells ?? []));
  const echoes = new Map(happenings.flatMap((each) => (each.echoes ? [[each.echoes, each]] : [])));
  return happenings
    .filter((each) => !each.echoes || !told.has(each.echoes))
    .map((each) => ({ ...each, about: { ...echoes.get(each.tells ?? '')?.about, ...each.about } }));
}

export interface TimelinePage {
  happenings: Happening[];
  /** The `until` of the next page. */
  next?: number;
  cut?: boolean;
}

export async function readTimeline(asked: Omit<Inquiry, 'view'>, name: keyof typeof VIEWS): Promise<TimelinePage> {
  const { witnesses, shows } = VIEWS[name];
  const inquiry = { ...asked, view: asked.job && (await readJobView(asked.platform, asked.job)) };
  const happenings: Happening[] = [];
  let [sightings, last] = [0, asked.until];
  for await (const { at, happening } of merged(witnesses.map((witness) => witness(inquiry)))) {
    if (at > asked.until) continue;
    const fullness = Math.max(happenings.length / PAGE_HAPPENINGS, sightings / PAGE_SIGHTINGS);
    if (fullness >= 1 && at < last) return { happenings: withoutEchoes(happenings), next: last - 1 };
    if (fullness >= OVERRUN) return { happenings: withoutEchoes(happenings), next: last - 1, cut: true };
    if (happening && shows(happening)) happenings.push(happening);
    [sightings, last] = [sightings + 1, at];
  }
  return { happenings: withoutEchoes(happenings) };
}
