import { wallClockIn, wallClockSchedule } from './cron.ts';
import type { Periodic } from './job.ts';

const DAY_MS = 24 * 60 * 60 * 1000;
/**
 * Bounds the search: a time that the clocks skip every year, such as 02:30 on the second Sunday of March, never comes.
 */
const MAX_SKIPPED = 400;

function offsetAt(zone: Intl.DateTimeFormat, at: number): number {
  const [, sign, hours, minutes] = /GMT([+-])(\d+):(\d+)/.exec(zone.format(at)) ?? [];
  return sign ? Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * 60_000 : 0;
}

/** The first whole second in (from, to] at which the offset is no longer that of `from`. */
function changeBetween(zone: Intl.DateTimeFormat, from: number, to: number): number {
  const offset = offsetAt(zone, from);
  let [low, high] = [Math.floor(from / 1000), Math.ceil(to / 1000)];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(zone, middle * 1000) === offset) low = middle;
    else high = middle;
  }
  return high * 1000;
}

/** The first change of a zone's offset. It probes weekly, since no zone changes its clocks and back within a week. */
function firstChange(zone: Intl.DateTimeFormat, from: number, to: number): number | undefined {
  const offset = offsetAt(zone, from);
  for (let low = from; low < to; low += 7 * DAY_MS) {
    const high = Math.min(to, low + 7 * DAY_MS);
    if (offsetAt(zone, high) !== offset) return changeBetween(zone, low, high);
  }
  return undefined;
}

/** Walks real time one stretch of constant offset at a time, so a skipped hour never matches and a repeated one does. */
function nextMatch(spec: string, zone: Intl.DateTimeFormat, after: number): number | undefined {
  const schedule = wallClockSchedule(spec);
  let from = Math.floor(after / 1000) * 1000 + 1000;
  for (let stretch = 0; stretch < MAX_SKIPPED; stretch++) {
    const offset = offsetAt(zone, from);
    const wall = schedule.nextRun(new Date(from + offset - 1000));
    if (!wall) return undefined;
    const change = firstChange(zone, from, wall.getTime() - offset);
    if (change === undefined) return wall.getTime() - offset;
    from = change;
  }
  return undefined;
}

/** The first launch strictly after a time, if the schedule has one. */
export function nextLaunch(periodic: Periodic, after: number): number | undefined {
  const zone = wallClockIn(periodic.TimeZone);
  const times = periodic.Specs.flatMap((spec) => nextMatch(spec, zone, after) ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

/** The last launch in (after, upTo]. It halves the span, so a long outage costs little. */
export function latestLaunch(periodic: Periodic, after: number, upTo: number): number | undefined {
  let latest: number | undefined;
  let [probe, high] = [after, upTo];
  while (probe < high) {
    const found = nextLaunch(periodic, probe);
    if (found !== undefined && found <= high) latest = found;
    else high = probe;
    if (latest === undefined) return undefined;
    probe = high - latest < 2000 ? latest : Math.floor((latest + high) / 2);
  }
  return latest;
}
