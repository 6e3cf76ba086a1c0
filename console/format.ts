import { counted } from '../src/wording/text.ts';
export const number = (value: number): string => value.toLocaleString('en-US');

/** With a separator of thousands, as the console shows every number. */
export const quantity = (count: number, noun: string): string => counted(count, noun, number);

function scaled(amount: number, step: number, units: string[]): string {
  const power = Math.min(units.length - 1, Math.floor(Math.log(Math.max(1, amount)) / Math.log(step)));
  const value = amount / step ** power;
  return `${number(Number(value.toFixed(value < 100 ? 1 : 0)))} ${units[power]}`;
}

export const mhz = (amount: number): string => scaled(amount, 1000, ['MHz', 'GHz']);
export const mib = (amount: number): string => scaled(amount, 1024, ['MiB', 'GiB', 'TiB']);
export const bytes = (amount: number): string => scaled(amount, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

export const percent = (part: number, whole: number): string => `${whole > 0 ? Math.round((part / whole) * 100) : 0}%`;

const SPANS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
] as const;

export function relative(time: number): string {
  const distance = Math.abs(time - Date.now());
  const [unit, size] = SPANS.find(([, each]) => distance >= each) ?? ['s', 1000];
  if (distance < 2000) return 'just now';
  const span = `${Math.floor(distance / size)}${unit}`;
  return time > Date.now() ? `in ${span}` : `${span} ago`;
}

/** `03:05`, in the reader's time zone. */
export const clock = (time: number): string =>
  new Date(time).toLocaleTimeString('en-GB', { hour: '2-digit', minute: '2-digit' });

/** `Thu 31 Dec, 03:05`. */
export const moment = (time: number): string =>
  `${new Date(time).toLocaleDateString('en-GB', { weekday: 'short', day: 'numeric', month: 'short' }).replace(',', '')}, ${clock(time)}`;

/** `2m 10s`: the two largest units. */
export function duration(ms: number): string {
  const units = [...SPANS, ['s', 1000] as const];
  const first = units.findIndex(([, size]) => ms >= size);
  const parts = units.map(([unit, size], at) => [Math.floor((ms % (units[at - 1]?.[1] ?? Infinity)) / size), unit]);
  const told = parts.slice(first, first + 2).filter(([count]) => count);
  return first < 0 ? 'under 1s' : told.map((part) => part.join('')).join(' ');
}

export const day = (time: number): string =>
  new Date(time).toLocaleDateString('en-GB', { weekday: 'long', day: 'numeric', month: 'long', year: 'numeric' });

/** Sorts `web-2` before `web-10`. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Whether every word of a filter is in one of the texts. */
export function matcher(filter: string): (...texts: string[]) => boolean {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => words.every((word) => texts.some((text) => text.toLowerCase().includes(word)));
}
