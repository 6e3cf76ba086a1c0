import { didYouMean } from '../../model/job/suggest.ts';
import { GIB, NAMESPACE_TAG, type Volume, type VolumeSpec } from '../../model/volume.ts';
import { EBS_SIZES, type EbsType, type NewAccessPoint, type NewEbsVolume } from '../../platform/volumes.ts';
import { Rejection } from '../rejection.ts';

/** A volume file's `parameters` and capacity, by the names that AWS's CSI drivers give them. */

/** What the EBS driver makes when no capacity is asked for. */
const DEFAULT_GIB = 100;
const FS_TYPE_KEYS = ['fsType', 'csi.storage.k8s.io/fstype'];
const EBS_KEYS = ['type', 'iops', 'iopsPerGB', 'throughput', 'encrypted', 'kmsKeyId', ...FS_TYPE_KEYS];
const EFS_KEYS = [
  'provisioningMode',
  'fileSystemId',
  'directoryPerms',
  'uid',
  'gid',
  'basePath',
  'gidRangeStart',
  'gidRangeEnd',
];
const TAG_KEY = /^tagSpecification/i;

const bad = (key: string, problem: string) => new Rejection('invalid', `parameters.${key}: ${problem}`);

/** Reads parameters in any letter case, as the drivers do. */
function reader({ parameters }: VolumeSpec) {
  const text = (key: string) => parameters.find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1];
  const matching = (key: string, pattern: RegExp, expected: string) => {
    const value = text(key);
    if (value !== undefined && !pattern.test(value)) throw bad(key, `expected ${expected}`);
    return value;
  };
  const whole = (key: string) => {
    const value = matching(key, /^\d{1,9}$/, 'a whole number');
    return value === undefined ? undefined : Number(value);
  };
  return { text, matching, whole };
}

function checkKeys({ parameters, provider }: VolumeSpec, known: readonly string[]): void {
  for (const [key] of parameters) {
    if (known.some((each) => each.toLowerCase() === key.toLowerCase()) || (provider === 'ebs' && TAG_KEY.test(key)))
      continue;
    throw bad(
      key,
      `not supported for ${provider.toUpperCase()}${didYouMean(key, known) || `; use ${known.join(', ')}`}`,
    );
  }
}

export const fsTypeIn = (spec: VolumeSpec): string | undefined =>
  spec.provider === 'ebs' ? FS_TYPE_KEYS.map(reader(spec).text).find(Boolean) : undefined;

function typeOf(spec: VolumeSpec): EbsType {
  const asked = reader(spec).text('type') ?? 'gp3';
  const type = (Object.keys(EBS_SIZES) as EbsType[]).find((each) => each === asked);
  if (!type) throw bad('type', `expected one of ${Object.keys(EBS_SIZES).join(', ')}`);
  return type;
}

/** The smallest size, in GiB, that meets the file, its type and its snapshot. */
export function sizeFor(spec: VolumeSpec, snapshotGiB = 0): number {
  const { min, max } = spec.capacity;
  const type = typeOf(spec);
  const [least, most] = EBS_SIZES[type];
  const unasked = snapshotGiB || Math.min(DEFAULT_GIB, max ? Math.floor(max / GIB) : DEFAULT_GIB);
  const size = Math.max(least, snapshotGiB, min ? Math.ceil(min / GIB) : unasked);
  if (size > most) throw new Rejection('invalid', `capacity_min: a ${type} volume holds at most ${most} GiB`);
  if (max && size * GIB > max)
    throw new Rejection(
      'invalid',
      `capacity_max: the volume needs ${size} GiB, since EBS counts in whole GiB, from ${Math.max(least, snapshotGiB)} for this one`,
    );
  return size;
}

function tagsOf({ parameters, namespace }: VolumeSpec): Record<string, string> {
  const tags = parameters.flatMap(([key, value]) => {
    if (!TAG_KEY.test(key)) return [];
    const [, name, text] = /^([^=]+)=(.*)$/.exec(value) ?? [];
    if (!name || text === undefined || value.includes('{{')) throw bad(key, 'expected KEY=VALUE, with no template');
    if (/^(drover|aws):/i.test(name)) throw bad(key, 'tags that start with drover: or aws: are reserved');
    return [[name, text]];
  });
  return { ...Object.fromEntries(tags), [NAMESPACE_TAG]: namespace };
}

/** The same volume always gives the same call, so repeating it makes no second disk. */
export function diskFor(volume: Volume): NewEbsVolume {
  checkKeys(volume, EBS_KEYS);
  const { text, matching, whole } = reader(volume);
  const { token, name, zone = '', sizeGiB = 0, snapshotId } = volume;
  const perGiB = whole('iopsPerGB');
  if (perGiB !== undefined && whole('iops') !== undefined) throw bad('iopsPerGB', 'give this or iops, not both');
  return {
    ...{ token, name, zone, sizeGiB, snapshotId },
    type: typeOf(volume),
    iops: perGiB === undefined ? whole('iops') : perGiB * sizeGiB,
    throughput: whole('throughput'),
    encrypted: matching('encrypted', /^(true|false)$/, '"true" or "false"') !== 'false',
    kmsKeyId: text('kmsKeyId'),
    tags: tagsOf(volume),
  };
}

/** The directory's name holds the volume's token, so no file can aim an access point at another team's files. */
export function accessPointFor(volume: Volume): NewAccessPoint {
  checkKeys(volume, EFS_KEYS);
  const { matching, whole } = reader(volume);
  matching('provisioningMode', /^efs-ap$/, '"efs-ap"');
  const base = matching(
    'basePath',
    /^(?=.{0,60}$)\/?(\w[\w.-]*\/?){0,3}$/,
    'at most 3 directories, in 60 plain characters',
  );
  const gid = whole('gid') ?? whole('gidRangeStart') ?? 0;
  if (gid > (whole('gidRangeEnd') ?? gid)) throw bad('gidRangeEnd', `cannot be less than ${gid}`);
  return {
    token: volume.token,
    name: volume.name,
    fileSystemId: matching('fileSystemId', /^fs-[0-9a-f]{8,40}$/, "a file system's ID, such as fs-0123abcd"),
    path: `/${[...(base ?? '').split('/').filter(Boolean), volume.token].join('/')}`,
    uid: whole('uid') ?? gid,
    gid,
    mode: matching('directoryPerms', /^[0-7]{3,4}$/, 'an octal mode, such as "700"') ?? '755',
    tags: { [NAMESPACE_TAG]: volume.namespace },
  };
}
