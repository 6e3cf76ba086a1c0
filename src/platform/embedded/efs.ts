import type { Clock } from '../../runtime/clock.ts';
import { Declined } from '../outside.ts';
import { type Efs, type EfsVolume, type NewAccessPoint, splitEfsId, type Tags } from '../volumes.ts';
import { idFor, ownTags, type VolumeDelays } from './ebs.ts';
import { decode, encode, type Store } from './store.ts';
import type { VolumeMedia } from './volume-media.ts';

/** The one file system of an embedded cluster. */
export const LOCAL_FILE_SYSTEM = 'fs-00000000';

const ACCESS_POINTS = 'efs/access-points/';
/** EFS takes a root directory of at most four parts and 100 characters, none of which begins with a dot. */
const ROOT_DIRECTORY = /^(?=.{1,100}$)(\/|(\/(?!\.)[^$#<>;`|&?{}^*/\n]+){1,4})$/;

interface AccessPoint {
  readyAt: number;
  tags: Tags;
}

export class EmbeddedEfs implements Efs {
  constructor(
    private readonly store: Store,
    private readonly media: VolumeMedia,
    private readonly clock: Clock,
    private readonly delays: VolumeDelays,
  ) {}

  async create({
    token,
    fileSystemId = LOCAL_FILE_SYSTEM,
    path,
    mode,
    name,
    tags,
  }: NewAccessPoint): Promise<EfsVolume> {
    if (fileSystemId !== LOCAL_FILE_SYSTEM)
      throw new Declined('missing', `File system '${fileSystemId}' does not exist`);
    if (!ROOT_DIRECTORY.test(path)) throw new Declined('invalid', `The root directory '${path}' is not valid`);
    if (!/^[0-7]{3,4}$/.test(mode)) throw new Declined('invalid', `The permissions '${mode}' are not valid`);
    const id = idFor('fsap', token);
    await this.media.share(id, fileSystemId, path, Number.parseInt(mode, 8));
    const made: AccessPoint = { readyAt: this.clock.now() + this.delays.createMs, tags: ownTags(name, tags) };
    await this.store.commit(() => (this.read(id) ? [] : [{ key: ACCESS_POINTS + id, value: encode(made) }]));
    return this.view(`${fileSystemId}::${id}`, this.read(id) ?? made);
  }

  async describe(id: string): Promise<EfsVolume | undefined> {
    const { fileSystemId, accessPointId } = splitEfsId(id);
    if (fileSystemId !== LOCAL_FILE_SYSTEM) return undefined;
    if (!accessPointId) return { id, state: 'available', tags: ownTags('local') };
    const found = this.read(accessPointId);
    return found && this.view(id, found);
  }

  async delete(id: string): Promise<void> {
    const accessPointId = splitEfsId(id).accessPointId;
    if (!accessPointId) throw new Declined('invalid', `${id} is no access point, and Drover deletes no file system`);
    await this.media.unshare(accessPointId);
    await this.store.commit(() => [{ key: ACCESS_POINTS + accessPointId }]);
  }

  private read(id: string): AccessPoint | undefined {
    const bytes = this.store.get(ACCESS_POINTS + id);
    return bytes && decode<AccessPoint>(bytes);
  }

  private view(id: string, { readyAt, tags }: AccessPoint): EfsVolume {
    return { id, tags, state: this.clock.now() < readyAt ? 'creating' : 'available' };
  }
}
