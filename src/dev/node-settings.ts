import { hostname } from 'node:os';
import type { WrittenSettings } from '../agent/settings/schema.ts';
import { readWritten } from '../agent/settings/settings.ts';

/** The settings of `drover dev`'s nodes, which one agent's file gives to them all. */

/** The settings that a host's own file would have, and that must not point a local node elsewhere. */
function setAside({ data_dir, drover }: WrittenSettings): string[] {
  const settings: [name: string, value: unknown, reason: string][] = [
    ['data_dir', data_dir, 'use --data-dir'],
    ['drover.address', drover.address, 'its nodes join the cluster in this process'],
    ['drover.join_token', drover.join_token, 'its nodes need none'],
    ['drover.join_token_file', drover.join_token_file, 'its nodes need none'],
    ['drover.volumes.directory', drover.volumes.directory, 'its volumes are in --data-dir'],
    ['drover.ec2', drover.ec2, 'its nodes are not instances'],
  ];
  return settings.flatMap(([name, value, reason]) =>
    value === undefined ? [] : `the setting ${name} has no effect in drover dev: ${reason}`,
  );
}

/** Each node gets its own part of the dynamic ports. Nodes that share a host would otherwise hand out the same one. */
export async function settingsOfNodes(path: string | undefined, count: number) {
  const warnings: string[] = [];
  const written = await readWritten(path, warnings);
  const { name = hostname(), client, drover } = written;
  const ports = client.max_dynamic_port - client.min_dynamic_port + 1;
  if (ports < count)
    throw new Error(`${path}: min_dynamic_port to max_dynamic_port must hold a port for each of ${count} nodes`);
  const share = Math.floor(ports / count);
  const nodes = Array.from({ length: count }, (_, position): WrittenSettings => {
    const first = client.min_dynamic_port + position * share;
    return {
      ...written,
      name: position === 0 ? name : `${name}-${position + 1}`,
      client: { ...client, min_dynamic_port: first, max_dynamic_port: first + share - 1 },
      drover: { ...drover, ec2: undefined },
    };
  });
  return { nodes, warnings: [...warnings, ...setAside(written)] };
}
