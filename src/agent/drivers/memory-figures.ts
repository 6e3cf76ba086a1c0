import type { RunStats } from './driver.ts';

/** What a cgroup's `memory.stat` says, under the names of v1 or of v2. Docker hands the same file on. */
export function memoryFigures(
  usedBytes: number,
  stat: Readonly<Record<string, number | undefined>>,
): Pick<RunStats, 'memoryBytes' | 'rssBytes' | 'cacheBytes' | 'swapBytes'> {
  return {
    memoryBytes: Math.max(usedBytes - (stat.total_inactive_file ?? stat.inactive_file ?? 0), 0),
    rssBytes: stat.total_rss ?? stat.anon,
    cacheBytes: stat.total_cache ?? stat.file,
    swapBytes: stat.total_swap,
  };
}
