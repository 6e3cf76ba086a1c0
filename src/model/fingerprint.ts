import { z } from 'zod';
import { UNDECLARED_CAPABILITIES } from './capabilities.ts';
import { VolumeHost } from './volume-mount.ts';

const port = z.int().min(0).max(65535);
const amount = z.int().min(0);
const strings = z.record(z.string(), z.string());

/** A range of ports, with both ends included. */
export const PortRange = z.tuple([port, port]);
export type PortRange = z.infer<typeof PortRange>;

/** What an agent says of its host. It holds nothing that drifts, such as free memory: a change is a write. */
export const Fingerprint = z.object({
  name: z.string().min(1).max(256),
  datacenter: z.string().min(1).max(128),
  pool: z.string().regex(/^[a-zA-Z0-9_-]{1,128}$/),
  nodeClass: z.string().max(256),
  agentVersion: z.string(),
  /**
   * What the agent can do. They are plain strings, since an agent that is newer than the control plane may know more.
   */
  capabilities: z.array(z.string()).default(UNDECLARED_CAPABILITIES),
  /** Attributes by Nomad's names, such as `kernel.name`, `unique.network.ip-address` and `driver.docker`. */
  attributes: strings,
  meta: strings,
  drivers: z.array(z.object({ name: z.string(), healthy: z.boolean(), description: z.string() })),
  hostVolumes: z.array(z.object({ name: z.string(), path: z.string(), readOnly: z.boolean() })),
  volumeHost: VolumeHost.optional(),
  /** The host's networks, of which the first is named `default`. */
  networks: z.array(z.object({ name: z.string(), address: z.string(), device: z.string() })).min(1),
  /** CPU in MHz, and memory and disk in MiB. */
  total: z.object({ cpu: amount, memory: amount, disk: amount, cores: amount }),
  reserved: z.object({ cpu: amount, memory: amount, disk: amount }),
  ports: z.object({
    /** `min_dynamic_port` to `max_dynamic_port`. */
    dynamic: PortRange,
    /** `reserved_ports`: barred to new placements. */
    reserved: z.array(PortRange),
    /** What the kernel may lend to outgoing connections: its range less the ports that it reserves. */
    ephemeral: z.array(PortRange),
  }),
  /** Whether the data directory's disk has no room for another file. The first release does not say. */
  isDiskFull: z.boolean().optional(),
  /** What the operator should know about the agent's settings or host. */
  warnings: z.array(z.string()),
});
export type Fingerprint = z.infer<typeof Fingerprint>;
