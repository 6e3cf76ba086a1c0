import type { Result } from '../../protocol/relay.ts';
import type * as wire from '../../wire/index.ts';
import { nanos, timestamp } from './time.ts';

/** What agents answer through the relay. */

export const fileInfo = (entry: Result<'stat'>) =>
  ({
    Name: entry.name,
    IsDir: entry.isDirectory,
    Size: entry.size,
    FileMode: entry.mode,
    ModTime: timestamp(entry.modifiedAt),
    ContentType: 'application/octet-stream',
  }) satisfies wire.Sent<typeof wire.FileEntry>;

function resourceUsage(tasks: Result<'allocStats'>) {
  const sum = (name: 'cpuPercent' | 'cpuMhz' | 'memoryBytes') => tasks.reduce((total, task) => total + task[name], 0);
  return {
    CpuStats: { Percent: sum('cpuPercent'), TotalTicks: sum('cpuMhz'), Measured: ['Percent'] },
    MemoryStats: { RSS: Math.round(sum('memoryBytes')), Measured: ['RSS'] },
  };
}

export function allocationStats(tasks: Result<'allocStats'>, now: number) {
  const Timestamp = nanos(now);
  const each = tasks.map((task) => [task.task, { ResourceUsage: resourceUsage([task]), Timestamp }] as const);
  return { ResourceUsage: resourceUsage(tasks), Tasks: Object.fromEntries(each), Timestamp } satisfies wire.Sent<
    typeof wire.AllocationStats
  >;
}

export function hostStats({ uptimeSeconds, cpuMhz, cores, memory, disk }: Result<'nodeStats'>, now: number) {
  const Used = disk.size - disk.available;
  const volume = {
    // The stock CLI finds the disk by the attribute `unique.storage.volume`, which nodes do not set.
    Device: '',
    Mountpoint: disk.path,
    Size: disk.size,
    Available: disk.available,
    Used,
    UsedPercent: disk.size > 0 ? (100 * Used) / disk.size : 0,
  };
  return {
    Uptime: Math.floor(uptimeSeconds),
    CPUTicksConsumed: cpuMhz,
    CPU: cores.map(({ user, system, idle }, core) => ({ CPU: `cpu${core}`, User: user, System: system, Idle: idle })),
    Memory: {
      Total: memory.total,
      Available: memory.available,
      Free: memory.free,
      Used: memory.total - memory.available,
    },
    DiskStats: [volume],
    AllocDirStats: volume,
    Timestamp: nanos(now),
  } satisfies wire.Sent<typeof wire.HostStats>;
}
