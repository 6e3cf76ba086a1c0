import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { blocksIn, labelledBlocksIn } from '../../jobspec/document.ts';
import { duration, flag, integer, mapOf, text } from '../../model/drivers/weak-types.ts';
import { Fingerprint } from '../../model/fingerprint.ts';
import type { Json } from '../../model/job/field.ts';
import { didYouMean } from '../../model/job/suggest.ts';
import { DYNAMIC_PORTS, parseRanges } from '../../model/port-ranges.ts';
import { DEFAULT_VAULT } from '../../model/vault.ts';
import { enabledVaults, UNUSED_VAULT_KEYS, VAULT_KEYS } from '../../model/vault-settings.ts';
import { VolumeHost } from '../../model/volume-mount.ts';
import { messageOf } from '../log.ts';

const METADATA_URL = 'http://169.254.169.254';
/** More meta would not fit the node's record. */
const MAX_META_BYTES = 64 * 1024;

const OPTIONS = ['driver.allowlist', 'driver.denylist', 'driver.raw_exec.enable', 'env.allowlist', 'env.denylist'];

const NO_SERVERS = 'the control plane is not part of the agent';
const NO_PORT = 'the agent opens no port';
const UNUSED = new Map([
  ...['server', 'acl', 'autopilot', 'region', 'sentinel', 'keyring'].map((key) => [key, NO_SERVERS] as const),
  ...['bind_addr', 'addresses', 'advertise', 'ports', 'tls', 'ui', 'limits'].map((key) => [key, NO_PORT] as const),
  ...['servers', 'server_join'].map((key) => [`client.${key}`, 'set drover.address instead'] as const),
  ['consul', 'Drover has a catalogue of its own'],
  ...UNUSED_VAULT_KEYS,
  ['disable_update_check', 'Drover never checks for updates'],
]);

/** Blocks that repeat add up, as in Nomad. */
function merged(value: unknown): unknown {
  const bodies = blocksIn(value as Json);
  if (!bodies) return value;
  const entries = new Map<string, Json>();
  for (const [key, each] of bodies.flatMap(Object.entries)) {
    const [earlier, later] = [entries.has(key) && blocksIn(entries.get(key)), blocksIn(each)];
    if (each !== null) entries.set(key, earlier && later ? [...earlier, ...later] : each);
  }
  return Object.fromEntries(entries);
}

/** `vault` blocks add up only with those of the same `name`. */
function byName(value: unknown): unknown {
  const bodies = blocksIn(value as Json);
  if (!bodies) return value;
  const names = bodies.map((each) => each.name ?? DEFAULT_VAULT);
  return [...new Set(names)].map((name) => bodies.filter((_, at) => names[at] === name));
}

const body = z.preprocess(merged, z.record(z.string(), z.unknown())).prefault({});
const strings = mapOf(text).transform((map) => Object.fromEntries(map));
const labelled = <T extends z.ZodType>(item: T) =>
  z
    .preprocess(
      (value) => {
        const blocks = labelledBlocksIn(value as Json);
        return blocks ? new Map(blocks) : value;
      },
      z.map(z.string(), item, 'must be blocks with a label'),
    )
    .transform((map) => [...map])
    .prefault([]);

const ranges = text.prefault('').transform((value, context) => {
  try {
    return parseRanges(value);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});
const absolutePath = text.refine(isAbsolute, 'must be an absolute path');
const url = text.pipe(z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }));
const percent = z.coerce.number().min(0).max(100);
const cidr = text.pipe(z.union([z.cidrv4(), z.cidrv6()], 'must be a network such as "10.0.0.0/16"'));

/** Nomad's settings for a client, and a `drover` block. A key that has no effect is a warning, and a bad value an error. */
export function settingsSchema(warn: (message: string) => void) {
  const section = <S extends z.ZodRawShape>(prefix: string, shape: S) =>
    z.preprocess((value) => {
      const written = merged(value ?? []);
      const known = Object.keys(shape);
      for (const key of typeof written === 'object' && written && !Array.isArray(written) ? Object.keys(written) : []) {
        const reason = UNUSED.get(prefix + key);
        if (reason) warn(`the setting ${prefix}${key} has no effect: ${reason}`);
        else if (!known.includes(key))
          warn(`the setting ${prefix}${key} is unknown and has no effect${didYouMean(key, known)}`);
      }
      return written;
    }, z.object(shape));

  const client = section('client.', {
    enabled: flag.refine(Boolean, 'must be true: the agent is only a client').optional(),
    node_pool: text
      .pipe(Fingerprint.shape.pool)
      .refine((pool) => pool !== 'all', 'cannot be "all"')
      .default('default'),
    node_class: text.pipe(Fingerprint.shape.nodeClass).default(''),
    meta: strings.refine(
      (meta) => JSON.stringify(meta).length <= MAX_META_BYTES,
      `must be under ${MAX_META_BYTES} bytes`,
    ),
    options: strings.transform((options) => {
      for (const key of Object.keys(options).filter((each) => !OPTIONS.includes(each)))
        warn(`the option "${key}" is not supported and has no effect${didYouMean(key, OPTIONS)}`);
      return options;
    }),
    reserved: section('client.reserved.', {
      cpu: integer().default(0),
      memory: integer().default(0),
      disk: integer().default(0),
      reserved_ports: ranges,
    }).prefault({}),
    min_dynamic_port: integer(1, 65535).default(DYNAMIC_PORTS[0]),
    max_dynamic_port: integer(1, 65535).default(DYNAMIC_PORTS[1]),
    cpu_total_compute: integer().optional(),
    memory_total_mb: integer().optional(),
    disk_total_mb: integer().optional(),
    network_interface: text.optional(),
    host_network: labelled(
      section('client.host_network.', { cidr: cidr.optional(), interface: text.optional(), reserved_ports: ranges }),
    ),
    host_volume: labelled(section('client.host_volume.', { path: absolutePath, read_only: flag.default(false) })),
    max_kill_timeout: duration.prefault('30s'),
    gc_interval: duration.refine((ms) => ms > 0, 'must be more than zero').prefault('1m'),
    gc_max_allocs: integer().default(50),
    gc_disk_usage_threshold: percent.default(80),
    gc_inode_usage_threshold: percent.default(70),
    disable_remote_exec: flag.default(false),
    artifact: body,
    template: body,
  }).refine((each) => each.min_dynamic_port <= each.max_dynamic_port, 'min_dynamic_port is above max_dynamic_port');

  return section('', {
    name: text.pipe(z.string().max(256)).optional(),
    datacenter: text.pipe(Fingerprint.shape.datacenter).default('dc1'),
    data_dir: text.optional(),
    client: client.prefault({}),
    plugin: labelled(section('plugin.', { config: body })),
    vault: z
      .preprocess(byName, z.array(section('vault.', VAULT_KEYS), 'must be a block'))
      .transform((blocks, context) => enabledVaults(blocks, warn, (problem) => context.addIssue(problem)))
      .prefault([]),
    drover: section('drover.', {
      address: url.optional(),
      join_token: text.optional(),
      join_token_file: text.optional(),
      proc_root: absolutePath.default('/proc'),
      allow_instance_metadata: flag.default(false),
      volumes: section('drover.volumes.', {
        max_attachments: integer(0, 127).optional(),
        directory: absolutePath.optional(),
        zone: text.pipe(VolumeHost.shape.zone).optional(),
      }).prefault({}),
      cloudwatch_logs: section('drover.cloudwatch_logs.', {
        group: text.pipe(z.string().regex(/^[\w./#-]{1,512}$/, "must be a log group's name")),
        region: text.pipe(z.string().regex(/^[a-z\d-]+$/, 'must be a region such as "us-east-1"')).optional(),
      }).optional(),
      ec2: section('drover.ec2.', { region: text.optional(), metadata_url: url.default(METADATA_URL) }).optional(),
    }).prefault({}),
  });
}

export type WrittenSettings = z.infer<ReturnType<typeof settingsSchema>>;
