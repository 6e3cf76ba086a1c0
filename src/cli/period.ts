import { InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { parseDuration, toMs } from '../model/job/duration.ts';

const DAY_MS = 24 * 3_600_000;
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/i;

function timeOf(text: string): number | undefined {
  const [, date, clock = '00:00', zone = 'Z'] = TIME.exec(text) ?? [];
  // JavaScript would take 30 February for a day of March.
  if (!date || !new Date(Date.parse(date) || 0).toISOString().startsWith(date)) return undefined;
  const time = Date.parse(`${date}T${clock}${zone.toUpperCase()}`);
  return Number.isNaN(time) ? undefined : time;
}

function ageOf(text: string): number | undefined {
  const [, days = '0', rest = ''] = /^(?:(\d+)d)?(.*)$/s.exec(text) ?? [];
  const more = rest === '' && text !== '' ? 0 : parseDuration(rest);
  return more === undefined || more < 0 ? undefined : Number(days) * DAY_MS + toMs(more);
}

/** Parses a time, which is in UTC unless it says otherwise, or how long ago that was. Gives RFC 3339. */
export function moment(text: string): string {
  const age = ageOf(text);
  const time = age === undefined ? timeOf(text) : Date.now() - age;
  if (time !== undefined) return new Date(Math.max(time, 0)).toISOString();
  throw new InvalidArgumentError('It must be an age such as 90m or 7d, or a time such as 2026-01-31T03:00 (UTC).');
}

export const sinceOption = (description: string) => new Option('--since <when>', description).argParser(moment);
export const untilOption = () => new Option('--until <when>', 'up to this age or time').argParser(moment);
