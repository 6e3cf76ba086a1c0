import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { LOCAL_ZONE, type VolumeHost } from '../../model/volume-mount.ts';
import type { Log } from '../log.ts';
import type { Settings } from '../settings/settings.ts';
import { SYSTEM_PATH } from '../shim/command.ts';
import { readText } from '../shim/processes.ts';
import { type LocalHost, localLayout } from './layout.ts';
import type { Mounter } from './mounter.ts';

/** Most Nitro instances have 28 attachments. This leaves three: the root volume, the network interface, and a spare. */
const NITRO_ATTACHMENTS = 25;
const CONTROLLERS = '/sys/class/nvme';

/** What a node can do with volumes. */
export interface VolumeSupport {
  host: VolumeHost;
  mounter: Mounter;
}

interface Node {
  dataDir: string;
  ownerId: string;
  log: Log;
}

/** Loads the mounter when the first volume comes. */
function deferred(load: () => Promise<Mounter>): Mounter {
  let loading: Promise<Mounter> | undefined;
  const loaded = () => (loading ??= load());
  return {
    find: async (use) => (await loaded()).find(use),
    isBlank: async (use) => (await loaded()).isBlank(use),
    format: async (use) => (await loaded()).format(use),
    mount: async (use, owner) => (await loaded()).mount(use, owner),
    unmount: async (use) => (await loaded()).unmount(use),
  };
}

function ofInstance(zone: string, limit: number | undefined, { dataDir, log }: Node): VolumeSupport {
  const has = (tool: string) => SYSTEM_PATH.split(':').some((directory) => existsSync(`${directory}/${tool}`));
  const controllers = existsSync(CONTROLLERS) ? readdirSync(CONTROLLERS) : [];
  const stores = controllers.filter((name) => !readText(`${CONTROLLERS}/${name}/serial`).startsWith('vol'));
  // A Xen instance, such as a t2, has no serials by which to tell its volumes apart.
  const isNitro = stores.length < controllers.length;
  const providers = [...(isNitro && has('blkid') ? ['ebs'] : []), ...(has('mount.efs') ? ['efs'] : [])];
  // Each disk of the instance store takes an attachment too.
  const maxAttachments = isNitro ? (limit ?? Math.max(0, NITRO_ATTACHMENTS - stores.length)) : 0;
  return {
    host: { providers, zone, maxAttachments },
    mounter: deferred(async () => new (await import('./host-mounter.ts')).HostMounter(dataDir, log)),
  };
}

/** Makes the node known to the embedded provider, as an instance that lasts as long as its data directory. */
function ofLocalNode(written: string, facts: Omit<LocalHost, 'mark'>, { dataDir, ownerId }: Node): VolumeSupport {
  if (!existsSync(written))
    throw new Error(
      `drover.volumes.directory: ${written} does not exist; name "volumes" in drover dev's data directory`,
    );
  const directory = realpathSync(written);
  const localInstance = `i-${ownerId.replaceAll('-', '').slice(0, 17)}`;
  const [mark, file] = [`${dataDir}/client/${localInstance}`, localLayout(directory).host(localInstance)];
  writeFileSync(mark, '');
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, JSON.stringify({ ...facts, mark: relative(directory, mark) } satisfies LocalHost));
  renameSync(`${file}.new`, file);
  return {
    host: { providers: ['ebs', 'efs'], ...facts, localInstance },
    mounter: deferred(async () => new (await import('./local-mounter.ts')).LocalMounter(directory, localInstance)),
  };
}

/** Undefined for a node that is neither an instance on which the agent is root, nor one of `drover dev`'s. */
export function volumeSupport(
  { directory, zone, max_attachments: limit }: Settings['drover']['volumes'],
  instanceZone: string | undefined,
  node: Node & { warn(message: string): void },
): VolumeSupport | undefined {
  if (directory)
    return ofLocalNode(directory, { zone: zone ?? LOCAL_ZONE, maxAttachments: limit ?? NITRO_ATTACHMENTS }, node);
  if (zone) node.warn('the setting drover.volumes.zone has no effect without drover.volumes.directory');
  return instanceZone && process.getuid?.() === 0 ? ofInstance(instanceZone, limit, node) : undefined;
}
