import { expect, onTestFinished, test, vi } from 'vitest';
import { moment } from '../../src/cli/period.ts';

test.each([
  ['90m', '2026-01-31T10:30:00.000Z'],
  ['1d12h', '2026-01-30T00:00:00.000Z'],
  ['99999d', '1970-01-01T00:00:00.000Z'],
  ['2026-01-30', '2026-01-30T00:00:00.000Z'],
  ['2026-01-30 03:00', '2026-01-30T03:00:00.000Z'],
  ['2026-01-30T03:00:05+02:00', '2026-01-30T01:00:05.000Z'],
])('--since %s is %s', (typed, time) => {
  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.UTC(2026, 0, 31, 12));
  onTestFinished(() => now.mockRestore());
  expect(moment(typed)).toBe(time);
});

test.each(['', 'yesterday', '-5m', '7', '2026-02-30', '2026-01-30T25:00', '03:00'])(
  '--since "%s" is refused',
  (typed) => {
    expect(() => moment(typed)).toThrow('an age such as 90m or 7d');
  },
);
