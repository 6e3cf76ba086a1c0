/** The geometry of a chart, apart from its drawing. */

export type Points = readonly (number | null)[];

/** Steps in a row, from `first` up to `end`, that were all measured or all missed. */
export interface Stretch {
  first: number;
  end: number;
  measured: boolean;
}

export function stretchesOf(points: Points): Stretch[] {
  const stretches: Stretch[] = [];
  for (const [at, point] of points.entries()) {
    const last = stretches.at(-1);
    if (last?.measured === (point !== null)) last.end = at + 1;
    else stretches.push({ first: at, end: at + 1, measured: point !== null });
  }
  return stretches;
}

const LEAST_STEPS = 20;
/** Shows that measuring began here, and not before. */
const LEAD_STEPS = 2;

/** How many first steps no line has, so that a young task is not a speck at the edge. Undefined if none has any. */
export function stepsToSkip(lines: Points[]): number | undefined {
  const firsts = lines.map((line) => line.findIndex((point) => point !== null)).filter((at) => at >= 0);
  if (firsts.length === 0) return undefined;
  return Math.max(0, Math.min(Math.min(...firsts) - LEAD_STEPS, (lines[0]?.length ?? 0) - LEAST_STEPS));
}

/** The tops that an axis may have within one power of its base. With their halves, they are round in their unit. */
const ROUND = { 10: [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10], 2: [1, 1.5, 2] };
/** Keeps the highest line, and its label, clear of the top. */
const HEADROOM = 1.15;

export function ceilingFor(highest: number, base: keyof typeof ROUND): number {
  const wanted = Math.max(10, highest * HEADROOM);
  const power = base ** Math.floor(Math.log(wanted) / Math.log(base));
  return power * (ROUND[base].find((each) => each * power >= wanted) ?? base);
}

const TICK_MINUTES = [2, 5, 10, 15, 30, 60, 120, 180, 360, 720];

/** At most so many round times of the local day, from `start` up to `end`. */
export function ticksBetween(start: number, end: number, most: number): number[] {
  const gap = 60_000 * (TICK_MINUTES.find((minutes) => (end - start) / (minutes * 60_000) <= most) ?? 1440);
  const offset = new Date(start).getTimezoneOffset() * 60_000;
  const first = Math.ceil((start - offset) / gap) * gap + offset;
  return Array.from({ length: Math.max(0, Math.ceil((end - first) / gap)) }, (_, at) => first + at * gap);
}
