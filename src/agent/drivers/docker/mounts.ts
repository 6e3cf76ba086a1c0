import { existsSync } from 'node:fs';
import { isAbsolute, posix, resolve } from 'node:path';
import type { DockerConfig, DockerMount } from '../../../model/drivers/docker.ts';
import { EscapeError, makeDirectoryInside, resolveInside } from '../../host/confine.ts';
import { type Mount, PermanentError, type RunSpec } from '../driver.ts';
import { checkOwnDirectories } from '../own-directories.ts';
import type { DockerSettings } from './settings.ts';

const PROPAGATIONS: Record<string, string> = { 'host-to-task': 'rslave', bidirectional: 'rshared' };

export function refuseHostAccess(what: string): never {
  throw new PermanentError(`${what} needs volumes { enabled = true } in this node's docker plugin settings`);
}

/** The real path of a source, which must lie in the allocation's directory unless the node allows host paths. */
async function sourceOf(
  written: string,
  { directories }: RunSpec,
  settings: DockerSettings,
  create: boolean,
): Promise<string> {
  const path = resolve(directories.task, written);
  try {
    const real = await resolveInside(directories.root, path);
    if (create && !existsSync(real)) await (await makeDirectoryInside(directories.root, real)).handle.close();
    return real;
  } catch (error) {
    if (!(error instanceof EscapeError)) throw error;
    return settings.volumes.enabled ? path : refuseHostAccess(`the host path "${written}"`);
  }
}

function bind(source: string, target: string, options: (string | false | undefined)[]): string {
  if (`${source}${target}`.includes(':'))
    throw new PermanentError(`Docker cannot mount "${source}" on "${target}", for the colon`);
  return [source, target, options.filter(Boolean).join(',')].filter(Boolean).join(':');
}

async function volumeOf(
  volume: string,
  spec: RunSpec,
  config: DockerConfig,
  settings: DockerSettings,
): Promise<string> {
  const [written = '', target = '', modes = ''] = volume.split(':');
  const options = modes.split(',');
  if (config.volume_driver && !isAbsolute(written)) {
    return settings.volumes.enabled ? bind(written, target, options) : refuseHostAccess(`the volume "${written}"`);
  }
  const label = !options.some((option) => /^z$/i.test(option)) && settings.volumes.selinuxlabel;
  return bind(await sourceOf(written, spec, settings, true), target, [...options, label]);
}

async function mountOf(mount: DockerMount, spec: RunSpec, settings: DockerSettings): Promise<object> {
  const common = { Type: mount.type, Target: mount.target, ReadOnly: mount.readonly };
  if (mount.type === 'tmpfs')
    return { ...common, TmpfsOptions: { SizeBytes: mount.tmpfs_options?.size, Mode: mount.tmpfs_options?.mode } };
  if (mount.type === 'bind') {
    if (mount.source === '') throw new PermanentError(`the bind mount on "${mount.target}" has no source`);
    return {
      ...common,
      Source: await sourceOf(mount.source, spec, settings, false),
      BindOptions: { Propagation: mount.bind_options?.propagation },
    };
  }
  // A volume outlasts the allocation, and its driver's options can name any path of the host.
  if (!settings.volumes.enabled) refuseHostAccess(`the volume on "${mount.target}"`);
  const { no_copy, labels = [], driver_config: driver } = mount.volume_options ?? {};
  const DriverConfig = driver && { Name: driver.name, Options: Object.fromEntries(driver.options) };
  return {
    ...common,
    Source: mount.source,
    VolumeOptions: { NoCopy: no_copy, Labels: Object.fromEntries(labels), DriverConfig },
  };
}

/** A container's mounts. `files` are the driver's own, and need no permission from the node's settings. */
export async function mountsOf(spec: RunSpec, config: DockerConfig, settings: DockerSettings, files: readonly Mount[]) {
  checkOwnDirectories(spec.directories);
  const { shared, local, secrets } = spec.directories;
  const mounts = [...config.mount, ...config.mounts];
  const taken = [
    ...mounts.map(({ target }) => target),
    ...config.volumes.map((volume) => volume.split(':')[1] ?? ''),
  ].map((each) => posix.resolve(each));
  const own = Object.entries({ '/alloc': shared, '/local': local, '/secrets': secrets }).filter(
    ([target]) => !taken.includes(target),
  );
  return {
    Binds: [
      ...own.map(([target, source]) => bind(source, target, [settings.volumes.selinuxlabel])),
      ...[...spec.mounts, ...files].map((mount) =>
        bind(mount.hostPath, mount.taskPath, [
          mount.readOnly && 'ro',
          PROPAGATIONS[mount.propagation],
          mount.selinuxLabel,
        ]),
      ),
      ...(await Promise.all(config.volumes.map((volume) => volumeOf(volume, spec, config, settings)))),
    ],
    Mounts: await Promise.all(mounts.map((mount) => mountOf(mount, spec, settings))),
    VolumeDriver: config.volume_driver,
  };
}
