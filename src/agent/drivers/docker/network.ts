import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AssignedPort } from '../../../model/assignment.ts';
import type { DockerConfig } from '../../../model/drivers/docker.ts';
import { innerPort } from '../../task/environment.ts';
import { type AllocationSpec, type Mount, PermanentError, type RunSpec } from '../driver.ts';
import { networkName } from './containers.ts';

/** What a task's network adds to the request that creates its container. */
export interface Networking {
  container: object;
  host: object;
  files: Mount[];
  env: Record<string, string>;
}

/** In `bridge` and `none` mode, a group's containers join the namespace of one that does nothing else. */
export const hasOwnNetwork = ({ group }: AllocationSpec): boolean => group.Networks.some(({ Mode }) => Mode !== 'host');

const joinsGroupNetwork = (spec: RunSpec, config: Partial<DockerConfig>): boolean =>
  hasOwnNetwork(spec.allocation) && !config.network_mode;

function publish(ports: readonly AssignedPort[], inner: (port: AssignedPort) => number) {
  const bindings: Record<string, { HostIp: string; HostPort: string }[]> = {};
  for (const port of ports) {
    for (const key of [`${inner(port)}/tcp`, `${inner(port)}/udp`]) {
      bindings[key] = [...(bindings[key] ?? []), { HostIp: port.address, HostPort: String(port.value) }];
    }
  }
  return { ExposedPorts: Object.fromEntries(Object.keys(bindings).map((key) => [key, {}])), PortBindings: bindings };
}

/** The task's own settings come before the group's. */
function dnsOf({ group, interpolate }: AllocationSpec, config: Partial<DockerConfig> = {}) {
  const shared = group.Networks[0]?.DNS;
  const either = (own: string[] = [], common: string[] = []) =>
    own.length > 0 ? own : common.map((each) => interpolate(each));
  return {
    Dns: either(config.dns_servers, shared?.Servers),
    DnsSearch: either(config.dns_search_domains, shared?.Searches),
    DnsOptions: either(config.dns_options, shared?.Options),
  };
}

export function groupNetworkRequest(allocation: AllocationSpec): object {
  const [network] = allocation.group.Networks;
  const bridged = network?.Mode === 'bridge';
  const { ExposedPorts, PortBindings } = publish(bridged ? allocation.ports : [], innerPort);
  return {
    Hostname: network?.Hostname ? allocation.interpolate(network.Hostname) : undefined,
    User: '65534:65534',
    StopSignal: 'SIGKILL',
    ExposedPorts,
    HostConfig: {
      NetworkMode: bridged ? 'bridge' : 'none',
      PortBindings,
      ...dnsOf(allocation),
      CapDrop: ['ALL'],
      LogConfig: { Type: 'none' },
    },
  };
}

/** A task's network settings. `groupFile` reads the `hosts` or `resolv.conf` of the group's network. */
export function networkingOf(
  spec: RunSpec,
  config: DockerConfig,
  groupFile: (name: 'hosts' | 'resolv.conf') => string,
): Networking {
  return joinsGroupNetwork(spec, config) ? joined(spec, config, groupFile) : alone(spec, config);
}

function alone({ allocation, task }: RunSpec, config: DockerConfig): Networking {
  const mode = config.network_mode || 'bridge';
  const mapped = config.port_map;
  for (const [key, labels] of Object.entries({ ports: config.ports, port_map: [...mapped.keys()] })) {
    const unknown = labels.find((label) => !allocation.ports.some((port) => port.label === label));
    if (unknown !== undefined) throw new PermanentError(`${key} names "${unknown}", and there is no such port`);
  }
  const isOwn = (port: AssignedPort) =>
    port.task === undefined ? config.ports.includes(port.label) || mapped.has(port.label) : port.task === task;
  const publishes = mode !== 'host' && mode !== 'none' && !mode.startsWith('container:');
  const { ExposedPorts, PortBindings } = publish(
    publishes ? allocation.ports.filter(isOwn) : [],
    (port) => mapped.get(port.label) ?? innerPort(port),
  );
  const { network_aliases: Aliases, ipv4_address: IPv4Address, ipv6_address: IPv6Address } = config;
  const endpoint = { Aliases, IPAMConfig: IPv4Address || IPv6Address ? { IPv4Address, IPv6Address } : undefined };
  return {
    container: {
      Hostname: config.hostname,
      MacAddress: config.mac_address,
      ExposedPorts,
      NetworkingConfig:
        Aliases.length > 0 || endpoint.IPAMConfig ? { EndpointsConfig: { [mode]: endpoint } } : undefined,
    },
    host: { NetworkMode: mode, PortBindings, ExtraHosts: config.extra_hosts, ...dnsOf(allocation, config) },
    files: [],
    env: Object.fromEntries(
      [...mapped].map(([label, port]) => [`NOMAD_PORT_${label.replace(/[^\w.]/g, '_')}`, String(port)]),
    ),
  };
}

const BELONGS_TO_GROUP = ['hostname', 'mac_address', 'ipv4_address', 'ipv6_address', 'network_aliases'] as const;

/**
 * `ports` adds nothing, since the group publishes all of its own. The engine takes no DNS or hosts for a container that
 * joins another's network, so those go in as files.
 */
function joined(spec: RunSpec, config: DockerConfig, groupFile: (name: 'hosts' | 'resolv.conf') => string): Networking {
  const misplaced = config.port_map.size > 0 ? 'port_map' : BELONGS_TO_GROUP.find((key) => config[key]?.length);
  if (misplaced) throw new PermanentError(`${misplaced} cannot be set on a task that shares its group's network`);
  const files: Mount[] = [];
  const add = (name: string, lines: string[]): void => {
    const hostPath = join(spec.directories.state, name);
    writeFileSync(hostPath, `${lines.filter(Boolean).join('\n')}\n`, { mode: 0o644 });
    files.push({ hostPath, taskPath: `/etc/${name}`, readOnly: true, propagation: 'private' });
  };
  if (config.extra_hosts.length > 0) {
    add('hosts', [
      ...groupFile('hosts').split('\n'),
      ...config.extra_hosts.map((pair) => pair.replace(/^([^:]+):(.*)$/, '$2\t$1')),
    ]);
  }
  const own = [
    ...config.dns_servers.map((server) => ['nameserver', server]),
    ['search', ...config.dns_search_domains],
    ['options', ...config.dns_options],
  ].filter((words) => words.length > 1);
  if (own.length > 0) {
    const kept = groupFile('resolv.conf')
      .split('\n')
      .filter((line) => !own.some(([keyword = '']) => line.startsWith(keyword)));
    add('resolv.conf', [...kept, ...own.map((words) => words.join(' '))]);
  }
  return { container: {}, host: { NetworkMode: `container:${networkName(spec.allocation)}` }, files, env: {} };
}
