import type { Claim } from '../model/allocation.ts';
import { total } from '../model/amounts.ts';
import { capacityOf, type Node } from '../model/node.ts';
import { inRanges, unsafePortsWarning } from '../model/port-ranges.ts';
import { shortId } from '../model/short-id.ts';
import { UNITS } from './text.ts';

/** What an operator should know of a node, none of which stops anything. It names no job, as readers' rights differ. */
export function nodeWarnings({ fingerprint }: Node, claims: readonly Claim[]): string[] {
  const warnings = [...fingerprint.warnings];
  const { reserved, ephemeral } = fingerprint.ports;
  const unsafe = unsafePortsWarning(fingerprint.ports);
  if (unsafe) warnings.push(unsafe);
  for (const { allocId, ports } of claims) {
    for (const { value, dynamic } of ports) {
      const holder = `allocation ${shortId(allocId)}`;
      if (inRanges(reserved, value)) {
        warnings.push(
          `port ${value} is reserved, but ${holder} holds it; it keeps running, and no new one will get the port`,
        );
      } else if (!dynamic && inRanges(ephemeral, value)) {
        warnings.push(`${holder} has static port ${value}, ${ephemeralRemedy(value)}`);
      }
    }
  }
  const usage = total(claims.filter((claim) => claim.desired === 'run').map((claim) => claim.holds));
  for (const [resource, capacity] of Object.entries(capacityOf(fingerprint))) {
    const used = usage[resource] ?? 0;
    if (used === 0 || used <= capacity) continue;
    const amounts = `${used} ${UNITS[resource]} of ${resource}, and only ${Math.max(0, capacity)} are not reserved`;
    warnings.push(`allocations hold ${amounts}; they keep running, and nothing new is placed until it fits`);
  }
  return [...new Set(warnings)];
}

export const ephemeralRemedy = (port: number): string =>
  `which the kernel may lend to an outgoing connection; add ${port} to the sysctl net.ipv4.ip_local_reserved_ports`;
