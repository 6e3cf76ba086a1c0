import {
  AttachVolumeCommand,
  CreateSnapshotCommand,
  CreateVolumeCommand,
  DeleteSnapshotCommand,
  DeleteVolumeCommand,
  DescribeInstancesCommand,
  DescribeVolumesCommand,
  DetachVolumeCommand,
  EC2Client,
  type Filter,
  paginateDescribeSnapshots,
  type Snapshot,
  type Volume,
} from '@aws-sdk/client-ec2';
import { type DeclineCode, Declined } from '../outside.ts';
import {
  CLUSTER_TAG,
  type Ebs,
  type EbsRefusal,
  type EbsSnapshot,
  type EbsVolume,
  type Instance,
  type NewEbsVolume,
} from '../volumes.ts';
import type { ClientSettings } from './outside.ts';
import { clientToken, readTags, tagList, unlessMissing } from './volume-calls.ts';

const TOKEN_TAG = 'drover:token';

const DECLINES: [RegExp, DeclineCode][] = [
  [/^RequestLimitExceeded$|RateExceeded$|^Throttling/, 'throttled'],
  [/^(UnauthorizedOperation|AuthFailure|AccessDenied|OptInRequired)/, 'denied'],
  [/^Invalid(Volume|Snapshot)(ID|Id)?\.(NotFound|Malformed)$/, 'missing'],
  [/LimitExceeded$|^MaxIOPSLimit|^InsufficientVolumeCapacity$/, 'full'],
  [/^(Invalid|Unknown|Unsupported|Missing|Incorrect|IdempotentParameterMismatch)/, 'invalid'],
];

const REFUSALS: Record<string, EbsRefusal['code']> = {
  VolumeInUse: 'in-use',
  IncorrectState: 'wrong-state',
  IncorrectInstanceState: 'wrong-state',
  'InvalidVolume.ZoneMismatch': 'wrong-zone',
  AttachmentLimitExceeded: 'attachment-limit',
  'InvalidDevice.InUse': 'device-in-use',
  'InvalidAttachment.NotFound': 'not-attached',
  'InvalidInstanceID.NotFound': 'no-instance',
};

function decline(error: Error): never {
  const [, code] = DECLINES.find(([names]) => names.test(error.name)) ?? [];
  // EC2 follows a refusal with kilobytes that only STS can decode.
  throw code ? new Declined(code, error.message.replace(/ Encoded authorization failure message:.*/s, '')) : error;
}

function refusalOf(error: Error): EbsRefusal {
  // A device name in use has no code of its own in practice.
  const isTaken = error.name === 'InvalidParameterValue' && error.message.includes('is already in use');
  const code = isTaken ? 'device-in-use' : REFUSALS[error.name];
  return code ? { code, message: error.message } : decline(error);
}

const nothing = () => undefined;

export class Ec2Ebs implements Ebs {
  private readonly client: EC2Client;
  /** For the calls that have no token: a refusal of a second try would hide that the first had arrived. */
  private readonly once: EC2Client;

  constructor(
    settings: ClientSettings,
    private readonly cluster: string,
  ) {
    this.client = new EC2Client(settings);
    this.once = new EC2Client({ ...settings, maxAttempts: 1 });
  }

  async create(volume: NewEbsVolume): Promise<EbsVolume> {
    const Tags = tagList(this.cluster, volume.name, volume.tags);
    const command = new CreateVolumeCommand({
      ClientToken: clientToken(this.cluster, volume.token),
      AvailabilityZone: volume.zone,
      Size: volume.sizeGiB,
      VolumeType: volume.type ?? 'gp3',
      Iops: volume.iops,
      Throughput: volume.throughput,
      Encrypted: volume.encrypted ?? true,
      KmsKeyId: volume.kmsKeyId,
      SnapshotId: volume.snapshotId,
      TagSpecifications: [{ ResourceType: 'volume', Tags }],
    });
    return this.toVolume({ ...(await this.client.send(command).catch(decline)), Tags });
  }

  async describe(id: string): Promise<EbsVolume | undefined> {
    const command = new DescribeVolumesCommand({ VolumeIds: [id] });
    const [found] = (await this.client.send(command).catch(decline).catch(unlessMissing))?.Volumes ?? [];
    return found && found.State !== 'deleted' ? this.toVolume(found) : undefined;
  }

  attach(VolumeId: string, InstanceId: string, Device: string): Promise<EbsRefusal | undefined> {
    return this.once.send(new AttachVolumeCommand({ VolumeId, InstanceId, Device })).then(nothing, refusalOf);
  }

  /** The instance is always named, so that a late call cannot take the volume from its next host. */
  detach(
    VolumeId: string,
    InstanceId: string,
    { device, force }: Parameters<Ebs['detach']>[2] = {},
  ): Promise<EbsRefusal | undefined> {
    return this.once
      .send(new DetachVolumeCommand({ VolumeId, InstanceId, Device: device, Force: force }))
      .then(nothing, refusalOf);
  }

  async delete(VolumeId: string): Promise<EbsRefusal | undefined> {
    const deleting = this.client.send(new DeleteVolumeCommand({ VolumeId })).then(nothing, refusalOf);
    // A volume that is gone has no tag, so IAM may refuse before EC2 says that it is missing.
    const outcome = await deleting.catch(unlessMissing).catch((error: Error) => error);
    if (!outcome || ((await this.describe(VolumeId))?.state ?? 'deleting') === 'deleting') return undefined;
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }

  async instance(id: string): Promise<Instance | undefined> {
    const command = new DescribeInstancesCommand({ InstanceIds: [id] });
    const reply = await this.client
      .send(command)
      .catch((error: Error) => (error.name.startsWith('InvalidInstanceID.') ? undefined : decline(error)));
    const found = reply?.Reservations?.[0]?.Instances?.[0];
    if (!found) return undefined;
    return {
      state: found.State?.Name ?? 'pending',
      zone: found.Placement?.AvailabilityZone ?? '',
      devices: found.BlockDeviceMappings?.flatMap(({ DeviceName }) => DeviceName ?? []) ?? [],
    };
  }

  async snapshot({ token, volumeId, name, tags }: Parameters<Ebs['snapshot']>[0]): Promise<EbsSnapshot> {
    const mark = clientToken(this.cluster, token);
    const [known] = await this.findSnapshots({ Name: `tag:${TOKEN_TAG}`, Values: [mark] });
    if (known) return known;
    const Tags = tagList(this.cluster, name, { ...tags, [TOKEN_TAG]: mark });
    const command = new CreateSnapshotCommand({
      VolumeId: volumeId,
      TagSpecifications: [{ ResourceType: 'snapshot', Tags }],
    });
    return this.toSnapshot({ ...(await this.once.send(command).catch(decline)), Tags });
  }

  snapshots(id?: string): Promise<EbsSnapshot[]> {
    return this.findSnapshots(id ?? { Name: `tag:${CLUSTER_TAG}`, Values: [this.cluster] });
  }

  async deleteSnapshot(SnapshotId: string): Promise<void> {
    if ((await this.snapshots(SnapshotId)).length === 0) return;
    await this.client.send(new DeleteSnapshotCommand({ SnapshotId })).catch(decline).catch(unlessMissing);
  }

  /** Without `OwnerIds`, a filter would search every public snapshot too. */
  private async findSnapshots(by: string | Filter): Promise<EbsSnapshot[]> {
    const query =
      typeof by === 'string' ? { SnapshotIds: [by] } : { OwnerIds: ['self'], Filters: [by], MaxResults: 1000 };
    const found: Snapshot[] = [];
    const read = async () => {
      for await (const page of paginateDescribeSnapshots({ client: this.client }, query))
        found.push(...(page.Snapshots ?? []));
    };
    await read().catch(decline).catch(unlessMissing);
    return found.map((each) => this.toSnapshot(each));
  }

  private toSnapshot({
    SnapshotId = '',
    VolumeId = '',
    Tags,
    State,
    VolumeSize = 0,
    StartTime,
  }: Snapshot): EbsSnapshot {
    const tagged = readTags(this.cluster, Tags);
    return {
      ...tagged,
      id: SnapshotId,
      volumeId: VolumeId,
      name: tagged.tags.Name ?? '',
      state: State === 'completed' || State === 'error' ? State : 'pending',
      sizeGiB: VolumeSize,
      createdAt: StartTime?.getTime() ?? 0,
    };
  }

  private toVolume(volume: Volume): EbsVolume {
    return {
      id: volume.VolumeId ?? '',
      state: volume.State ?? 'creating',
      zone: volume.AvailabilityZone ?? '',
      sizeGiB: volume.Size ?? 0,
      type: volume.VolumeType ?? '',
      encrypted: volume.Encrypted ?? false,
      snapshotId: volume.SnapshotId || undefined,
      multiAttach: volume.MultiAttachEnabled ?? false,
      attachments: (volume.Attachments ?? []).flatMap(({ InstanceId = '', Device = '', State = 'attaching' }) =>
        State === 'detached' ? [] : { instanceId: InstanceId, device: Device, state: State },
      ),
      ...readTags(this.cluster, volume.Tags),
    };
  }
}
