import { gunzipSync } from 'node:zlib';
import type { Platform } from '../platform/platform.ts';
import { LOG_TAILS_PREFIX } from '../platform/topology.ts';
import { LogTail, MAX_ARCHIVE_BYTES } from '../protocol/relay.ts';
import { segment } from './core/keys.ts';

/** JSON writes a control character in six bytes, and each tail has its names. */
const MAX_UNPACKED_BYTES = 8 * MAX_ARCHIVE_BYTES;

/** One blob for each node, which the node replaces whole. `v1` is the format: a JSON list of `LogTail`, in gzip. */
const keyOf = (nodeId: string): string => `${LOG_TAILS_PREFIX}v1/${segment(nodeId)}`;

export const putTails = (platform: Platform, nodeId: string, packed: Uint8Array): Promise<void> =>
  platform.blobs.put(keyOf(nodeId), packed);

export const deleteTails = (platform: Platform, nodeId: string): Promise<void> =>
  platform.blobs.delete([keyOf(nodeId)]);

export async function getTails(platform: Platform, nodeId: string) {
  const packed = await platform.blobs.get(keyOf(nodeId));
  return (packed ? unpack(packed) : []).map(({ latin1, ...tail }) => ({
    ...tail,
    data: Buffer.from(latin1, 'latin1'),
  }));
}

/** The blob is stored as the node sent it. If it is not sound, that must not hide the stretches or stop a retirement. */
function unpack(packed: Uint8Array): LogTail[] {
  try {
    return LogTail.array().parse(JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_UNPACKED_BYTES }).toString()));
  } catch {
    return [];
  }
}
