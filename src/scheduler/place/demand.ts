import { type Amounts, portResource } from '../../model/amounts.ts';
import { needsOf } from '../../model/group-needs.ts';
import type { Port, TaskGroup } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import { resolve } from '../node-facts.ts';

export interface WantedPort {
  port: Port;
  /** The port's task, which is set for the old task-level `resources { network }`. */
  task?: string;
}

/** What one allocation of a group asks for, before it has a node. */
export interface Demand {
  cpu: number;
  memory: number;
  disk: number;
  cores: number;
  ports: WantedPort[];
  /** The part of the demand that is the same on every node. */
  fixed: Amounts;
}

export function portsOf(group: TaskGroup): WantedPort[] {
  const owners = [
    { networks: group.Networks, task: undefined },
    ...group.Tasks.map((task) => ({ networks: task.Resources.Networks, task: task.Name })),
  ];
  return owners.flatMap(({ networks, task }) =>
    networks.flatMap((network) => [...network.ReservedPorts, ...network.DynamicPorts]).map((port) => ({ port, task })),
  );
}

export function networkOf(node: Node, hostNetwork: string) {
  const name = resolve(hostNetwork, node);
  return node.fingerprint.networks.find((network) => network.name === name);
}

export function demandOf(group: TaskGroup): Demand {
  const { cores, ...amounts } = needsOf(group);
  const ports = portsOf(group);
  const held = ports.filter(({ port }) => port.Value !== 0 && !port.IgnoreCollision);
  return {
    ...amounts,
    cores,
    ports,
    fixed: { ...amounts, ...Object.fromEntries(held.map(({ port }) => [portResource(port.Value), 1])) },
  };
}
