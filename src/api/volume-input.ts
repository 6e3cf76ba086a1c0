import { z } from 'zod';
import { fsTypeIn } from '../control/volumes/parameters.ts';
import {
  ACCESS_MODES,
  isSingleNode,
  providerNamed,
  VOLUME_ID,
  VOLUME_ID_RULE,
  type VolumeSpec,
} from '../model/volume.ts';
import { FILE_SYSTEMS, mountFlagProblem, type VolumeProvider } from '../model/volume-mount.ts';
import type { HttpRequest } from './http.ts';
import { bodyOf, entries, fields, invalid, meta, unsupported, words } from './input.ts';

/** The body of `volume create` and `volume register`, as Nomad's clients send it. */

/** The keys under which CSI drivers name a zone. */
const ZONE_KEYS = ['topology.ebs.csi.aws.com/zone', 'topology.kubernetes.io/zone'];
const MAX_LISTED = 32;

const list = <T>(item: z.ZodType<T>) => z.array(item).max(MAX_LISTED).default([]);
const bytes = z.number().min(0).max(Number.MAX_SAFE_INTEGER).default(0);
const Topologies = list(
  fields({ Segments: entries(z.string().regex(/^[\w.-]{1,64}$/, 'expected the name of a zone')) }),
);

const Written = fields({
  ID: z.string('it is missing').regex(VOLUME_ID, `expected ${VOLUME_ID_RULE}`),
  Name: z.string().max(255).default(''),
  Namespace: words,
  ExternalID: z.string().max(512).default(''),
  PluginID: z.string('it is missing').max(128),
  SnapshotID: z
    .string()
    .regex(/^(snap-[0-9a-f]{8,17})?$/, "expected a snapshot's ID, such as snap-0123456789abcdef0")
    .default(''),
  CloneID: unsupported('cloning is not supported; take a snapshot, and give it as snapshot_id'),
  RequestedCapacityMin: bytes,
  RequestedCapacityMax: bytes,
  RequestedCapabilities: list(
    fields({ AccessMode: z.enum(ACCESS_MODES), AttachmentMode: z.enum(['file-system', 'block-device']) }),
  ),
  MountOptions: fields({ FSType: words, MountFlags: list(z.string().max(256)) }).prefault({}),
  RequestedTopologies: fields({ Required: Topologies, Preferred: Topologies }).prefault({}),
  Parameters: meta,
  Context: meta,
  Secrets: unsupported("the built-in providers take no secrets: they use the cluster's own role"),
});
type Written = z.infer<typeof Written>;

const Body = fields({ Volumes: z.tuple([Written], 'expected a list of one volume') });

export function providerOf(pluginId: string): VolumeProvider {
  const provider = providerNamed(pluginId);
  if (provider) return provider;
  throw invalid(
    `plugin_id: Drover runs no CSI plugin, and ${JSON.stringify(pluginId)} names neither of its providers. Use an ID with the word ebs or efs in it, such as aws-ebs0`,
  );
}

function zonesIn(topologies: Written['RequestedTopologies']['Required'], provider: VolumeProvider): string[] {
  return topologies.flatMap(({ Segments }) =>
    Segments.map(([key, zone]) => {
      if (provider === 'efs') throw invalid('topology_request: an EFS volume can be mounted in every zone');
      if (!ZONE_KEYS.includes(key))
        throw invalid(`topology_request: the segment ${JSON.stringify(key)} is not known; use ${ZONE_KEYS[0]}`);
      return zone;
    }),
  );
}

function modesOf(
  { RequestedCapabilities }: Written,
  provider: VolumeProvider,
  warnings: string[],
): VolumeSpec['accessModes'] {
  const mounted = RequestedCapabilities.filter(({ AttachmentMode }) => AttachmentMode === 'file-system');
  const modes = [...new Set(mounted.map(({ AccessMode }) => AccessMode))];
  if (modes.length === 0)
    throw invalid('capability: a volume needs one with attachment_mode = "file-system"; block-device is not supported');
  if (mounted.length < RequestedCapabilities.length)
    warnings.push('the block-device capability has no effect: jobs can mount only a file system');
  const shared = provider === 'ebs' && modes.find((mode) => !isSingleNode(mode));
  if (shared) throw invalid(`capability: an EBS volume is on one node at a time, so it cannot be ${shared}; use EFS`);
  return modes;
}

function checkOptions({ provider, fsType, mountFlags, capacity }: VolumeSpec): void {
  if (fsType && provider === 'efs')
    throw invalid('mount_options.fs_type: an EFS volume has no other type of file system');
  if (fsType && !FILE_SYSTEMS.some((each) => each === fsType))
    throw invalid(`mount_options.fs_type: ${JSON.stringify(fsType)} is not supported; use ${FILE_SYSTEMS.join(', ')}`);
  const [problem] = mountFlags.flatMap((flag) => mountFlagProblem(flag, provider) ?? []);
  if (problem) throw invalid(`mount_options.mount_flags: ${problem}`);
  if (capacity.max && capacity.max < capacity.min) throw invalid('capacity_max: it is less than capacity_min');
}

/** What the file says that the verb does not act on. A file that Nomad takes for both verbs is taken for both. */
function idleIn(written: Written, provider: VolumeProvider, verb: 'create' | 'register'): string[] {
  if (verb === 'create' && written.ExternalID)
    throw invalid('external_id: "volume create" makes a new disk; use "volume register" for one that exists');
  if (verb === 'register' && !written.ExternalID)
    throw invalid('external_id: "volume register" needs one; "volume create" makes a new disk');
  if (provider === 'efs' && written.SnapshotID) throw invalid('snapshot_id: EFS has no snapshots');
  const context = written.Context.filter(([key, value]) => !(key === 'encryptInTransit' && value === 'true'));
  return [
    ...context.map(([key]) => `context.${key} has no effect`),
    ...(verb === 'register' && written.Parameters.length > 0 ? ['parameters do not change a disk that exists'] : []),
    ...(verb === 'register' && written.SnapshotID ? ['snapshot_id does not change a disk that exists'] : []),
    ...(provider === 'efs' && (written.RequestedCapacityMin || written.RequestedCapacityMax)
      ? ['capacity has no effect: EFS grows as needed']
      : []),
  ];
}

export function volumeIn(request: HttpRequest, namespace: string, verb: 'create' | 'register') {
  const [written] = bodyOf(request, Body).Volumes;
  const provider = providerOf(written.PluginID);
  const warnings = idleIn(written, provider, verb);
  const { Required, Preferred } = written.RequestedTopologies;
  const spec: VolumeSpec = {
    ...{ namespace, provider, id: written.ID, name: written.Name || written.ID, pluginId: written.PluginID },
    externalId: written.ExternalID || undefined,
    snapshotId: written.SnapshotID || undefined,
    accessModes: modesOf(written, provider, warnings),
    mountFlags: written.MountOptions.MountFlags,
    parameters: written.Parameters.toSorted(([a], [b]) => (a < b ? -1 : 1)),
    capacity: { min: written.RequestedCapacityMin, max: written.RequestedCapacityMax },
    zones: { required: zonesIn(Required, provider), preferred: zonesIn(Preferred, provider) },
  };
  spec.fsType = written.MountOptions.FSType || fsTypeIn(spec);
  checkOptions(spec);
  return { spec, warnings };
}
