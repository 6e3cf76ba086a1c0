import { type Allocation, type ClaimedVolume, isStopping } from '../../model/allocation.ts';
import { csiVolumesOf, type VolumeRequest, volumeIdFor } from '../../model/job/volumes.ts';
import type { VolumeReason } from '../../model/placement-failure.ts';
import { shortId } from '../../model/short-id.ts';
import { AccessMode, type Volume } from '../../model/volume.ts';
import { mountFlagProblem, type VolumeProvider } from '../../model/volume-mount.ts';
import {
  type Access,
  type Booking,
  conflicts,
  isSole,
  type VolumeLoad,
  type VolumeUse,
} from '../../model/volume-use.ts';
import type { Ask, Fleet } from '../state.ts';

/** What an ask's volumes need of a node. Asks of a group that have the same siting can go on the same nodes. */
export interface Siting {
  providers: VolumeProvider[];
  zone: string | undefined;
  /** How many EBS volumes. */
  attachments: number;
}

/** The volumes of one placement: the rows that book them, and what its agent is told. */
export interface Booked {
  bookings: Booking[];
  claimed: ClaimedVolume[];
}

export const accessOf = (request: VolumeRequest): Access => ({
  accessMode: AccessMode.parse(request.AccessMode),
  readOnly: request.ReadOnly,
});

/** Why a block cannot have a volume, whoever holds it. */
function mismatch(request: VolumeRequest, { id: volume, provider, accessModes }: Volume): VolumeReason | undefined {
  const { AccessMode: asked, MountOptions } = request;
  if (!accessModes.some((mode) => mode === asked)) return { code: 'volume-mode', volume, asked, offered: accessModes };
  const option =
    provider === 'efs' && MountOptions?.FSType
      ? 'fs_type'
      : MountOptions?.MountFlags.find((flag) => mountFlagProblem(flag, provider));
  return option ? { code: 'volume-option', volume, option } : undefined;
}

/** The volumes as they will be once the placements planned so far have been committed. */
export class VolumePlan {
  private readonly loads = new Map<string, VolumeLoad & { uses: VolumeUse[] }>();
  /** The job's own allocations that are ordered to stop, on nodes that can be expected to say when they have. */
  private readonly leaving = new Set<string>();

  constructor(fleet: Fleet, allocations: readonly Allocation[]) {
    for (const [id, load] of fleet.volumes ?? []) this.loads.set(id, { ...load, uses: [...load.uses] });
    if (this.loads.size > 0) for (const allocation of allocations) this.note(allocation);
  }

  note(allocation: Allocation): void {
    if (isStopping(allocation) && allocation.disconnectedAt === undefined) this.leaving.add(allocation.id);
  }

  /** Where an ask's volumes can be mounted, or else why it cannot have them now. Absent if it has none. */
  judge(ask: Ask): Siting | VolumeReason | undefined {
    const requests = csiVolumesOf(ask.group);
    if (requests.length === 0) return undefined;
    const found: Volume[] = [];
    for (const request of requests) {
      const id = volumeIdFor(request, ask.index);
      const load = this.loads.get(id);
      if (!load) return { code: 'volume-missing', volume: id };
      const { volume, ledger } = load;
      if (volume.state !== 'ready' || ledger.open !== volume.token)
        return { code: 'volume-unready', volume: id, deleting: volume.state === 'deleting' };
      // One block's `per_alloc` can meet another's `db[1]`.
      if (found.includes(volume)) return { code: 'volume-option', volume: id, option: 'a second volume block' };
      const bar = mismatch(request, volume) ?? this.holderInTheWay(load, accessOf(request), ask);
      if (bar) return bar;
      found.push(volume);
    }
    const disks = found.filter(({ provider }) => provider === 'ebs');
    const [first] = disks;
    const apart = disks.find(({ zone }) => zone !== first?.zone);
    if (first && apart) return { code: 'volume-zones', volume: first.id, other: apart.id };
    const providers = [...new Set(found.map(({ provider }) => provider))].sort();
    return { providers, zone: first?.zone, attachments: disks.length };
  }

  /** Books the volumes of an ask that `judge` has let through. */
  book(ask: Ask, { id: allocId, nodeId, jobId }: Pick<Allocation, 'id' | 'nodeId' | 'jobId'>): Booked {
    const booked: Booked = { bookings: [], claimed: [] };
    for (const request of csiVolumesOf(ask.group)) {
      const load = this.loads.get(volumeIdFor(request, ask.index));
      if (!load) continue;
      const { volume, ledger } = load;
      const access = accessOf(request);
      const guarded = isSole(access) || (ledger.guarded > 0 && load.uses.some((use) => conflicts(use, access)));
      const use = { allocId, nodeId, jobId, ...access, order: ledger.serial + 1, guarded };
      const ref = { namespace: volume.namespace, id: volume.id };
      booked.bookings.push({ ref, token: volume.token, use, strict: guarded || ledger.guarded > 0 });
      booked.claimed.push(claimedFor(request, volume, guarded));
      load.uses.push(use);
      load.ledger = { ...ledger, serial: use.order, guarded: ledger.guarded + Number(guarded) };
    }
    return booked;
  }

  /** A placement may be booked behind the job's own allocations that are on their way out, and behind no other. */
  private holderInTheWay({ volume, ledger, uses }: VolumeLoad, access: Access, ask: Ask): VolumeReason | undefined {
    if (ledger.guarded === 0 && !isSole(access)) return undefined;
    const replaced = ask.reason === 'update' ? ask.previous?.id : undefined;
    const isLeaving = ({ allocId, lost }: VolumeUse) => !lost && (allocId === replaced || this.leaving.has(allocId));
    const holder = uses.find((use) => conflicts(use, access) && !isLeaving(use));
    return holder && { code: 'volume-held', volume: volume.id, allocId: shortId(holder.allocId), jobId: holder.jobId };
  }
}

/** As in Nomad, each of a job's mount options takes the place of the volume's own. */
function claimedFor({ Name, ReadOnly, MountOptions }: VolumeRequest, volume: Volume, guarded: boolean): ClaimedVolume {
  const mountFlags = MountOptions?.MountFlags.length ? MountOptions.MountFlags : volume.mountFlags;
  return {
    name: Name,
    source: volume.id,
    provider: volume.provider,
    externalId: volume.externalId,
    fsType: MountOptions?.FSType || volume.fsType,
    mountFlags: mountFlags.length > 0 ? mountFlags : undefined,
    readOnly: ReadOnly || undefined,
    guarded,
    attached: guarded ? undefined : true,
  };
}
