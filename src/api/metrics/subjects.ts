import type { Census, CountedNode } from '../../control/usage/census.ts';
import { type CountedAllocation, type CountedJob, ENDED_FOR_MS } from '../../control/usage/counted-jobs.ts';
import type { PlacedTask } from '../../control/usage/placed-tasks.ts';
import { type Measured, mhzOf } from '../../control/usage/readings.ts';
import type { JobStatus } from '../../model/head.ts';
import type { UsageReport } from '../../protocol/usage.ts';
import type { Subject } from './catalogue.ts';

/** A census, as Nomad's series. */

const MIB = 1024 * 1024;
/** Nomad names each disk after its device. A host tells of one: that of its agent's data directory. */
const DISK = 'data';

const tenths = (value: number): number => Math.round(10 * value) / 10;
const countOf = <T>(all: readonly T[], test: (each: T) => boolean): number => all.filter(test).length;

/** `jobs` are those that the caller may see. */
export function clusterSubject(
  { at, gauges, behind }: Census,
  jobs: readonly CountedJob[],
  blockedJobs: number | undefined,
): Subject {
  const withStatus = (wanted: JobStatus) => countOf(jobs, ({ status }) => status === wanted);
  const values = {
    'nomad.nomad.blocked_evals.total_blocked': blockedJobs,
    'nomad.nomad.heartbeat.active': gauges.nodesReady,
    'nomad.nomad.job_status.pending': withStatus('pending'),
    'nomad.nomad.job_status.running': withStatus('running'),
    'nomad.nomad.job_status.dead': withStatus('dead'),
    'drover.nodes.down': gauges.nodesDown,
    'drover.nodes.draining': gauges.nodesDraining,
    'drover.claims': gauges.claims,
    'drover.census.timestamp_seconds': Math.floor(at / 1000),
    'drover.census.jobs_behind': behind.length,
  };
  return { labels: {}, values };
}

function jobLabels({ namespace, jobId, parentId }: CountedJob): Subject['labels'] {
  const [, kind, id] = (parentId && /^\/(periodic|dispatch)-(.*)$/s.exec(jobId.slice(parentId.length))) || [];
  return { job: jobId, namespace, parent_id: parentId, ...(kind && { [`${kind}_id`]: id }) };
}

export function jobSubjects(job: CountedJob): Subject[] {
  const summaries = job.groups.map(([name, queued, starting, running, complete, failed, lost, unknown]) => ({
    labels: { ...jobLabels(job), task_group: name },
    values: {
      'nomad.nomad.job_summary.queued': queued,
      'nomad.nomad.job_summary.starting': starting,
      'nomad.nomad.job_summary.running': running,
      'nomad.nomad.job_summary.complete': complete,
      'nomad.nomad.job_summary.failed': failed,
      'nomad.nomad.job_summary.lost': lost,
      'nomad.nomad.job_summary.unknown': unknown,
    },
  }));
  const values = {
    'nomad.nomad.blocked_evals.job.cpu': job.blocked?.cpu,
    'nomad.nomad.blocked_evals.job.memory': job.blocked?.memory,
  };
  return [...summaries, { labels: { job: job.jobId, namespace: job.namespace }, values }];
}

function hostSubjects({ total }: CountedNode, labels: Subject['labels'], { host, cores }: UsageReport): Subject[] {
  const memory = {
    'nomad.client.uptime': host.uptimeSeconds,
    'nomad.client.host.memory.total': host.memoryTotal,
    'nomad.client.host.memory.available': host.memoryAvailable,
    'nomad.client.host.memory.free': host.memoryFree,
    'nomad.client.host.memory.used': Math.max(0, host.memoryTotal - host.memoryAvailable),
  };
  const disk = {
    'nomad.client.host.disk.size': host.diskSize,
    'nomad.client.host.disk.used': host.diskUsed,
    'nomad.client.host.disk.available': host.diskAvailable,
    'nomad.client.host.disk.used_percent': tenths((100 * host.diskUsed) / (host.diskUsed + host.diskAvailable || 1)),
    'nomad.client.host.disk.inodes_percent': host.inodesPercent,
  };
  const ofCores = cores.map(({ user, system }, core) => ({
    labels: { ...labels, cpu: `cpu${core}` },
    values: {
      'nomad.client.host.cpu.idle': 100 - user - system,
      'nomad.client.host.cpu.user': user,
      'nomad.client.host.cpu.system': system,
      'nomad.client.host.cpu.total': user + system,
      'nomad.client.host.cpu.total_percent': user + system,
      'nomad.client.host.cpu.total_ticks': tenths(mhzOf(user + system, total)),
    },
  }));
  return [{ labels, values: memory }, { labels: { ...labels, disk: DISK }, values: disk }, ...ofCores];
}

/** A node that is down has none of Nomad's series, as its client would not answer. So no sum counts its room as free. */
export function nodeSubjects(node: CountedNode, placed: readonly CountedAllocation[], used: Measured<UsageReport>) {
  const { capacity, allocated, status } = node;
  const named = {
    datacenter: node.datacenter,
    host: node.name,
    node_class: node.nodeClass || 'none',
    node_id: node.nodeId,
    node_pool: node.pool,
  };
  const own: Subject = {
    labels: named,
    values: {
      'drover.node.up': Number(status === 'ready'),
      'drover.node.usage.timestamp_seconds': used.at && used.at / 1000,
    },
  };
  if (status !== 'ready') return [own];
  const eligibility = node.eligible ? 'eligible' : 'ineligible';
  const labels = { ...named, node_scheduling_eligibility: eligibility, node_status: status };
  const allocations = (wanted: CountedAllocation['state']) => countOf(placed, ({ state }) => state === wanted);
  const tasks = placed.flatMap((each) => (each.state === 'terminal' ? [] : each.tasks));
  const values = {
    'nomad.client.allocated.cpu': allocated.cpu,
    'nomad.client.allocated.memory': allocated.memory,
    'nomad.client.allocated.disk': allocated.disk,
    'nomad.client.unallocated.cpu': Math.max(0, capacity.cpu - allocated.cpu),
    'nomad.client.unallocated.memory': Math.max(0, capacity.memory - allocated.memory),
    'nomad.client.unallocated.disk': Math.max(0, capacity.disk - allocated.disk),
    'nomad.client.allocations.pending': allocations('pending'),
    'nomad.client.allocations.blocked': allocations('blocked'),
    'nomad.client.allocations.migrating': allocations('migrating'),
    'nomad.client.allocations.running': allocations('running'),
    'nomad.client.allocations.terminal': allocations('terminal'),
    'nomad.client.tasks.pending': countOf(tasks, ({ state }) => state === 'pending'),
    'nomad.client.tasks.running': countOf(tasks, ({ state }) => state === 'running'),
    'nomad.client.tasks.dead': countOf(tasks, ({ state }) => state === 'dead'),
  };
  return [own, { labels, values }, ...(used.value ? hostSubjects(node, labels, used.value) : [])];
}

function usedValues({ node, used: { value } }: PlacedTask): Subject['values'] {
  if (!value) return {};
  const cpu = tenths(value.cpuUser + value.cpuSystem);
  return {
    'nomad.client.allocs.cpu.total_ticks': tenths(mhzOf(cpu, node.total)),
    'nomad.client.allocs.cpu.total_percent': cpu,
    'nomad.client.allocs.cpu.user': value.cpuUser,
    'nomad.client.allocs.cpu.system': value.cpuSystem,
    'nomad.client.allocs.cpu.throttled_periods': value.throttledPeriods,
    'nomad.client.allocs.cpu.throttled_time': value.throttledMs && value.throttledMs * 1e6,
    'nomad.client.allocs.memory.usage': value.memory,
    'nomad.client.allocs.memory.max_usage': value.peakMemory,
    'nomad.client.allocs.memory.rss': value.rss,
    'nomad.client.allocs.memory.cache': value.cache,
    'nomad.client.allocs.memory.swap': value.swap,
  };
}

export function taskSubjects(placed: PlacedTask, now: number): Subject[] {
  const { job, allocation, node, task, isRunning } = placed;
  if (node.status !== 'ready' || (allocation.endedAt ?? now) < now - ENDED_FOR_MS) return [];
  const labels = {
    ...jobLabels(job),
    alloc_id: allocation.id,
    host: node.name,
    task: task.name,
    task_group: allocation.group,
  };
  const isDead = task.state === 'dead';
  const values = {
    'nomad.client.allocs.cpu.allocated': isRunning ? task.cpu : undefined,
    'nomad.client.allocs.memory.allocated': isRunning ? task.memory * MIB : undefined,
    // A counter that first appears at one shows no increase, so these two are there from zero.
    'nomad.client.allocs.restart': task.restarts,
    'nomad.client.allocs.oom_killed': task.oomKills ?? 0,
    'nomad.client.allocs.failed': isDead && task.failed ? 1 : undefined,
    'nomad.client.allocs.complete': isDead && !task.failed ? 1 : undefined,
    ...usedValues(placed),
  };
  return [{ labels, values }];
}
