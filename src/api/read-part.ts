import { takeSlot } from '../control/load/slots.ts';
import { Busy } from '../control/rejection.ts';
import { type Reading, readPart } from '../control/relay/reading.ts';
import type { Platform } from '../platform/platform.ts';
import type { Sent } from '../wire/fields.ts';
import type { Frame } from '../wire/frame.ts';
import type { HttpResponse } from './http.ts';
import { json } from './reply.ts';

/** Runs a read of logs or files in a slot. A follower that finds no slot to wait in gets one in which it must not. */
export async function withReadingSlot<T>(platform: Platform, follow: boolean, read: (waits: boolean) => Promise<T>) {
  const [wanted, other] = follow ? (['wait', 'read'] as const) : (['read', 'wait'] as const);
  const best = await takeSlot(platform, wanted);
  const slot = best ?? (await takeSlot(platform, other));
  if (!slot) throw new Busy('the cluster is reading as many logs and files as its lambdaConcurrency allows');
  return read(follow && best !== undefined).finally(slot.release);
}

/**
 * Answers `part=true` with one trip to the node, in a frame that says where to go on. So a log of any length is read or
 * followed through the gateway, and a follower that leaves holds its execution for a few seconds at most.
 */
export const answerPart = (platform: Platform, reading: Reading, signal?: AbortSignal): Promise<HttpResponse> =>
  withReadingSlot(platform, reading.follow, async (waits) => {
    const { data, end, left, file } = await readPart(platform, reading, { waits, signal });
    const frame = {
      Data: data.toString('base64'),
      File: file,
      Offset: end,
      Left: left,
      Crowded: reading.follow && !waits,
    };
    return json(frame satisfies Sent<typeof Frame>);
  });
