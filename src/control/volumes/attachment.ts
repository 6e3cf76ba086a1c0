import type { Node } from '../../model/node.ts';
import { instanceOf } from '../../model/volume.ts';
import type { VolumeProgress, VolumeWait } from '../../model/volume-use.ts';
import { Declined } from '../../platform/outside.ts';
import { DEVICE_NAMES, type EbsRefusal, type EbsVolume } from '../../platform/volumes.ts';
import { shardOf } from '../../store/core/keys.ts';
import type { VolumePass } from './volume-pass.ts';

/**
 * Moves an EBS volume one step towards the node that should have it. A call may land late or twice, and EC2's answers may
 * be old. So each attachment has a device name of its own, by which it is told from every other.
 */

type Attachment = NonNullable<VolumeProgress['attachment']>;
type Place = Pick<Attachment, 'instanceId' | 'device'>;

/** An attachment usually takes seconds. One that is stuck is given up, and tried under another device name. */
const STUCK_MS = 120_000;
/** How many earlier attachments are remembered. A call is never late by so many. */
const MAX_EARLIER = 8;

const isAt = (place: Place) => (other: Place) => other.instanceId === place.instanceId && other.device === place.device;
const refused = ({ code, message }: EbsRefusal): VolumeWait => ({ code: 'refused', reason: code, message });

/** A disk that someone has deleted is attached to nothing. */
function ifDeleted(error: unknown): EbsRefusal {
  if (error instanceof Declined && error.code === 'missing') return { code: 'not-attached', message: error.message };
  throw error;
}

async function detach(
  pass: VolumePass,
  disk: EbsVolume | undefined,
  read: Attachment,
): Promise<VolumeWait | undefined> {
  const { platform, volume } = pass;
  const attachment = read.leaving ? read : { ...read, leaving: true, since: platform.clock.now() };
  if (attachment !== read) await pass.save({ attachment });
  const { instanceId, device, nodeId, force } = attachment;
  const shown = disk?.attachments.find(isAt(attachment));
  // An answer that does not show the attachment may be older than it. EC2's refusal to detach it is not.
  const isUnderWay = (shown?.state === 'detaching' || shown?.state === 'busy') && !force;
  const ask = () => platform.ebs.detach(volume.externalId ?? '', instanceId, { device, force }).catch(ifDeleted);
  const refusal = isUnderWay ? undefined : await ask();
  if (shown || !refusal) return { code: 'detaching', nodeId };
  const earlier = [...pass.progress.earlier.filter((each) => !isAt(attachment)(each)), { instanceId, device }];
  await pass.save({ attachment: undefined, earlier: earlier.slice(-MAX_EARLIER) });
  return undefined;
}

/** Chooses a device and records it. The choice starts at a place of the volume's own, so that volumes seldom meet. */
async function begin(pass: VolumePass, node: Node, instanceId: string): Promise<Attachment> {
  const { platform, volume, progress } = pass;
  const taken = new Set((await platform.ebs.instance(instanceId))?.devices);
  for (const each of progress.earlier) if (each.instanceId === instanceId) taken.add(each.device);
  const start = (shardOf(volume.token, DEVICE_NAMES.length) + progress.attachments) % DEVICE_NAMES.length;
  const names = [...DEVICE_NAMES.slice(start), ...DEVICE_NAMES.slice(0, start)];
  const device = names.find((name) => !taken.has(name)) ?? names[0] ?? '';
  const attachment = { nodeId: node.id, instanceId, device, since: platform.clock.now() };
  await pass.save({ attachment, attachments: progress.attachments + 1 });
  return attachment;
}

/** Undoes an attachment that a late call has brought back. One that Drover never made is left alone. */
async function clearStray(
  pass: VolumePass,
  disk: EbsVolume,
  stray: EbsVolume['attachments'][number],
): Promise<VolumeWait> {
  const { instanceId, device, state } = stray;
  if (!pass.progress.earlier.some(isAt(stray))) return { code: 'foreign', instanceId };
  if (state === 'attached') await pass.platform.ebs.detach(disk.id, instanceId, { device });
  return { code: 'disk', state: 'detaching' };
}

async function attach(pass: VolumePass, disk: EbsVolume | undefined, node: Node): Promise<VolumeWait | undefined> {
  const { platform, progress } = pass;
  if (disk?.state !== 'available' && disk?.state !== 'in-use') return { code: 'disk', state: disk?.state ?? 'missing' };
  const instanceId = instanceOf(node, platform.settings.platform);
  if (!instanceId) return { code: 'no-instance', nodeId: node.id };
  const stray = disk.attachments.find((each) => !progress.attachment || !isAt(progress.attachment)(each));
  if (stray) return clearStray(pass, disk, stray);
  const attachment = progress.attachment ?? (await begin(pass, node, instanceId));
  const [shown] = disk.attachments;
  if (shown?.state === 'attached') return undefined;
  const refusal = shown ? undefined : await platform.ebs.attach(disk.id, instanceId, attachment.device);
  const isStuck = shown !== undefined && platform.clock.now() - attachment.since > STUCK_MS;
  if (isStuck || refusal?.code === 'device-in-use') await pass.save({ attachment: { ...attachment, leaving: true } });
  // `in-use` and `wrong-state` only say that the disk has moved on since it was described.
  const stands = refusal && !['in-use', 'wrong-state', 'device-in-use'].includes(refusal.code);
  return stands ? refused(refusal) : { code: 'attaching', nodeId: node.id };
}

/** Takes the disk's attachment to a stray's node for Drover's own, which a restored table has forgotten that it is. */
export async function recoverAttachment(pass: VolumePass, node: Node): Promise<void> {
  const { platform, volume, progress } = pass;
  const instanceId = instanceOf(node, platform.settings.platform);
  const disk = await platform.ebs.describe(volume.externalId ?? '');
  const shown = disk?.attachments.find((each) => each.instanceId === instanceId && each.state === 'attached');
  const known = progress.attachment;
  if (!shown || (known && isAt(known)(shown))) return;
  const attachment = {
    nodeId: node.id,
    instanceId: shown.instanceId,
    device: shown.device,
    since: platform.clock.now(),
  };
  const earlier = [...progress.earlier, ...(known ? [{ instanceId: known.instanceId, device: known.device }] : [])];
  await pass.save({ attachment, earlier: earlier.slice(-MAX_EARLIER), attachments: progress.attachments + 1 });
}

/**
 * `node` is that of the first use in line, which has not been granted the disk. So nothing has it mounted. Returns nothing
 * once the disk is attached there, or without a node, once it is detached.
 */
export async function moveDisk(pass: VolumePass, node: Node | undefined): Promise<VolumeWait | undefined> {
  const { attachment } = pass.progress;
  const isDeleting = pass.volume.state === 'deleting' && pass.volume.provider === 'ebs';
  if (!attachment && !node && !isDeleting) return undefined;
  const disk = await pass.platform.ebs.describe(pass.volume.externalId ?? '');
  if (attachment && (attachment.leaving || attachment.nodeId !== node?.id)) {
    const wait = await detach(pass, disk, attachment);
    if (wait) return wait;
  }
  if (node) return attach(pass, disk, node);
  // EC2 deletes no disk that is attached, and the function that deletes may not detach.
  const stray = isDeleting ? disk?.attachments[0] : undefined;
  return disk && stray && clearStray(pass, disk, stray);
}
