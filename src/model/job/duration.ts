/** Durations are nanoseconds, written as Go writes them: `90s`, `1h30m`, `1.5h`. */
export const MILLISECOND = 1e6;
export const SECOND = 1e9;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

const UNITS: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: SECOND, m: MINUTE, h: HOUR };
const LONGEST_TEXT = 128;

export function parseDuration(text: string): number | undefined {
  if (/^[-+]?0$/.test(text)) return 0;
  const body = text.replace(/^[-+]/, '');
  if (body === '' || body.length > LONGEST_TEXT) return undefined;
  const part = /(?=\.?\d)(\d*)(?:\.(\d*))?(ns|us|µs|μs|ms|s|m|h)/y;
  let total = 0n;
  while (part.lastIndex < body.length) {
    const match = part.exec(body);
    if (!match) return undefined;
    const [, whole = '', fraction = '', unit = ''] = match;
    total += (BigInt(whole + fraction) * BigInt(UNITS[unit] ?? 0)) / 10n ** BigInt(fraction.length);
  }
  if (total >= 2n ** 63n) return undefined;
  return Number(text.startsWith('-') ? -total : total);
}

export function formatDuration(nanoseconds: number): string {
  if (nanoseconds < 0) return `-${formatDuration(-nanoseconds)}`;
  if (nanoseconds === 0) return '0s';
  if (nanoseconds < MILLISECOND) return `${nanoseconds}ns`;
  if (nanoseconds < SECOND) return `${nanoseconds / MILLISECOND}ms`;
  const parts = [
    [Math.floor(nanoseconds / HOUR), 'h'],
    [Math.floor((nanoseconds % HOUR) / MINUTE), 'm'],
    [(nanoseconds % MINUTE) / SECOND, 's'],
  ] as const;
  return parts.map(([amount, unit]) => (amount ? `${amount}${unit}` : '')).join('');
}

/** A job's durations are in nanoseconds, and clocks count milliseconds. It rounds up, so that no wait is cut short. */
export const toMs = (nanoseconds: number | null): number => Math.ceil((nanoseconds ?? 0) / MILLISECOND);

export const formatMs = (ms: number): string => formatDuration(Math.round(ms) * MILLISECOND);
