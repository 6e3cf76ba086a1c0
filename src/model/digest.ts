import { createHash } from 'node:crypto';

export const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

/** A hash that is short enough for a hot row, and long enough that unequal values do not meet by chance. */
export const digest = (value: unknown): string => sha256(JSON.stringify(value ?? null)).slice(0, 24);
