import { type Node, nodeMeta } from '../../model/node.ts';
import { formatRanges, usablePorts } from '../../model/port-ranges.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { wordNodeEvent } from '../../wording/node-events.ts';
import { nanos, timestamp } from './time.ts';

function drainStrategy({ drain }: Node) {
  if (!drain) return null;
  const { startedAt, deadlineAt } = drain;
  // Nomad says "no deadline" with 0, and "at once" with a negative one.
  const Deadline = deadlineAt === undefined ? 0 : deadlineAt > startedAt ? nanos(deadlineAt - startedAt) : -1;
  const times = { StartedAt: timestamp(startedAt), ForceDeadline: timestamp(deadlineAt) };
  return { Deadline, IgnoreSystemJobs: drain.ignoreSystemJobs, ...times };
}

function lastDrain({ lastDrain: drain }: Node) {
  if (!drain) return null;
  const times = { StartedAt: timestamp(drain.startedAt), UpdatedAt: timestamp(drain.updatedAt) };
  return { ...times, Status: drain.status, Meta: Object.fromEntries(drain.meta) };
}

export function nodeResources({ fingerprint: { total, reserved, networks, ports } }: Node) {
  const cores = Array.from({ length: total.cores }, (_, core) => core);
  return {
    NodeResources: {
      Cpu: { CpuShares: total.cpu, TotalCpuCores: total.cores, ReservableCpuCores: cores },
      Memory: { MemoryMB: total.memory },
      Disk: { DiskMB: total.disk },
      Networks: networks.map(({ device, address }) => ({ Mode: 'host', Device: device, IP: address })),
      MinDynamicPort: ports.dynamic[0],
      MaxDynamicPort: ports.dynamic[1],
    },
    ReservedResources: {
      Cpu: { CpuShares: reserved.cpu },
      Memory: { MemoryMB: reserved.memory },
      Disk: { DiskMB: reserved.disk },
      Networks: { ReservedHostPorts: formatRanges(ports.reserved) },
    },
  };
}

function statusDescription({ revoked, silentSince }: Node): string {
  if (revoked) return 'Its secret is revoked';
  if (silentSince === undefined) return '';
  return `Silent since ${timestamp(silentSince)}: it keeps its work, and takes no more`;
}

export function nodeStub(node: Node) {
  const { name, datacenter, pool, nodeClass, agentVersion, networks, drivers, hostVolumes } = node.fingerprint;
  const driver = ({ healthy, description }: (typeof drivers)[number]) => ({
    Detected: true,
    Healthy: healthy,
    HealthDescription: description,
    UpdateTime: timestamp(node.statusAt),
  });
  const volumes = hostVolumes.map((each) => [each.name, { Name: each.name, Path: each.path, ReadOnly: each.readOnly }]);
  return {
    ID: node.id,
    Name: name,
    Address: networks[0]?.address ?? '',
    Datacenter: datacenter,
    NodePool: pool,
    NodeClass: nodeClass,
    Version: agentVersion,
    Status: node.status,
    StatusDescription: statusDescription(node),
    SchedulingEligibility: node.eligible ? 'eligible' : 'ineligible',
    Drain: node.drain !== undefined,
    LastDrain: lastDrain(node),
    Drivers: Object.fromEntries(drivers.map((each) => [each.name, driver(each)])),
    HostVolumes: Object.fromEntries(volumes),
    CreateIndex: node.createIndex,
    ModifyIndex: node.revision,
  } satisfies wire.Sent<typeof wire.NodeStub>;
}

export function fullNode(node: Node, warnings: readonly string[]) {
  const { attributes, networks, ports } = node.fingerprint;
  const [usable, dynamic] = [formatRanges(usablePorts(ports).ranges), formatRanges([ports.dynamic])];
  // The stock CLI prints a node's events, and nothing of the field `Drover`.
  const notices = [...(usable === dynamic ? [] : [`usable dynamic ports: ${usable || 'none'}`]), ...warnings].map(
    (message) => ({ at: timeOfIndex(node.revision), subsystem: 'Notice', message }),
  );
  const events = [...node.events.map(wordNodeEvent), ...notices].map(({ at, subsystem, message }) => ({
    Timestamp: timestamp(at),
    Subsystem: subsystem,
    Message: message,
  }));
  return {
    ...nodeStub(node),
    ...nodeResources(node),
    // With no address to dial, the stock CLI asks the API for logs and files.
    HTTPAddr: '',
    TLSEnabled: false,
    Attributes: attributes,
    Meta: nodeMeta(node),
    HostNetworks: Object.fromEntries(networks.map(({ name, device }) => [name, { Name: name, Interface: device }])),
    DrainStrategy: drainStrategy(node),
    StatusUpdatedAt: Math.floor(node.statusAt / 1000),
    Events: events,
    Drover: {
      UsablePorts: usable,
      DynamicPorts: dynamic,
      ReservedPorts: formatRanges(ports.reserved),
      EphemeralPorts: formatRanges(ports.ephemeral),
      Warnings: warnings,
    },
  } satisfies wire.Sent<typeof wire.Node>;
}

export const nodeMetadata = (node: Node) =>
  ({
    Meta: nodeMeta(node),
    Dynamic: Object.fromEntries(node.dynamicMeta),
    Static: node.fingerprint.meta,
  }) satisfies wire.Sent<typeof wire.NodeMeta>;
