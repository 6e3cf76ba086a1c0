import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { systemClock as clock } from '../runtime/clock.ts';
import { systemRandom as random } from '../runtime/random.ts';
import { type AwsAccess, awsAccess } from './aws/access.ts';
import { awaitSpotNotice, instanceAttributes } from './aws/instance.ts';
import { InstanceMetadata } from './aws/metadata.ts';
import { shipperFor } from './cloudwatch/start.ts';
import type { AgentDeps } from './deps.ts';
import { keepCpuBalanced } from './drivers/cpu-balance.ts';
import type { Driver } from './drivers/driver.ts';
import { DRIVERS } from './drivers/list.ts';
import { HOOKS } from './hooks.ts';
import { localDisks } from './host/disks.ts';
import { fingerprinter } from './host/fingerprint.ts';
import { localHost } from './host/host.ts';
import { StateFiles } from './host/state-files.ts';
import { type Log, logToStderr, messageOf } from './log.ts';
import { type MetadataBar, setUpMetadataBar } from './metadata-bar/bar.ts';
import { behindFirewall } from './metadata-bar/barred-driver.ts';
import { NodeAgent } from './node.ts';
import { perform } from './relay/actions.ts';
import { Archive } from './relay/archive.ts';
import { keepMarkingLogs } from './relay/log-marker.ts';
import { Relay } from './relay/relay.ts';
import { Sessions } from './session/sessions.ts';
import { loadSettings, type Settings, type SettingsSource } from './settings/settings.ts';
import { descendsFromAgent } from './shim/descent.ts';
import { Doorbell } from './sync/doorbell.ts';
import { Link } from './sync/link.ts';
import { HttpTransport } from './sync/transport.ts';
import { vaultClient } from './vault/client.ts';
import { VaultFingerprint } from './vault/fingerprint.ts';
import type { VaultCluster } from './vault/session.ts';
import { volumeSupport } from './volume/support.ts';
import { Waits } from './waits.ts';

/** How soon a log file that rotation has closed is sent to the archive. */
const ARCHIVE_INTERVAL_MS = 5000;

/** An outage must not keep the agent from exiting. */
const LAST_ARCHIVE_MS = 3000;

/** Tasks inherit this, and it sets the modes of their logs and artifacts, however the agent was started. */
const UMASK = 0o022;

export interface AgentOptions extends SettingsSource {
  log?: Log;
}

export interface Agent {
  readonly nodeId: string;
  /** Settles at the first successful sync. */
  readonly ready: Promise<void>;
  /** Whether a process of this host belongs to one of the node's tasks. */
  runs(pid: number): Promise<boolean>;
  /** Stops the agent. Its tasks run on unless `tasks` is set. */
  stop(options?: { tasks?: boolean }): Promise<void>;
}

/** Connects the agent's logic to this host and the network. Throws a readable error on bad settings. */
export async function startAgent({ log = logToStderr, ...source }: AgentOptions): Promise<Agent> {
  const settings = await loadSettings(source, process.env);
  process.umask(UMASK);
  const store = new StateFiles(settings.dataDir);
  const abort = new AbortController();
  setMaxListeners(0, abort.signal);
  abort.signal.addEventListener('abort', () => store.unlock());
  try {
    return await assemble(settings, store, log, abort);
  } catch (error) {
    abort.abort();
    throw error;
  }
}

async function assemble(settings: Settings, store: StateFiles, log: Log, abort: AbortController): Promise<Agent> {
  const { signal } = abort;
  const { dataDir } = store;
  const { address, client } = settings;
  const { ec2 } = settings.drover;
  const metadata = ec2 && new InstanceMetadata(ec2.metadata_url);
  const aws = awsAccess(ec2?.metadata_url);
  const role = metadata && { aws, region: async () => ec2?.region ?? metadata.require('placement/region') };
  const vaults = new Map(settings.vault.map((each) => [each.name, { settings: each, call: vaultClient(each) }]));
  const transport = new HttpTransport(address, { token: settings.joinToken, role }, signal);
  const link = await Link.open({ transport, store, random, log });
  const archive = new Archive(link, dataDir, log);

  const allocations = () => node.allocations.values();
  const shipper = await shipperFor(settings.drover, { aws, region: role?.region, allocations, log });

  const warnings = [...settings.warnings];
  const shared = { dataDir, ownerId: link.identity.ownerId, log, warn: (text: string) => void warnings.push(text) };
  // Metadata is read first: a wrong `ec2` block then stops the agent before it has touched the firewall.
  const ofInstance = metadata && (await instanceAttributes(metadata));
  const metadataBar = await setUpMetadataBar(settings, shared);
  const plugins = loadPlugins(settings, aws, metadataBar, vaults, shared, signal);
  const ofVaults = [...vaults.values()].map((cluster) => new VaultFingerprint(cluster, dataDir));
  await Promise.all(ofVaults.map((each) => each.start(clock, signal)));
  const zone = ofInstance?.['platform.aws.placement.availability-zone'];
  const volumes = volumeSupport(settings.drover.volumes, zone, shared);
  const ofHost = fingerprinter(settings, dataDir, { ...ofInstance, ...metadataBar.attributes }, warnings);
  const fingerprint = () => ({
    ...[...ofVaults, ...(shipper ? [shipper] : [])].reduce((found, each) => each.addTo(found), ofHost()),
    volumeHost: volumes?.host,
  });
  for (const warning of fingerprint().warnings) log('warn', warning);
  const deps: AgentDeps = {
    ...plugins,
    clock,
    random,
    log,
    transport,
    store,
    host: localHost(settings, dataDir, fingerprint, metadataBar.connections),
    disks: localDisks(dataDir),
    mounter: volumes?.mounter,
    archive: async (task) => void (await archive.send(task, 'all')),
    hasUnsentLogs: (allocation) => shipper?.needs(allocation, clock.now()) ?? false,
    limits: {
      maxKillTimeoutMs: client.max_kill_timeout,
      maxAllocations: client.gc_max_allocs,
      collectEveryMs: client.gc_interval,
    },
  };

  const sessions = new Sessions(dataDir, !client.disable_remote_exec, log);
  const relay = new Relay(link, (request) => perform(node, { dataDir, sessions }, request), log);
  const doorbell = new Doorbell({
    controlPlane: address,
    secret: () => link.identity.secret,
    aws,
    clock,
    log,
    onRing: () => node.loop.nudge(),
    onPoll: (worked) => node.loop.hearsRings(worked),
  });
  const node: NodeAgent = await NodeAgent.start(deps, link, (reply) => {
    doorbell.listenAt(reply.doorbell);
    relay.take(reply.requests);
    relay.decline(reply.unknown.requests);
  });
  sessions.clearEarlier((allocId, name) => node.find(allocId)?.tasks.find(({ record }) => record.name === name));
  if (metadata)
    void awaitSpotNotice(metadata, clock, log, signal).then((drain) => drain && node.loop.requestDrain(drain));
  if (metadataBar.firewall) void keepCpuBalanced(clock, log, signal);
  void keepArchiving(archive, node, signal);
  void keepMarkingLogs(allocations, clock, signal);
  void shipper?.run(clock, signal);

  return {
    get nodeId() {
      return link.identity.nodeId;
    },
    ready: node.loop.waits.until(() => node.loop.hasSynced).then(() => undefined),
    async runs(pid) {
      if (descendsFromAgent(dataDir, pid)) return true;
      return (await Promise.all([...deps.drivers.values()].map((driver) => driver.runs?.(pid)))).includes(true);
    },
    async stop({ tasks = false } = {}) {
      if (signal.aborted) return;
      await sessions.stop();
      if (tasks) await node.stopTasks();
      await node.halt();
      // The host may be shutting down, and with it the only copy of what running tasks have logged.
      const sending = Promise.all([archive.catchUp(allocations(), 'all'), shipper?.catchUp(signal)]);
      await new Waits(clock).within(LAST_ARCHIVE_MS, sending);
      doorbell.listenAt(undefined);
      abort.abort();
    },
  };
}

async function keepArchiving(archive: Archive, node: NodeAgent, signal: AbortSignal): Promise<void> {
  for (;;) {
    await clock.sleep(ARCHIVE_INTERVAL_MS, signal);
    if (signal.aborted) return;
    await archive.catchUp(node.allocations.values(), 'rotated');
  }
}

function loadPlugins(
  { address, client, plugins, loopback: isDev }: Settings,
  aws: AwsAccess,
  metadataBar: MetadataBar,
  vaults: ReadonlyMap<string, VaultCluster>,
  shared: { dataDir: string; ownerId: string; log: Log; warn(message: string): void },
  signal: AbortSignal,
): Pick<AgentDeps, 'drivers' | 'hooks'> {
  const { options, artifact, template } = client;
  const { firewall } = metadataBar;
  const named = (option: string) =>
    options[option]
      ?.split(',')
      .map((name) => name.trim())
      .filter(Boolean) ?? [];
  const [allowed, denied] = [named('driver.allowlist'), named('driver.denylist')];
  const drivers = new Map<string, Driver>();
  for (const name of plugins.keys())
    if (!DRIVERS.has(name)) shared.warn(`plugin "${name}" is not one that Drover has, and is ignored`);
  for (const [name, create] of DRIVERS) {
    if (denied.includes(name) || (allowed.length > 0 && !allowed.includes(name))) continue;
    const config = plugins.get(name) ?? {};
    const driver = blaming(`plugin "${name}"`, () => create({ ...shared, options, config, firewall }));
    drivers.set(name, firewall ? behindFirewall(driver, firewall) : driver);
  }
  const node = { address, dataDir: shared.dataDir, log: shared.log, signal };
  return {
    drivers,
    hooks: HOOKS.map((create) =>
      blaming('client', () => create({ node, artifact, template, aws, metadataBar, vaults, isDev, warn: shared.warn })),
    ),
  };
}

function blaming<T>(block: string, create: () => T): T {
  try {
    return create();
  } catch (error) {
    throw new Error(
      `bad settings in ${block}: ${error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)}`,
    );
  }
}
