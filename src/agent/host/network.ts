import { BlockList, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import type { Fingerprint, PortRange } from '../../model/fingerprint.ts';
import { parseRanges, subtractRanges } from '../../model/port-ranges.ts';
import type { Settings } from '../settings/settings.ts';
import { readText } from '../shim/processes.ts';

/** IANA's range, for a sandbox that hides the kernel's own. */
const DEFAULT_EPHEMERAL: PortRange = [49152, 65535];

/** The ports that the kernel may lend to outgoing connections. */
export function ephemeralPorts(procRoot: string): PortRange[] {
  const read = (name: string) => readText(join(procRoot, 'sys/net/ipv4', name)).trim();
  const range = parseRanges(read('ip_local_port_range').replace(/\s+/, '-'));
  return subtractRanges(range.length > 0 ? range : [DEFAULT_EPHEMERAL], parseRanges(read('ip_local_reserved_ports')));
}

/** The host's addresses, IPv4 first. */
function addresses() {
  const all = Object.entries(networkInterfaces()).flatMap(([device, infos = []]) =>
    infos.map((info) => ({ device, ...info })),
  );
  const usable = all.filter(({ address }) => !address.startsWith('fe80:'));
  return ['IPv4', 'IPv6'].flatMap((wanted) => usable.filter(({ family }) => family === wanted));
}

function within(cidr: string): (address: string) => boolean {
  const [network = '', bits] = cidr.split('/');
  const family = (address: string) => (isIPv6(address) ? 'ipv6' : 'ipv4');
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits), family(network));
  return (address) => subnet.check(address, family(address));
}

export function findNetworks({ client, loopback }: Settings, warn: (message: string) => void): Fingerprint['networks'] {
  const all = addresses();
  const routed = /^(\S+)\t00000000\t/m.exec(readText('/proc/net/route'))?.[1];
  const outward = all.find(({ device }) => device === routed) ?? all.find(({ internal }) => !internal);
  const unnamed = (loopback ? undefined : outward) ?? all.find(({ internal }) => internal);
  const chosen = client.network_interface ? all.find(({ device }) => device === client.network_interface) : unnamed;
  if (!chosen) {
    const known = [...new Set(all.map(({ device }) => device))].join(', ') || 'none';
    throw new Error(
      `network_interface "${client.network_interface ?? ''}" has no address; interfaces that have one: ${known}`,
    );
  }
  const networks = new Map([['default', chosen]]);
  for (const [name, { cidr, interface: device }] of client.host_network) {
    const found = all.find((each) => (!device || each.device === device) && (!cidr || within(cidr)(each.address)));
    if (found) networks.set(name, found);
    else warn(`host_network "${name}" matches no address of this host`);
  }
  return [...networks].map(([name, { address, device }]) => ({ name, address, device }));
}
