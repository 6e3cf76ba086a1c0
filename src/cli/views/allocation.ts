import { unlessUnavailable } from '../../client/errors.ts';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import {
  type Allocation,
  AllocationStats,
  Checks,
  type PlacementScores,
  type TaskState,
} from '../../wire/allocation.ts';
import type { Found } from '../find.ts';
import { ago, bytes, hostPort, MIB, time } from '../output/format.ts';
import { fields, indent, section, table } from '../output/layout.ts';
import { type Block, lines, status } from '../output/text.ts';
import type { Session } from '../session.ts';

export async function allocationView(session: Session, found: Found<Allocation>, short = false): Promise<Block[]> {
  const { client, value: allocation } = found;
  if (short) return [overview(session, allocation)];
  // Statistics and checks come from the node, which may be slow or gone; the rest is worth showing without them.
  const [stats, checks] =
    allocation.ClientStatus === 'running'
      ? await Promise.all([
          client
            .read(route`/v1/client/allocation/${allocation.ID}/stats`, AllocationStats, { retry: RETRY.never })
            .catch(unlessUnavailable),
          client
            .read(route`/v1/client/allocation/${allocation.ID}/checks`, Checks, { retry: RETRY.never })
            .catch(unlessUnavailable),
        ])
      : [];
  return [
    overview(session, allocation),
    section('Allocation Addresses', addresses(allocation)),
    section('Checks', checks ? checkTable(checks) : []),
    ...[...allocation.TaskStates].flatMap(([name, state]) => [
      section(`Task "${name}" is "${state.State}"`, taskFields(state, usage(allocation, name, stats))),
      eventTable(state),
      section(
        'Standard error at its first failure',
        state.Drover?.FirstStderrTail ? indent(lines(state.Drover.FirstStderrTail)) : [],
      ),
      section(
        'Standard error at its last failure',
        state.Drover?.StderrTail ? indent(lines(state.Drover.StderrTail)) : [],
      ),
    ]),
    session.options.verbose && allocation.Metrics ? section('Placement Metrics', scores(allocation.Metrics)) : [],
  ];
}

function overview(session: Session, allocation: Allocation): Block {
  const healthy = allocation.DeploymentStatus?.Healthy;
  const when = session.options.verbose ? time : ago;
  return fields([
    ['ID', allocation.ID],
    ['Eval ID', session.id(allocation.EvalID)],
    ['Name', allocation.Name],
    ['Node ID', session.id(allocation.NodeID)],
    ['Node Name', allocation.NodeName],
    ['Job ID', allocation.JobID],
    ['Job Version', allocation.Job?.Version],
    ['Client Status', status(allocation.ClientStatus)],
    ['Client Description', allocation.ClientDescription],
    ['Desired Status', allocation.DesiredStatus],
    ['Desired Description', allocation.DesiredDescription],
    ['Created', when(allocation.CreateTime)],
    ['Modified', when(allocation.ModifyTime)],
    ['Deployment ID', session.id(allocation.DeploymentID)],
    ['Deployment Health', healthy === undefined ? undefined : status(healthy ? 'healthy' : 'unhealthy')],
    ['Canary', allocation.DeploymentStatus?.Canary || undefined],
    ['Replaces', session.id(allocation.PreviousAllocation)],
    ['Replaced By', session.id(allocation.NextAllocation)],
  ]);
}

function addresses({ AllocatedResources: resources }: Allocation): Block {
  const taskPorts = [...(resources?.Tasks.values() ?? [])]
    .flatMap((task) => task.Networks)
    .flatMap(({ IP, ReservedPorts, DynamicPorts }) =>
      [...ReservedPorts, ...DynamicPorts].map((port) => ({ ...port, HostIP: IP })),
    );
  const ports = new Map([...taskPorts, ...(resources?.Shared?.Ports ?? [])].map((port) => [port.Label, port]));
  return table(ports.values(), [
    ['Label', (port) => port.Label],
    ['Address', (port) => hostPort(port.HostIP, port.Value) + (port.To > 0 ? ` -> ${port.To}` : '')],
  ]);
}

export function checkTable(checks: Checks): Block {
  return table(checks.values(), [
    ['Service', (check) => check.Service],
    ['Name', (check) => check.Check],
    ['Task', (check) => check.Task],
    ['Mode', (check) => check.Mode],
    ['Status', (check) => status(check.Status)],
    ['Since', (check) => ago(check.Timestamp * 1000)],
    ['Output', (check) => check.Output.trim()],
  ]);
}

function usage(allocation: Allocation, task: string, stats: AllocationStats | undefined) {
  const given = allocation.AllocatedResources?.Tasks.get(task);
  const { CpuStats, MemoryStats } = stats?.Tasks.get(task)?.ResourceUsage ?? {};
  const cpuUsed = CpuStats ? `${Math.round(CpuStats.TotalTicks)}/` : '';
  const memoryUsed = MemoryStats ? `${bytes(MemoryStats.RSS)}/` : '';
  return {
    cpu: given?.Cpu && `${cpuUsed}${given.Cpu.CpuShares} MHz`,
    memory: given?.Memory && `${memoryUsed}${bytes(given.Memory.MemoryMB * MIB)}`,
  };
}

function taskFields(state: TaskState, used: ReturnType<typeof usage>): Block {
  return fields([
    ['Waiting', state.Drover?.Waiting],
    ['CPU', used.cpu],
    ['Memory', used.memory],
    [
      'Peak Memory',
      state.State === 'dead' && state.Drover?.PeakMemoryBytes ? bytes(state.Drover.PeakMemoryBytes) : undefined,
    ],
    ['Started At', time(state.StartedAt)],
    ['Finished At', time(state.FinishedAt)],
    ['Total Restarts', state.Restarts],
    ['Last Restart', time(state.LastRestart)],
  ]);
}

function eventTable(state: TaskState): Block {
  return table(state.Events.toReversed(), [
    ['Time', (event) => time(event.Time)],
    ['Type', (event) => event.Type],
    ['Description', (event) => event.DisplayMessage || event.Message],
  ]);
}

function scores(metric: PlacementScores): Block {
  return [
    ...fields([['Nodes Evaluated', metric.NodesEvaluated]]),
    ...table(metric.ScoreMetaData, [
      ['Node', (node) => node.NodeID],
      ['Score', (node) => node.NormScore.toFixed(3)],
    ]),
  ];
}
