import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { capability } from '../../../model/drivers/capabilities.ts';
import { ExecConfig } from '../../../model/drivers/exec.ts';
import { readConfig } from '../../../model/drivers/weak-types.ts';
import { closeOldSecrets, giveSecrets } from '../../host/access.ts';
import { readSettings } from '../../host/known-settings.ts';
import { lookUpUser, type User } from '../../host/users.ts';
import { codeOf, messageOf } from '../../log.ts';
import { type Command, SYSTEM_PATH } from '../../shim/command.ts';
import type { ExecWay } from '../../shim/run.ts';
import { launch, reattach } from '../../shim/shim.ts';
import { type Cgroup, Cgroups } from '../cgroups.ts';
import { type Driver, type DriverFactory, type DriverFingerprint, PermanentError, type RunSpec } from '../driver.ts';
import { processInSandbox, SandboxRun } from './run.ts';
import { findInSandbox, sandboxOf } from './sandbox.ts';

const PROBE_TIMEOUT_MS = 10_000;
/** The only Linux capability that cannot be turned against the host, whose files the task sees. */
const DEFAULT_CAPABILITY = 'net_bind_service';

const NAMESPACES = ['--mount', '--pid', '--ipc', '--net', '--uts'];

const Settings = z.strictObject({ allow_caps: z.array(capability).default([DEFAULT_CAPABILITY]) });

export const exec: DriverFactory = (context) => sandboxDriver('exec', context);

/** A driver that runs an `ExecConfig` in a sandbox, under the settings of the plugin `name`. */
export function sandboxDriver(name: string, { config, dataDir, ownerId, warn }: Parameters<DriverFactory>[0]): Driver {
  const settings = readSettings(`plugin.${name}`, Settings, config, warn);
  const cgroups = new Cgroups(ownerId);
  let found: DriverFingerprint | undefined;
  return {
    filesystem: 'own',
    inheritsEnvironment: true,
    defaultKillSignal: 'SIGINT',

    async fingerprint() {
      if (!found?.healthy) found = await probe(cgroups);
      return found;
    },

    async start(spec) {
      const config = readConfig('exec config', ExecConfig, spec.config, PermanentError);
      const identity = await identityOf(spec, config, settings.allow_caps);
      const sandbox = await sandboxOf(spec, dataDir, config.work_dir || '/');
      const command = [await findInSandbox(config.command, spec), ...config.args];
      giveSecrets(spec.directories, identity.user);
      const cgroup = cgroups.of(spec);
      try {
        cgroup.create(spec.resources);
        const wrapper = [...cgroup.entering(), ...sandbox, ...identity.wrapper];
        const shim = await launch(spec, { ...identity, wrapper, command }, { forExec: besideTask(cgroup, identity) });
        return await new SandboxRun(shim, cgroup).started();
      } catch (error) {
        await cgroup.remove();
        throw error;
      }
    },

    async attach(spec) {
      const cgroup = cgroups.find(spec) ?? cgroups.of(spec);
      // Settings or users that have changed since must not keep the task from being found and stopped.
      const config = ExecConfig.pick({ cap_add: true, cap_drop: true }).loose().safeParse(spec.config).data;
      const identity = config && (await identityOf(spec, config, settings.allow_caps).catch(() => undefined));
      if (identity) closeOldSecrets(spec.directories, identity.user);
      const shim = await reattach(spec, { forExec: besideTask(cgroup, identity) });
      return shim && new SandboxRun(shim, cgroup).started();
    },

    tearDown: (allocation) => cgroups.removeWhere((allocId) => allocId === allocation.allocId),
    sweep: (isLive) => cgroups.removeWhere((allocId) => !isLive(allocId)),
  };
}

async function probe(cgroups: Cgroups): Promise<DriverFingerprint | undefined> {
  if (process.platform !== 'linux') return undefined;
  const unhealthy = (description: string) => ({ healthy: false, description, attributes: {} });
  if (process.getuid?.() !== 0) return unhealthy('exec needs the agent to run as root');
  if (!cgroups.version) return unhealthy('exec needs the memory and cpu cgroup controllers');
  try {
    const args = ['--unshare-pid', '--unshare-ipc', '--ro-bind', '/', '/', '--proc', '/proc', 'setpriv', '--version'];
    await promisify(execFile)('bwrap', args, { env: { PATH: SYSTEM_PATH }, timeout: PROBE_TIMEOUT_MS });
    return { healthy: true, description: 'Healthy', attributes: { 'driver.exec.cgroups': `v${cgroups.version}` } };
  } catch (error) {
    return unhealthy(
      codeOf(error) === 'ENOENT'
        ? 'exec needs bubblewrap to be installed'
        : `bubblewrap does not work here: ${messageOf(error)}`,
    );
  }
}

type Identity = Omit<Command, 'command'> & { user: User };

async function identityOf(
  spec: RunSpec,
  { cap_add, cap_drop }: Pick<ExecConfig, 'cap_add' | 'cap_drop'>,
  allowed: string[],
): Promise<Identity> {
  const user = await lookUpUser(spec.user ?? 'nobody');
  if (user.uid === 0)
    throw new PermanentError("exec does not run tasks as root, who could read all of the host's /etc");
  const isAllowed = (name: string) => allowed.includes('all') || allowed.includes(name);
  const barred = cap_add.filter((name) => !isAllowed(name));
  if (barred.length > 0)
    throw new PermanentError(`cap_add ${barred.join(', ')} needs allow_caps in this node's exec plugin settings`);
  const byDefault =
    isAllowed(DEFAULT_CAPABILITY) && !cap_drop.includes('all') && !cap_drop.includes(DEFAULT_CAPABILITY);
  const granted = ['-all', ...[...(byDefault ? [DEFAULT_CAPABILITY] : []), ...cap_add].map((name) => `+${name}`)].join(
    ',',
  );
  const sets = ['bounding-set', 'inh-caps', 'ambient-caps'].map((set) => `--${set}=${granted}`);
  return {
    wrapper: [
      'setpriv',
      `--reuid=${user.uid}`,
      `--regid=${user.gid}`,
      '--init-groups',
      '--no-new-privs',
      ...sets,
      '--',
    ],
    env: { USER: user.name, LOGNAME: user.name, HOME: '/', TMPDIR: '/tmp', ...spec.env },
    user,
    uid: user.uid,
    cwd: '/',
  };
}

/**
 * A command enters the sandbox by way of bubblewrap's own process, since the task could have moved itself into
 * namespaces of its making.
 */
const besideTask =
  (cgroup: Cgroup, identity: Identity | undefined): ExecWay =>
  (command) => {
    const init = processInSandbox(cgroup, 1);
    if (init === undefined) throw new Error('the task is not running');
    if (!identity) throw new Error("the task's user or capabilities are no longer allowed on this node");
    const entering = ['nsenter', `--target=${init}`, ...NAMESPACES, '--root', '--wd', '--'];
    const wrapper = [...cgroup.entering(), ...entering, ...identity.wrapper];
    return { ...identity, wrapper, command, dev: `/proc/${init}/root/dev` };
  };
