import { isDeepStrictEqual } from 'node:util';
import { withoutIndex } from '../../model/job/volumes.ts';
import { takesNewWork } from '../../model/node.ts';
import { GIB, Volume, type VolumeRef, type VolumeSpec } from '../../model/volume.ts';
import { isEbsId, parseEfsId } from '../../model/volume-mount.ts';
import { Declined } from '../../platform/outside.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { collect, tryWrite } from '../../store/core/access.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { putVolumeLedger, putVolumePrompt, setVolumeOpen } from '../../store/volume-uses.ts';
import { getDiskOwner, getVolume, putDiskOwner, volumeName, volumes } from '../../store/volumes.ts';
import { commit, inSteps, type Operator, type Proposal } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { glanceAtFleet } from '../scheduling/loads.ts';
import { requireNamespace } from '../settings/namespaces.ts';
import { askingAws, checkOwner, despiteThrottling, soleResource } from './ownership.ts';
import { accessPointFor, diskFor, sizeFor } from './parameters.ts';

/** `volume create` and `volume register`. Either may be repeated. */

/** The names under which images attach an instance's root disk. */
const ROOT_DEVICE = /^(\/dev\/)?(xvda|sda)\d*$/;

const invalid = (message: string) => new Rejection('invalid', message);
export const onVolume = (verb: string, { namespace, id }: VolumeRef) =>
  ({ code: `volume.${verb}`, namespace, volumeId: id }) as const;

/** The rows of a volume that may be booked from now on. The prompt wakes the jobs that wait for it. */
export function readyVolume(
  platform: Platform,
  read: Volume | undefined,
  made: Omit<Volume, 'state' | 'createIndex' | 'modifyIndex'>,
): Proposal<Volume> {
  const volume: Volume = { ...made, state: 'ready', ...indexesAfter(platform, read) };
  const resource = soleResource(volume);
  const operations: Operation[] = [
    volumes.put(read, volume),
    putVolumeLedger(volume, volume.token, volume.modifyIndex),
    putVolumePrompt(platform, volume),
    ...(resource ? [putDiskOwner(resource, volume)] : []),
  ];
  return { operations, result: volume, facts: { externalId: volume.externalId } };
}

function checkFit({ capacity, zones }: VolumeSpec, { zone, sizeGiB }: Pick<Volume, 'zone' | 'sizeGiB'>): void {
  if (zone && zones.required.length > 0 && !zones.required.includes(zone))
    throw invalid(`topology_request: the disk is in ${zone}, and a disk cannot change its zone`);
  if (sizeGiB && sizeGiB * GIB < capacity.min)
    throw invalid(
      `capacity_min: the disk has ${sizeGiB} GiB, and Drover does not enlarge one; create a larger volume from a snapshot`,
    );
  if (sizeGiB && capacity.max && sizeGiB * GIB > capacity.max)
    throw invalid(`capacity_max: the disk has ${sizeGiB} GiB`);
}

/** Applies what a file can change in a volume that exists. Allocations that already have it keep their options. */
function revise(
  platform: Platform,
  read: Volume,
  spec: VolumeSpec,
  disk: Pick<Volume, 'zone' | 'sizeGiB'> = read,
): Proposal<Volume> {
  checkFit(spec, disk);
  const { name, pluginId, accessModes, fsType, mountFlags, capacity, zones } = spec;
  const changed = { ...read, name, pluginId, accessModes, fsType, mountFlags, capacity, zones, sizeGiB: disk.sizeGiB };
  if (JSON.stringify(Volume.parse(changed)) === JSON.stringify(read)) return { operations: [], result: read };
  const volume = { ...changed, ...indexesAfter(platform, read) };
  return {
    operations: [volumes.put(read, volume), setVolumeOpen(read, read.token), putVolumePrompt(platform, read)],
    result: volume,
  };
}

function checkSameKind(read: Volume, spec: VolumeSpec): void {
  if (read.state === 'deleting')
    throw new Rejection('conflict', `volume ${read.id} is being deleted; finish that with "volume delete"`);
  if (read.provider !== spec.provider)
    throw invalid(`plugin_id: volume ${read.id} exists, and is on ${read.provider.toUpperCase()}`);
}

/** Of the zones that the file allows, one that has a node and the fewest of the volume's `per_alloc` siblings. */
async function chooseZone(platform: Platform, { namespace, id, zones }: VolumeSpec): Promise<string> {
  const hosts = [...(await glanceAtFleet(platform)).values()].filter(({ node }) => takesNewWork(node));
  const staffed = hosts.flatMap(({ node: { fingerprint } }) =>
    fingerprint.volumeHost?.providers.includes('ebs') ? fingerprint.volumeHost.zone : [],
  );
  const preferred = zones.preferred.find((zone) => zones.required.length === 0 || zones.required.includes(zone));
  if (preferred) return preferred;
  const prefix = volumeName({ namespace, id: `${withoutIndex(id)}[` });
  const siblings = await collect(volumes.list(platform, { prefix }));
  const count = (all: (string | undefined)[], zone: string) => all.filter((each) => each === zone).length;
  const crowd = (zone: string) =>
    staffed.includes(zone)
      ? count(
          siblings.map((each) => each.zone),
          zone,
        )
      : Number.MAX_SAFE_INTEGER;
  const allowed = zones.required.length > 0 ? zones.required : [...new Set(staffed)].sort();
  const [best] = allowed.toSorted((a, b) => crowd(a) - crowd(b) || count(staffed, b) - count(staffed, a));
  if (!best)
    throw invalid(
      'no node that can mount EBS volumes is ready, so no zone can be chosen; name one in topology_request',
    );
  return best;
}

async function snapshotSize(platform: Platform, { snapshotId, namespace }: VolumeSpec): Promise<number | undefined> {
  if (!snapshotId) return undefined;
  const [snapshot] = await askingAws(platform.ebs.snapshots(snapshotId));
  if (!snapshot) throw invalid(`snapshot_id: there is no snapshot ${snapshotId}`);
  checkOwner(snapshot, snapshotId, namespace);
  if (snapshot.state !== 'completed')
    throw invalid(`snapshot_id: ${snapshotId} is ${snapshot.state}, and not yet ready to use`);
  return snapshot.sizeGiB;
}

/** Records a volume before its disk is asked for, so that every try asks for the same one. */
async function proposeCreation(platform: Platform, spec: VolumeSpec): Promise<Proposal<Volume>> {
  const read = await getVolume(platform, spec);
  if (read) {
    checkSameKind(read, spec);
    const changed =
      read.snapshotId !== spec.snapshotId
        ? 'snapshot_id'
        : !isDeepStrictEqual(read.parameters, spec.parameters) && 'parameters';
    if (changed) throw invalid(`${changed}: volume ${spec.id} exists, and this cannot be changed`);
    return read.state === 'ready' ? revise(platform, read, spec) : { operations: [], result: read };
  }
  const isDisk = spec.provider === 'ebs';
  const disk = isDisk && {
    sizeGiB: sizeFor(spec, await snapshotSize(platform, spec)),
    zone: await chooseZone(platform, spec),
  };
  const volume: Volume = {
    ...{ ...spec, ...disk, ...indexesAfter(platform, undefined) },
    token: platform.random.uuid(),
    state: 'creating',
    mayFormat: isDisk && !spec.snapshotId,
  };
  // Bad parameters are refused here, before anything is stored.
  (isDisk ? diskFor : accessPointFor)(volume);
  return { operations: [volumes.put(undefined, volume)], result: volume };
}

/** Asks AWS for a volume's disk or access point, and returns its ID. Asking again returns the same. */
export async function provision({ ebs, efs }: Platform, volume: Volume): Promise<string> {
  return (await (volume.provider === 'ebs' ? ebs.create(diskFor(volume)) : efs.create(accessPointFor(volume)))).id;
}

export async function createVolume(asker: Operator, spec: VolumeSpec): Promise<Volume> {
  const { platform } = asker;
  const action = onVolume('create', spec);
  const operator = inSteps(asker, action);
  await requireNamespace(platform, spec.namespace);
  let isMine = false;
  const begun = await commit(operator, action, async () => {
    const proposal = await proposeCreation(platform, spec);
    isMine = proposal.operations.length > 0;
    return proposal;
  });
  if (begun.state === 'ready') return begun;
  const externalId = await despiteThrottling(platform, 'volume create', () => provision(platform, begun)).catch(
    async (error: unknown) => {
      if (!(error instanceof Declined)) throw error;
      // An earlier try whose reply was lost may have made the disk, and only its record leads to it.
      if (isMine) await tryWrite(platform, [volumes.delete(begun)]);
      const again = isMine ? '' : '; "volume delete" clears what an earlier try has left';
      throw invalid(`AWS refused to create volume ${spec.id}: ${error.message}${again}`);
    },
  );
  return commit(operator, action, async () => {
    const read = await getVolume(platform, spec);
    if (read?.token === begun.token && read.state === 'ready') return revise(platform, read, spec);
    if (read && (read.token !== begun.token || read.state === 'deleting'))
      throw new Rejection('conflict', `volume ${spec.id} was deleted while ${externalId} was being made for it`);
    return readyVolume(platform, read, { ...begun, externalId });
  });
}

async function describeDisk(platform: Platform, id: string, namespace: string) {
  if (!isEbsId(id)) throw invalid("external_id: expected an EBS volume's ID, such as vol-0123456789abcdef0");
  const disk = await askingAws(platform.ebs.describe(id));
  if (!disk || disk.state === 'deleting' || disk.state === 'deleted')
    throw invalid(`external_id: there is no EBS volume ${id}`);
  if (disk.attachments.some(({ device }) => ROOT_DEVICE.test(device)))
    throw invalid(`external_id: ${id} is the root disk of an instance`);
  checkOwner(disk, id, namespace);
  if (disk.multiAttach) throw invalid(`external_id: ${id} has Multi-Attach, so EC2 would not refuse a second writer`);
  return { zone: disk.zone, sizeGiB: disk.sizeGiB };
}

async function describeDirectory(platform: Platform, id: string, namespace: string) {
  if (!parseEfsId(id)) throw invalid('external_id: expected fs-…, fs-…:/path or fs-…::fsap-…');
  const found = await askingAws(platform.efs.describe(id));
  if (!found || found.state === 'deleting')
    throw invalid(`external_id: there is no EFS file system or access point ${id}`);
  checkOwner(found, id, namespace);
  return {};
}

/** Throws unless a disk or a file system exists, and may become a volume of the namespace. */
export const describeResource = (
  platform: Platform,
  provider: Volume['provider'],
  externalId: string,
  namespace: string,
) => (provider === 'ebs' ? describeDisk : describeDirectory)(platform, externalId, namespace);

/** Makes a volume of a disk or a file system that exists. It is never formatted. */
export async function registerVolume(operator: Operator, spec: VolumeSpec): Promise<Volume> {
  const { platform } = operator;
  const { namespace, id, externalId = '' } = spec;
  await requireNamespace(platform, namespace);
  const disk = await describeResource(platform, spec.provider, externalId, namespace);
  return commit(operator, onVolume('register', spec), async () => {
    const read = await getVolume(platform, spec);
    if (read) {
      checkSameKind(read, spec);
      if (read.externalId !== externalId)
        throw invalid(
          `external_id: volume ${id} exists, and is ${read.externalId ?? 'being created'}; deregister it first`,
        );
      return revise(platform, read, spec, disk);
    }
    checkFit(spec, disk);
    const resource = soleResource(spec);
    const other = resource && (await getDiskOwner(platform, resource));
    if (other)
      throw invalid(
        `external_id: ${resource} is already ${other.namespace === namespace ? `the volume ${other.id}` : 'a volume of another namespace'}`,
      );
    return readyVolume(platform, undefined, { ...spec, ...disk, token: platform.random.uuid(), mayFormat: false });
  });
}
