import type { Fingerprint, PortRange } from './fingerprint.ts';

/** The dynamic ports of an agent whose settings name none, inclusive. */
export const DYNAMIC_PORTS = [20_000, 32_000] as const;

/** Reads a list such as `22,80,8500-8600`. Throws an error that names the bad part. */
export function parseRanges(text: string): PortRange[] {
  const parts = text.split(',').map((part) => part.trim());
  return parts.filter(Boolean).map((part) => {
    const match = /^(\d+)(?:\s*-\s*(\d+))?$/.exec(part);
    const [from, to] = [Number(match?.[1]), Number(match?.[2] ?? match?.[1])];
    if (!match || from > to || to > 65535) throw new Error(`"${part}" is not a port or a range within 0-65535`);
    return [from, to];
  });
}

export const formatRanges = (ranges: readonly PortRange[]): string =>
  ranges.map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`)).join(',');

export const inRanges = (ranges: readonly PortRange[], port: number): boolean =>
  ranges.some(([from, to]) => from <= port && port <= to);

export function subtractRanges(ranges: readonly PortRange[], holes: readonly PortRange[]): PortRange[] {
  let left = [...ranges];
  for (const [holeFrom, holeTo] of holes) {
    left = left.flatMap(([from, to]) => {
      const below: PortRange = [from, Math.min(to, holeFrom - 1)];
      const above: PortRange = [Math.max(from, holeTo + 1), to];
      return [below, above].filter(([low, high]) => low <= high);
    });
  }
  return left;
}

/** The ports that a node hands out. Only when none is safe from the kernel do they include ones that it may lend. */
export function usablePorts(ports: Fingerprint['ports']): { ranges: PortRange[]; safe: boolean } {
  const configured = subtractRanges([ports.dynamic], [[0, 0], ...ports.reserved]);
  const safe = subtractRanges(configured, ports.ephemeral);
  return safe.length > 0 || configured.length === 0
    ? { ranges: safe, safe: true }
    : { ranges: configured, safe: false };
}

/** The remedy for a node whose dynamic ports are all ones that the kernel may lend. */
export function unsafePortsWarning(ports: Fingerprint['ports']): string | undefined {
  if (usablePorts(ports).safe) return undefined;
  const range = formatRanges([ports.dynamic]);
  return (
    `every dynamic port (${range}) is one that the kernel lends to outgoing connections, so tasks can fail to bind; ` +
    `run: sysctl -w net.ipv4.ip_local_reserved_ports=${range}`
  );
}
