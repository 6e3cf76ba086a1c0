import { createHash } from 'node:crypto';
import type { Clock } from '../../runtime/clock.ts';
import type { Random } from '../../runtime/random.ts';
import { Declined } from '../outside.ts';
import {
  type Attachment,
  CLUSTER_TAG,
  type Ebs,
  type EbsRefusal,
  type EbsSnapshot,
  type EbsVolume,
  type Instance,
  type NewEbsVolume,
  type Tags,
} from '../volumes.ts';
import { checkNewVolume } from './ebs-rules.ts';
import { RateLimit } from './rate-limit.ts';
import { decode, encode, type Store, startingWith, toStoreKey } from './store.ts';
import type { VolumeMedia } from './volume-media.ts';

/** How long each change takes, and how old a description may be. */
export type VolumeDelays = Record<'createMs' | 'attachMs' | 'detachMs' | 'snapshotMs' | 'lagMs', number>;

/** About what AWS takes. */
export const AWS_VOLUME_DELAYS: VolumeDelays = {
  createMs: 4000,
  attachMs: 3000,
  detachMs: 8000,
  snapshotMs: 60_000,
  lagMs: 2000,
};

interface StoredVolume extends Omit<EbsVolume, 'state' | 'attachments'> {
  /** The parameters, which a repeat of the token must match. */
  asked: string;
  readyAt: number;
  deletedAt?: number;
  attachment?: { instanceId: string; device: string; readyAt: number; endsAt?: number; isForced?: boolean };
}

type StoredSnapshot = Omit<EbsSnapshot, 'state'>;

const VOLUMES = 'ebs/volumes/';
const SNAPSHOTS = 'ebs/snapshots/';

/** A token decides the ID, so a repeated call finds what the first made. */
export const idFor = (prefix: string, token: string): string =>
  `${prefix}-0${createHash('sha256').update(token).digest('hex').slice(0, 16)}`;

const CLUSTER = 'dev';
export const ownTags = (Name: string, more?: Tags): Tags => ({ Name, ...more, [CLUSTER_TAG]: CLUSTER });

/** EBS with its states, its delays and its refusals. Nothing runs by itself: each call first brings a volume up to date. */
export class EmbeddedEbs implements Ebs {
  /** What each volume was before its latest changes, oldest first, which a description may still show. */
  private readonly past = new Map<string, { until: number; was: StoredVolume | undefined }[]>();
  private readonly reads: RateLimit;
  private readonly writes: RateLimit;

  constructor(
    private readonly store: Store,
    private readonly media: VolumeMedia,
    private readonly runtime: { clock: Clock; random: Random },
    readonly delays: VolumeDelays,
  ) {
    this.reads = new RateLimit(runtime.clock, { burst: 100, perSecond: 20 });
    this.writes = new RateLimit(runtime.clock, { burst: 100, perSecond: 5 });
  }

  /** `extra` is for tests: it makes a volume such as someone else might have. */
  async create(volume: NewEbsVolume, extra?: { isUntagged?: boolean; multiAttach?: boolean }): Promise<EbsVolume> {
    this.writes.take();
    const { zone, sizeGiB, type = 'gp3', encrypted = true, snapshotId } = volume;
    const [id, asked] = [idFor('vol', volume.token), JSON.stringify([zone, sizeGiB, type, encrypted, snapshotId])];
    if (!this.read(id)) {
      checkNewVolume(volume, this.storedSnapshots(snapshotId ?? '-')[0]);
      await this.media.make(id, snapshotId);
    }
    const made: StoredVolume = {
      ...{ id, zone, sizeGiB, type, encrypted, snapshotId, asked, multiAttach: extra?.multiAttach ?? false },
      ...(extra?.isUntagged
        ? { tags: { ...volume.tags }, lacksTag: { key: CLUSTER_TAG, value: CLUSTER } }
        : { tags: ownTags(volume.name, volume.tags) }),
      readyAt: this.now() + this.delays.createMs,
    };
    await this.store.commit(() => (this.read(id) ? [] : [this.replacing(undefined, made)]));
    const stored = this.read(id) ?? made;
    if (stored.asked !== asked) throw new Declined('invalid', 'The client token was used with other parameters');
    return this.view(stored, this.now());
  }

  async describe(id: string): Promise<EbsVolume | undefined> {
    this.reads.take();
    await this.settle(id);
    const at = this.now() - this.runtime.random.fraction() * this.delays.lagMs;
    const earlier = this.past.get(id)?.find(({ until }) => at < until);
    const stored = earlier ? earlier.was : this.read(id);
    const volume = stored && this.view(stored, at);
    return volume?.state === 'deleted' ? undefined : volume;
  }

  /** The volume as it really is, with no lag and no limit on calls. For tests. */
  async truth(id: string): Promise<EbsVolume | undefined> {
    await this.settle(id);
    const stored = this.read(id);
    return stored && this.view(stored, this.now());
  }

  async attach(id: string, instanceId: string, device: string): Promise<EbsRefusal | undefined> {
    await Promise.all(this.attachedTo(instanceId).map((each) => this.settle(each.id)));
    return this.change(id, (volume, { state }) => {
      const host = this.media.instance(instanceId);
      const others = this.attachedTo(instanceId);
      if (!host) return { code: 'no-instance', message: `The instance ID '${instanceId}' does not exist` };
      if (host.state !== 'running' && host.state !== 'stopped')
        return { code: 'wrong-state', message: `Instance '${instanceId}' is not 'running'` };
      if (host.zone !== volume.zone)
        return { code: 'wrong-zone', message: `The volume '${id}' is not in the zone of instance '${instanceId}'` };
      if (state === 'in-use') return { code: 'in-use', message: `${id} is already attached to an instance` };
      if (state !== 'available') return { code: 'wrong-state', message: `${id} is not 'available'` };
      if (others.some(({ attachment }) => attachment?.device === device))
        return { code: 'device-in-use', message: `Attachment point ${device} is already in use` };
      if (others.length >= host.maxAttachments)
        return { code: 'attachment-limit', message: `Instance '${instanceId}' can take no more volumes` };
      this.media.plug(id, instanceId);
      return { ...volume, attachment: { instanceId, device, readyAt: this.now() + this.delays.attachMs } };
    });
  }

  detach(
    id: string,
    instanceId: string,
    { device, force }: Parameters<Ebs['detach']>[2] = {},
  ): Promise<EbsRefusal | undefined> {
    return this.change(id, (volume, { state }) => {
      const { attachment } = volume;
      if (!attachment) return { code: 'wrong-state', message: `Volume '${id}' is in the '${state}' state` };
      if (attachment.instanceId !== instanceId || (device ?? attachment.device) !== attachment.device)
        return { code: 'not-attached', message: `The volume ${id} is not attached to instance ${instanceId}` };
      const { endsAt = Math.max(this.now(), attachment.readyAt) + this.delays.detachMs, isForced } = attachment;
      return { ...volume, attachment: { ...attachment, endsAt, isForced: isForced || force } };
    });
  }

  async delete(id: string): Promise<EbsRefusal | undefined> {
    const stored = this.read(id);
    if (!stored) return undefined;
    if (stored.deletedAt === undefined) {
      const refusal = await this.change(id, (volume, { state }) => {
        if (state === 'in-use') return { code: 'in-use', message: `Volume ${id} is currently attached` };
        if (state === 'creating') return { code: 'wrong-state', message: `The volume '${id}' is 'creating'` };
        return { ...volume, deletedAt: volume.deletedAt ?? this.now() };
      });
      if (refusal) return refusal;
    }
    await this.media.destroy(id);
    return undefined;
  }

  async instance(id: string): Promise<Instance | undefined> {
    this.reads.take();
    await Promise.all(this.attachedTo(id).map((each) => this.settle(each.id)));
    const host = this.media.instance(id);
    const devices = this.attachedTo(id).flatMap(({ attachment }) => attachment?.device ?? []);
    return host && { state: host.state, zone: host.zone, devices };
  }

  async snapshot({ token, volumeId, name, tags }: Parameters<Ebs['snapshot']>[0]): Promise<EbsSnapshot> {
    this.writes.take();
    const id = idFor('snap', token);
    const [known] = this.storedSnapshots(id);
    if (known) return known;
    const volume = this.own(volumeId);
    const { state } = this.view(volume, this.now());
    if (state !== 'available' && state !== 'in-use') throw new Declined('invalid', `${volumeId} is '${state}'`);
    const made: StoredSnapshot = {
      id,
      volumeId,
      name,
      sizeGiB: volume.sizeGiB,
      createdAt: this.now(),
      tags: ownTags(name, tags),
    };
    await this.media.make(id, volumeId);
    await this.store.commit(() => [{ key: SNAPSHOTS + id, value: encode(made) }]);
    return { ...made, state: 'pending' };
  }

  async snapshots(id?: string): Promise<EbsSnapshot[]> {
    this.reads.take();
    return this.storedSnapshots(id);
  }

  async deleteSnapshot(id: string): Promise<void> {
    this.writes.take();
    if (this.storedSnapshots(id).length === 0) return;
    await this.media.destroy(id);
    await this.store.commit(() => [{ key: SNAPSHOTS + id }]);
  }

  private now(): number {
    return this.runtime.clock.now();
  }

  private all<Stored>(prefix: string): Stored[] {
    return [...this.store.scan(startingWith(prefix))].map(({ value }) => decode<Stored>(value));
  }

  private storedSnapshots(id: string | undefined): EbsSnapshot[] {
    return this.all<StoredSnapshot>(SNAPSHOTS)
      .filter((each) => id === undefined || each.id === id)
      .map((each) => ({
        ...each,
        state: this.now() < each.createdAt + this.delays.snapshotMs ? 'pending' : 'completed',
      }));
  }

  private read(id: string): StoredVolume | undefined {
    const bytes = this.store.get(VOLUMES + toStoreKey(id));
    return bytes && decode<StoredVolume>(bytes);
  }

  /** A volume that the cluster's policies let it change. */
  private own(id: string): StoredVolume {
    const volume = this.read(id);
    if (!volume || this.view(volume, this.now()).state === 'deleted')
      throw new Declined('missing', `The volume '${id}' does not exist`);
    if (volume.lacksTag) throw new Declined('denied', `You are not authorized to perform this operation on ${id}`);
    return volume;
  }

  private attachedTo(instanceId: string): StoredVolume[] {
    return this.all<StoredVolume>(VOLUMES).filter(({ attachment }) => attachment?.instanceId === instanceId);
  }

  private replacing(was: StoredVolume | undefined, next: StoredVolume) {
    const recent = this.past.get(next.id)?.filter(({ until }) => until > this.now() - this.delays.lagMs) ?? [];
    this.past.set(next.id, [...recent, { until: this.now(), was }]);
    return { key: VOLUMES + next.id, value: encode(next) };
  }

  private async change(id: string, decide: (volume: StoredVolume, view: EbsVolume) => StoredVolume | EbsRefusal) {
    this.writes.take();
    await this.settle(id);
    let refusal: EbsRefusal | undefined;
    await this.store.commit(() => {
      const volume = this.own(id);
      const next = decide(volume, this.view(volume, this.now()));
      if (!('code' in next)) return [this.replacing(volume, next)];
      refusal = next;
      return [];
    });
    return refusal;
  }

  /** Ends an attachment whose detachment is through, or whose instance was terminated. */
  private async settle(id: string): Promise<void> {
    const isOver = ({ instanceId, endsAt, isForced }: NonNullable<StoredVolume['attachment']>) => {
      const state = this.media.instance(instanceId)?.state ?? 'terminated';
      if (state === 'terminated') return true;
      if (endsAt === undefined || this.now() < endsAt) return false;
      return isForced || state === 'stopped' || !this.media.isMounted(id, instanceId);
    };
    const seen = this.read(id)?.attachment;
    if (!seen || !isOver(seen)) return;
    await this.store.commit(() => {
      const volume = this.read(id);
      if (!volume?.attachment || !isOver(volume.attachment)) return [];
      this.media.unplug(id, volume.attachment.instanceId);
      return [this.replacing(volume, { ...volume, attachment: undefined })];
    });
  }

  private view({ asked: _, readyAt, deletedAt, attachment, ...facts }: StoredVolume, at: number): EbsVolume {
    if (deletedAt !== undefined)
      return { ...facts, state: at < deletedAt + this.delays.createMs ? 'deleting' : 'deleted', attachments: [] };
    if (!attachment) return { ...facts, state: at < readyAt ? 'creating' : 'available', attachments: [] };
    const { instanceId, device, endsAt } = attachment;
    const arriving: Attachment['state'] = at < attachment.readyAt ? 'attaching' : 'attached';
    const state = endsAt === undefined ? arriving : at < endsAt ? 'detaching' : 'busy';
    return { ...facts, state: 'in-use', attachments: [{ instanceId, device, state }] };
  }
}
