import type { Platform } from '../platform/platform.ts';
import type { LogStream } from '../protocol/relay.ts';
import { logBlobs } from './allocations.ts';
import { segment, sortable } from './core/keys.ts';

export interface LogRef {
  allocId: string;
  task: string;
  stream: LogStream;
}

/** One blob of an archived log. Stretches can overlap, and can leave a gap where rotation outran the agent. */
export interface Stretch {
  key: string;
  offset: number;
  end: number;
}

/** `v1` is the format: plain bytes, named by the offset of the first. */
const prefixOf = ({ allocId, task, stream }: LogRef): string => `${logBlobs(allocId)}v1/${segment(task)}.${stream}/`;

/** Lists a log's stretches in order of offset. */
export async function listStretches(platform: Platform, log: LogRef): Promise<Stretch[]> {
  const prefix = prefixOf(log);
  return (await platform.blobs.list(prefix)).map(({ key, size }) => {
    const offset = Number(key.slice(prefix.length));
    return { key, offset, end: offset + size };
  });
}

export const putStretch = (platform: Platform, log: LogRef, offset: number, data: Uint8Array): Promise<void> =>
  platform.blobs.put(prefixOf(log) + sortable(offset), data);

export const getStretch = (platform: Platform, { key }: Stretch) => platform.blobs.get(key);

export async function deleteLogs(platform: Platform, allocId: string): Promise<void> {
  await deleteStretches(platform, await platform.blobs.list(logBlobs(allocId)));
}

export async function deleteStretches(platform: Platform, stretches: readonly { key: string }[]): Promise<void> {
  if (stretches.length > 0) await platform.blobs.delete(stretches.map(({ key }) => key));
}
