import type { CountedNode } from '../../control/usage/census.ts';
import type { History } from '../../control/usage/history.ts';
import type { PlacedTask } from '../../control/usage/placed-tasks.ts';
import { type Measured, mhzOf } from '../../control/usage/readings.ts';
import type { UsageReport } from '../../protocol/usage.ts';
import type * as wire from '../../wire/index.ts';

const MIB = 1024 * 1024;

const resources = ({ cpu, memory }: { cpu: number; memory: number }) => ({ CPU: cpu, MemoryMB: memory });

const used = (percent: number, bytes: number, { total }: CountedNode) =>
  resources({ cpu: Math.round(mhzOf(percent, total)), memory: Math.round((10 * bytes) / MIB) / 10 });

export function taskUsageRow({
  job,
  allocation,
  node,
  task,
  used: { state, at, value },
}: PlacedTask): wire.TaskUsageRow {
  return {
    Namespace: job.namespace,
    JobID: job.jobId,
    Group: allocation.group,
    Task: task.name,
    AllocID: allocation.id,
    NodeID: node.nodeId,
    NodeName: node.name,
    Asked: resources(task),
    Usage: state,
    MeasuredAt: at,
    Used: value && used(value.cpuUser + value.cpuSystem, value.memory, node),
  };
}

export function nodeUsageRow(node: CountedNode, { state, at, value }: Measured<UsageReport>): wire.NodeUsageRow {
  const busy = value?.cores.reduce((sum, { user, system }) => sum + user + system, 0) ?? 0;
  return {
    ID: node.nodeId,
    Name: node.name,
    Capacity: resources(node.total),
    Asked: resources(node.allocated),
    Usage: state,
    MeasuredAt: at,
    Used: value && used(busy, Math.max(0, value.host.memoryTotal - value.host.memoryAvailable), node),
  };
}

export const historyShape = ({ start, stepMs, lines, nodesAsked, nodes, problems }: History): wire.UsageHistory => ({
  Start: start,
  StepMs: stepMs,
  Series: lines.map(({ name, group, asked, capacity, steps }) => ({
    Name: name,
    Group: group,
    Asked: resources(asked),
    Capacity: capacity && resources(capacity),
    CPU: steps.map((step) => step?.cpu ?? null),
    MemoryMB: steps.map((step) => step?.memory ?? null),
  })),
  NodesAsked: nodesAsked,
  Nodes: nodes,
  Problems: problems,
});
