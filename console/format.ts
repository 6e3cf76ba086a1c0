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

/** Sorts `web-2` before `web-10`. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Whether every word of a filter is in one of the texts. */
export function matcher(filter: string): (...texts: string[]) => boolean {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => words.every((word) => texts.some((text) => text.toLowerCase().includes(word)));
}
