/** A time in RFC 3339, in UTC and to the second. Empty for a time that is not set. */
export function time(ms: number): string {
  return ms > 0 ? new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z') : '';
}

const UNITS: [suffix: string, seconds: number][] = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
];

/** A length of time in its two largest units: `3h12m`. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const parts = UNITS.filter(([, size]) => seconds >= size).map(([suffix, size], position, shown) => {
    const rest = seconds % (shown[position - 1]?.[1] ?? Number.POSITIVE_INFINITY);
    return `${Math.floor(rest / size)}${suffix}`;
  });
  return parts.slice(0, 2).join('') || '0s';
}

export const ago = (ms: number) => (ms > 0 ? `${span(Date.now() - ms)} ago` : '');

export const MIB = 1024 * 1024;

export function bytes(count: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const scaled = count / 1024 ** power;
  return `${scaled < 10 && power > 0 ? scaled.toFixed(1) : Math.round(scaled)} ${units[power]}`;
}

export const hostPort = (host: string, port: number) => (host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`);
