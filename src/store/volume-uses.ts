import { z } from 'zod';
import { VolumeRef } from '../model/volume.ts';
import { type Booking, NO_PROGRESS, VolumeLedger, VolumeProgress, VolumeUse } from '../model/volume-use.ts';
import type { Platform } from '../platform/platform.ts';
import type { Condition, Key, Operation } from '../platform/table.ts';
import { awaitVisible, get, getItems, HalfVisible, queryAll } from './core/access.ts';
import { segment } from './core/keys.ts';
import { equals, exists, isNew, ofKind, openRecord, packedRecord } from './core/record.ts';
import { pendingSince } from './prompts.ts';

/** A volume's partition: its ledger, its progress, its prompt and its uses, which sort in that order. */

const keyIn = ({ namespace, id }: VolumeRef, sk: string): Key => ({
  pk: `volume-use#${segment(namespace)}#${segment(id)}`,
  sk,
});

const ONE_VOLUME_WRITER = 'a volume has one writer';
const STILL_USED = 'the use still exists';
const PROGRESS_AS_READ = 'no later pass of the volume is undone';

export const volumeLedgerRecord = openRecord('volume-ledger', VolumeLedger);
export const useRecord = openRecord('volume-use', VolumeUse);
const progressRecord = packedRecord('volume-progress', VolumeProgress);
const ledgerKey = (ref: VolumeRef): Key => keyIn(ref, 'ledger');
const useKey = (ref: VolumeRef, allocId: string): Key => keyIn(ref, `use#${segment(allocId)}`);

export interface VolumeRows {
  ledger: VolumeLedger | undefined;
  progress: VolumeProgress;
  /** In the order of their booking. */
  uses: VolumeUse[];
}

/** A volume's rows as they stand, for a reader who only describes them. */
export async function glanceAtVolume(platform: Platform, ref: VolumeRef): Promise<VolumeRows> {
  const items = await queryAll(platform, { partition: ledgerKey(ref).pk });
  return {
    ledger: ofKind(volumeLedgerRecord, items)[0],
    progress: ofKind(progressRecord, items)[0] ?? NO_PROGRESS,
    uses: ofKind(useRecord, items).sort((a, b) => a.order - b.order),
  };
}

/** Throws unless it sees exactly the uses that the ledger counts, since a use that is missed would be a second writer. */
export async function readVolumeRows(platform: Platform, ref: VolumeRef): Promise<VolumeRows> {
  const rows = await glanceAtVolume(platform, ref);
  const { serial = 0, guarded = 0 } = rows.ledger ?? {};
  const guards = rows.uses.filter((use) => use.guarded);
  if (guards.length !== guarded || guards.some(({ order }) => order > serial))
    throw new HalfVisible(`a write to volume ${ref.id} is not all visible`);
  return rows;
}

export const getVolumeLedgers = async (platform: Platform, refs: readonly VolumeRef[]) =>
  (await getItems(platform, refs.map(ledgerKey))).map((item) => item && volumeLedgerRecord.read(item));

export const getProgress = async (platform: Platform, ref: VolumeRef): Promise<VolumeProgress> =>
  (await get(platform, progressRecord, keyIn(ref, 'progress'))) ?? NO_PROGRESS;

/** The ledger of a volume that has just become ready. Its serial starts past any that an earlier volume of its ID had. */
export const putVolumeLedger = (ref: VolumeRef, open: string, serial: number): Operation => ({
  kind: 'put',
  item: volumeLedgerRecord.item(ledgerKey(ref), { open, serial, uses: 0, guarded: 0 }),
  conditions: [isNew(ONE_VOLUME_WRITER)],
});

const unused: Condition = { name: 'the volume is not in use', attribute: 'uses', is: 'atMost', value: 0 };

/** Opens a ledger, or closes one that has no use. Either way a plan that was made before is refused. */
export const setVolumeOpen = (ref: VolumeRef, open: string | undefined): Operation => ({
  kind: 'update',
  key: ledgerKey(ref),
  set: { open },
  add: { serial: 1 },
  conditions: [exists(ONE_VOLUME_WRITER), ...(open ? [] : [unused])],
});

export const deleteVolumeRows = (ref: VolumeRef): Operation[] => [
  { kind: 'delete', key: ledgerKey(ref), conditions: [unused] },
  { kind: 'delete', key: keyIn(ref, 'progress') },
];

/** Books one volume for the placements of one transaction. A use's order is the serial that it raises the ledger to. */
export function bookVolume([first, ...rest]: readonly [Booking, ...Booking[]]): Operation[] {
  const all = [first, ...rest];
  const asPlanned: Condition = all.some(({ strict }) => strict)
    ? equals(ONE_VOLUME_WRITER, 'serial', first.use.order - 1)
    : { name: ONE_VOLUME_WRITER, attribute: 'guarded', is: 'atMost', value: 0 };
  const add = { serial: all.length, uses: all.length, guarded: all.filter(({ use }) => use.guarded).length };
  const conditions = [equals(ONE_VOLUME_WRITER, 'open', first.token), asPlanned];
  return [
    { kind: 'update', key: ledgerKey(first.ref), add, conditions },
    ...all.map(({ ref, use }): Operation => ({ kind: 'put', item: useRecord.item(useKey(ref, use.allocId), use) })),
  ];
}

/** Deletes uses that still exist, which is what lowers the ledger only once for each. */
export function deleteUses(ref: VolumeRef, uses: readonly Pick<VolumeUse, 'allocId' | 'guarded'>[]): Operation[] {
  if (uses.length === 0) return [];
  const add = { uses: -uses.length, guarded: 0 - uses.filter(({ guarded }) => guarded).length };
  const conditions = [exists(STILL_USED)];
  return [
    { kind: 'update', key: ledgerKey(ref), add, conditions },
    ...uses.map(({ allocId }): Operation => ({ kind: 'delete', key: useKey(ref, allocId), conditions })),
  ];
}

const StrayUse = z.object({ allocId: z.string(), nodeId: z.string() });
const strayUseRecord = openRecord('stray-use', StrayUse);
const strayUseKey = (ref: VolumeRef, allocId: string): Key => keyIn(ref, `stray#${segment(allocId)}`);

/** A stray is in no volume's ledger, since the table may not even have its volume. */
export const putStrayUse = (ref: VolumeRef, { allocId, nodeId }: z.infer<typeof StrayUse>): Operation => ({
  kind: 'put',
  item: strayUseRecord.item(strayUseKey(ref, allocId), { allocId, nodeId }),
});

export const deleteStrayUse = (ref: VolumeRef, allocId: string): Operation => ({
  kind: 'delete',
  key: strayUseKey(ref, allocId),
});

export const readStrayUses = async (platform: Platform, ref: VolumeRef) =>
  ofKind(strayUseRecord, await queryAll(platform, { partition: ledgerKey(ref).pk, range: { prefix: 'stray#' } }));

export const markLost = (ref: VolumeRef, allocId: string): Operation => ({
  kind: 'update',
  key: useKey(ref, allocId),
  set: { lost: true },
  conditions: [exists(STILL_USED)],
});

/** Writes the progress that follows the one whose version is one less. */
export const putProgress = (ref: VolumeRef, progress: VolumeProgress): Operation => ({
  kind: 'put',
  item: progressRecord.item(keyIn(ref, 'progress'), progress, { version: progress.version }),
  conditions: [
    progress.version === 1 ? isNew(PROGRESS_AS_READ) : equals(PROGRESS_AS_READ, 'version', progress.version - 1),
  ],
});

const VolumePrompt = VolumeRef.extend({ token: z.string() });
export const volumePromptRecord = openRecord('volume-prompt', VolumePrompt);

/** A reason for a pass over a volume. The repair sweep sends it again if its message is lost. */
export function putVolumePrompt({ clock, random }: Platform, { namespace, id }: VolumeRef): Operation {
  const key = keyIn({ namespace, id }, 'prompt');
  const prompt = { namespace, id, token: random.uuid() };
  return { kind: 'put', item: volumePromptRecord.item(key, prompt, pendingSince(key, clock.now())) };
}

export const getVolumePrompt = (platform: Platform, ref: VolumeRef) =>
  get(platform, volumePromptRecord, keyIn(ref, 'prompt'));

export const settleVolumePrompt = (prompt: z.infer<typeof VolumePrompt>): Operation => ({
  kind: 'delete',
  key: keyIn(prompt, 'prompt'),
  conditions: [equals('no newer prompt is lost', 'token', prompt.token)],
});

/** Returns once the whole of the transaction that wrote the prompt can be read. */
export const awaitVolumePrompt = (platform: Platform, ref: VolumeRef): Promise<void> =>
  awaitVisible(platform, [keyIn(ref, 'prompt')]);
