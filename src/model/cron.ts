import { Cron } from 'croner';

const SHORTHANDS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

/**
 * A schedule over wall-clock times, written as if they were UTC. As in Nomad, a sixth field is the year, and only
 * with seven is the first one seconds.
 */
export function wallClockSchedule(spec: string): Cron {
  const fields = (SHORTHANDS.get(spec.trim()) ?? spec).trim().split(/\s+/);
  if (fields.length < 5 || fields.length > 7) throw new Error(`it has ${fields.length} fields, and needs 5 to 7`);
  const seven = [...(fields.length < 7 ? ['0'] : []), ...fields, ...(fields.length === 5 ? ['*'] : [])];
  const pattern = seven.map((field) => (field === '?' ? '*' : field)).join(' ');
  return new Cron(pattern, { utcOffset: 0, sloppyRanges: true });
}

export const wallClockIn = (timeZone: string): Intl.DateTimeFormat =>
  new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });

export function cronProblem(spec: string, timeZone: string): string | undefined {
  try {
    wallClockIn(timeZone);
  } catch {
    return `"${timeZone}" is not a time zone`;
  }
  try {
    wallClockSchedule(spec);
    return undefined;
  } catch (error) {
    return `"${spec}" is not a cron expression: ${error instanceof Error ? error.message : error}`;
  }
}

/** Whether any date fits a valid schedule, which none does for the 30th of February. */
export const everFires = (spec: string): boolean => wallClockSchedule(spec).nextRun(new Date(0)) !== null;
