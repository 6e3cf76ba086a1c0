import {
  AccessPointAlreadyExists,
  CreateAccessPointCommand,
  DeleteAccessPointCommand,
  DescribeAccessPointsCommand,
  DescribeFileSystemsCommand,
  EFSClient,
  type LifeCycleState,
} from '@aws-sdk/client-efs';
import { type DeclineCode, Declined } from '../outside.ts';
import { type Efs, type EfsVolume, type NewAccessPoint, splitEfsId } from '../volumes.ts';
import type { ClientSettings } from './outside.ts';
import { clientToken, readTags, type TagList, tagList, unlessMissing } from './volume-calls.ts';

const DECLINES: Record<string, DeclineCode> = {
  ThrottlingException: 'throttled',
  AccessDeniedException: 'denied',
  FileSystemNotFound: 'missing',
  AccessPointNotFound: 'missing',
  AccessPointLimitExceeded: 'full',
  BadRequest: 'invalid',
  ValidationException: 'invalid',
  IncorrectFileSystemLifeCycleState: 'invalid',
};

function decline(error: Error): never {
  const code = DECLINES[error.name];
  throw code ? new Declined(code, error.message) : error;
}

interface Described {
  FileSystemId?: string | undefined;
  LifeCycleState?: LifeCycleState | undefined;
  Tags?: TagList | undefined;
}

export class AwsEfs implements Efs {
  private readonly client: EFSClient;

  constructor(
    settings: ClientSettings,
    private readonly cluster: string,
    private readonly ownFileSystem: string | undefined,
  ) {
    this.client = new EFSClient(settings);
  }

  async create(accessPoint: NewAccessPoint): Promise<EfsVolume> {
    const { token, name, fileSystemId = this.ownFileSystem, path, uid, gid, mode } = accessPoint;
    if (!fileSystemId)
      throw new Declined(
        'invalid',
        'the cluster has no file system: set efs = true in cluster.toml, or give a fileSystemId',
      );
    const Tags = tagList(this.cluster, name, accessPoint.tags);
    const command = new CreateAccessPointCommand({
      ClientToken: clientToken(this.cluster, token),
      FileSystemId: fileSystemId,
      PosixUser: { Uid: uid, Gid: gid },
      RootDirectory: { Path: path, CreationInfo: { OwnerUid: uid, OwnerGid: gid, Permissions: mode } },
      Tags,
    });
    // EFS answers a repeated token with an error, which names what the first call made.
    const made = await this.client
      .send(command)
      .catch((error: Error) => (error instanceof AccessPointAlreadyExists ? error : decline(error)));
    const id = `${fileSystemId}::${made.AccessPointId}`;
    const found = made instanceof Error ? await this.describe(id) : this.toVolume(id, made);
    return found ?? { id, state: 'creating', ...readTags(this.cluster, Tags) };
  }

  async describe(id: string): Promise<EfsVolume | undefined> {
    const { fileSystemId: FileSystemId, accessPointId: AccessPointId } = splitEfsId(id);
    const describing: Promise<Described[] | undefined> = AccessPointId
      ? this.client.send(new DescribeAccessPointsCommand({ AccessPointId })).then((reply) => reply.AccessPoints)
      : this.client.send(new DescribeFileSystemsCommand({ FileSystemId })).then((reply) => reply.FileSystems);
    const [found] = (await describing.catch(decline).catch(unlessMissing)) ?? [];
    return found?.FileSystemId === FileSystemId ? this.toVolume(id, found) : undefined;
  }

  async delete(id: string): Promise<void> {
    const AccessPointId = splitEfsId(id).accessPointId;
    if (!AccessPointId) throw new Declined('invalid', `${id} is no access point, and Drover deletes no file system`);
    if (!(await this.describe(id))) return;
    await this.client.send(new DeleteAccessPointCommand({ AccessPointId })).catch(decline).catch(unlessMissing);
  }

  private toVolume(id: string, { LifeCycleState: state = 'creating', Tags }: Described): EfsVolume | undefined {
    if (state === 'deleted') return undefined;
    return { id, state: state === 'updating' ? 'available' : state, ...readTags(this.cluster, Tags) };
  }
}
