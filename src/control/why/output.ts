import type { Platform } from '../../platform/platform.ts';
import { getStretch, type LogRef, listStretches } from '../../store/log-archives.ts';

/** As much as an agent reports of stderr. */
const TAIL_BYTES = 2048;
/** Each exit archives a stretch, and each stretch is a read. So many hold the last few runs of a crash loop. */
const MAX_STRETCHES = 4;
const QUOTED_LINES = 10;

/** The end of a task's log, from the archive, which an agent brings up to date as the task exits. */
export async function logTail(platform: Platform, log: LogRef): Promise<string> {
  const all = await listStretches(platform, log);
  let from = (all.at(-1)?.end ?? 0) - TAIL_BYTES;
  const parts: Uint8Array[] = [];
  for (const stretch of all.slice(-MAX_STRETCHES)) {
    const data = stretch.end > from ? await getStretch(platform, stretch) : undefined;
    if (!data) continue;
    parts.push(data.subarray(Math.max(0, from - stretch.offset)));
    from = stretch.end;
  }
  return Buffer.concat(parts).toString();
}

export function quoted(stream: string, output = ''): string[] {
  const tail = output.trimEnd().split('\n').slice(-QUOTED_LINES).join('\n');
  return tail ? [`The end of its ${stream}:\n${tail}`] : [];
}
