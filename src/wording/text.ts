import { type Excerpt, excerptOf } from '../model/excerpt.ts';

export const counted = (count: number, noun: string, digits: (count: number) => string = String): string =>
  `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;

/** `a, b, c and 4 more`. */
export const listed = ({ first, more }: Excerpt): string => first.join(', ') + (more > 0 ? ` and ${more} more` : '');

export const some = (names: Iterable<string>): string => listed(excerptOf(names));

/** `node a`, or `nodes a, b`. */
export const nodeNames = (names: Excerpt): string => `${names.first.length === 1 ? 'node' : 'nodes'} ${listed(names)}`;

export const UNITS: Readonly<Record<string, string>> = { cpu: 'MHz', memory: 'MiB', disk: 'MiB' };

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
