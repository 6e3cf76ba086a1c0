/** Every metric, by its name in JSON, with its line of help. Those under `nomad.` have Nomad's labels and units. */

const summary = (state: string) => `Allocations of the group that are ${state}.`;
const core = (state: string) => `Percent of the core's time that was ${state}.`;

export const GAUGES = {
  'nomad.nomad.heartbeat.active': 'Nodes that are ready.',
  'nomad.nomad.blocked_evals.total_blocked': 'Jobs that wait for room.',
  'nomad.nomad.blocked_evals.job.cpu': "MHz that the job's waiting allocations ask for.",
  'nomad.nomad.blocked_evals.job.memory': "MiB that the job's waiting allocations ask for.",
  'nomad.nomad.job_status.pending': 'Jobs that are pending.',
  'nomad.nomad.job_status.running': 'Jobs that are running.',
  'nomad.nomad.job_status.dead': 'Jobs that are dead.',
  'nomad.nomad.job_summary.queued': summary('waiting to be placed'),
  'nomad.nomad.job_summary.starting': summary('starting'),
  'nomad.nomad.job_summary.running': summary('running'),
  'nomad.nomad.job_summary.complete': summary('complete'),
  'nomad.nomad.job_summary.failed': summary('failed'),
  'nomad.nomad.job_summary.lost': summary('lost'),
  'nomad.nomad.job_summary.unknown': summary('on a node that is down'),

  'nomad.client.allocated.cpu': "MHz that the node's allocations hold.",
  'nomad.client.allocated.memory': "MiB of memory that the node's allocations hold.",
  'nomad.client.allocated.disk': "MiB of disk that the node's allocations hold.",
  'nomad.client.unallocated.cpu': 'MHz that are free to be placed.',
  'nomad.client.unallocated.memory': 'MiB of memory that are free to be placed.',
  'nomad.client.unallocated.disk': 'MiB of disk that are free to be placed.',
  'nomad.client.allocations.pending': "The node's allocations that have yet to run.",
  'nomad.client.allocations.blocked': "The node's allocations that wait for another to end.",
  'nomad.client.allocations.migrating': "The node's allocations that wait for their disk.",
  'nomad.client.allocations.running': "The node's allocations that run.",
  'nomad.client.allocations.terminal': "The node's allocations that have ended, and are not yet collected.",
  'nomad.client.tasks.pending': "Tasks of the node's unended allocations that wait to start.",
  'nomad.client.tasks.running': "Tasks of the node's unended allocations that run.",
  'nomad.client.tasks.dead': "Tasks of the node's unended allocations that have ended.",
  'nomad.client.uptime': 'Seconds since the host booted.',
  'nomad.client.host.cpu.idle': core('idle'),
  'nomad.client.host.cpu.user': core('spent in programs'),
  'nomad.client.host.cpu.system': core('spent in the kernel'),
  'nomad.client.host.cpu.total': core('not idle'),
  'nomad.client.host.cpu.total_percent': core('not idle'),
  'nomad.client.host.cpu.total_ticks': 'MHz of the core that were used.',
  'nomad.client.host.memory.total': 'Bytes of memory in the host.',
  'nomad.client.host.memory.available': 'Bytes of memory that programs could still have.',
  'nomad.client.host.memory.free': 'Bytes of memory that hold nothing.',
  'nomad.client.host.memory.used': 'Bytes of memory that are not available.',
  'nomad.client.host.disk.size': "Bytes on the disk of the agent's data directory.",
  'nomad.client.host.disk.used': 'Bytes of that disk that are used.',
  'nomad.client.host.disk.available': 'Bytes of that disk that are available.',
  'nomad.client.host.disk.used_percent': 'Percent of that disk that is used.',
  'nomad.client.host.disk.inodes_percent': "Percent of that disk's inodes that are used.",

  'nomad.client.allocs.cpu.allocated': 'MHz that the task asks for.',
  'nomad.client.allocs.cpu.total_ticks': 'MHz that the task uses.',
  'nomad.client.allocs.cpu.total_percent': 'Percent of one core that the task uses.',
  'nomad.client.allocs.cpu.user': 'Percent of one core that the task uses in its programs.',
  'nomad.client.allocs.cpu.system': 'Percent of one core that the task uses in the kernel.',
  'nomad.client.allocs.cpu.throttled_periods': "Periods in which the task's hard limit held it back.",
  'nomad.client.allocs.cpu.throttled_time': "Nanoseconds for which the task's hard limit held it back.",
  'nomad.client.allocs.memory.allocated': 'Bytes that the task asks for.',
  'nomad.client.allocs.memory.usage': 'Bytes that the task uses, without inactive file cache.',
  'nomad.client.allocs.memory.max_usage': 'The most bytes that the task was seen to use in the last day.',
  'nomad.client.allocs.memory.rss': "Bytes of the task's resident memory.",
  'nomad.client.allocs.memory.cache': "Bytes of the task's file cache.",
  'nomad.client.allocs.memory.swap': "Bytes of the task's swap.",

  'drover.nodes.down': 'Nodes that are down.',
  'drover.nodes.draining': 'Nodes that are being drained.',
  'drover.claims': 'Allocations that hold room on a node.',
  'drover.node.up': 'One if the node is ready, and zero if it is down.',
  'drover.node.usage.timestamp_seconds': "When the node's usage was last measured.",
  'drover.census.timestamp_seconds': 'When these figures were counted from the records.',
  'drover.census.jobs_behind': 'Jobs that have changed, and are yet to be counted again.',
} as const;

export const COUNTERS = {
  'nomad.client.allocs.restart': 'Times that the task has been restarted.',
  'nomad.client.allocs.oom_killed': 'Times that the task has been killed for its memory.',
  'nomad.client.allocs.failed': 'One if the task has failed for good.',
  'nomad.client.allocs.complete': 'One if the task has ended without failing.',
} as const;

export type MetricName = keyof typeof GAUGES | keyof typeof COUNTERS;

/** Series that share their labels. What is undefined makes no label, or no series. */
export interface Subject {
  labels: Record<string, string | undefined>;
  values: Partial<Record<MetricName, number>>;
}
