import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Track } from '../../src/agent/usage/track.ts';
import { itemBytes } from '../../src/platform/embedded/items.ts';
import { hostUpdate } from '../../src/protocol/host-rows.ts';
import { MAX_RIDING_BYTES, MAX_USAGE_BYTES, packUsage, unpackUsage } from '../../src/protocol/usage.ts';
import { hostFigures, MIB } from './reports.ts';

const NOW = Date.UTC(2026, 0, 1);
const HOUR = 3_600_000;
const BUSY = {
  ...{ cpuUser: 35.3, cpuSystem: 4.1, memory: 700 * MIB, rss: 600 * MIB, cache: 200 * MIB, swap: 0 },
  ...{ watchedMs: 24 * HOUR, peakMemory: 900 * MIB, peakCpu: 90, meanCpu: 30 },
};
const reportOf = (tasks: number, figures = BUSY) => ({
  host: hostFigures(NOW),
  cores: Array(8).fill({ user: 60, system: 9 }),
  tasks: Array.from({ length: tasks }, (_, at) => ({ allocation: at.toString(16).padStart(8, 'a'), task: 1, figures })),
});

test('a report reads back as it was, and a figure that was not measured is not a zero', () => {
  for (const report of [reportOf(3), reportOf(1, { cpuUser: 0, cpuSystem: 0, memory: 0, throttledMs: 7 })])
    expect(unpackUsage(packUsage(report))).toStrictEqual(report);
});

test('a report of thirty busy tasks rides in a beat, whose row is then still one write unit', () => {
  expect(packUsage(reportOf(30)).length).toBeLessThanOrEqual(MAX_RIDING_BYTES);
  const usage = Buffer.alloc(MAX_RIDING_BYTES).toString('base64');
  const partition = 'host#AROA0123456789ABCDEFG:i-0123456789abcdef0';
  const { key, set } = hostUpdate(partition, crypto.randomUUID(), { kind: 'beat', at: NOW + 1, summons: 0, usage });
  expect(itemBytes({ ...key, ...set, summons: NOW + 1 })).toBeLessThanOrEqual(1024);
});

test('a report leaves out the tasks that would take it past its bound', () => {
  const packed = packUsage(reportOf(1000));
  expect(packed.length).toBeLessThanOrEqual(MAX_USAGE_BYTES);
  expect(unpackUsage(packed).tasks.length).toBeGreaterThan(300);
});

test('whatever a host writes is no report, or one of finite amounts', () => {
  const whole = packUsage(reportOf(2));
  const damaged = fc
    .tuple(fc.nat(whole.length), fc.uint8Array({ maxLength: 12 }), fc.nat(whole.length))
    .map(([from, bytes, to]) => Buffer.concat([whole.subarray(0, from), bytes, whole.subarray(to)]));
  const isSound = (data) => {
    const { host = {}, cores = [], tasks = [] } = unpackUsage(data) ?? {};
    const amounts = [host, ...cores, ...tasks.map(({ figures }) => figures)].flatMap((each) => Object.values(each));
    return (
      amounts.every((each) => Number.isFinite(each) && each >= 0) &&
      cores.every((each) => each.user + each.system <= 100)
    );
  };
  fc.assert(fc.property(fc.oneof(damaged, fc.anything()), isSound), { seed: 1, numRuns: 1000 });
  expect(unpackUsage(whole.subarray(0, -1))).toBeUndefined();
  expect(unpackUsage(Buffer.concat([whole, ...Array(400).fill(whole.subarray(-24))]))).toBeUndefined();
});

test('a track remembers a day, and forgets a peak that is older', () => {
  const track = new Track();
  const hours = (from, to, step) => {
    for (let at = from * HOUR; at < to * HOUR; at += 60_000) track.add(NOW + at, 60_000, step);
  };
  hours(0, 1, { cpu: 100, memory: 900 });
  hours(1, 2, { cpu: 20, memory: 100 });
  expect(track.summary(NOW + 2 * HOUR)).toEqual({ watchedMs: 2 * HOUR, peakMemory: 900, peakCpu: 100, meanCpu: 60 });
  hours(2, 25, { cpu: 20, memory: 100 });
  expect(track.summary(NOW + 25 * HOUR - 1)).toEqual({
    watchedMs: 24 * HOUR,
    peakMemory: 100,
    peakCpu: 20,
    meanCpu: 20,
  });
  expect(track.steps('hour', NOW + 27 * HOUR)).toEqual(Array(120).fill(undefined));
});
