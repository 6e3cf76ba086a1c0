/**
 * Every panel's query in the dashboards "Nomad cluster" and "Nomad jobs" of Grafana Labs' nomad-mixin, with their variables
 * filled in for one node. From github.com/grafana/jsonnet-libs, nomad-mixin/dashboards_out, under the Apache License 2.0.
 */
export function dashboardQueries(instance: string): string[] {
  const client = (name) => `nomad_client_${name}{job=~".+", datacenter=~"dc1", instance=~"${instance}"}`;
  const ofTasks = (name) =>
    `avg(nomad_client_allocs_${name}{job=~".+", instance=~"${instance}"}) by (exported_job, task)`;
  return [
    ...['cpu', 'memory', 'disk'].map(
      (each) => `${client(`allocated_${each}`)}/(${client(`unallocated_${each}`)}+${client(`allocated_${each}`)})*100`,
    ),
    ...['migrating', 'blocked', 'pending', 'running', 'terminal'].map(
      (each) => `sum by (datacenter) (${client(`allocations_${each}`)})`,
    ),
    client('uptime'),
    `100-sum(${client('host_cpu_idle')}) / count(${client('host_cpu_idle')})`,
    ...['total', 'free', 'used', 'available'].map((each) => client(`host_memory_${each}`)),
    `max(${client('host_disk_size')}) by (disk)`,
    `avg(${client('host_disk_available')}) by (disk)`,
    `avg(${client('host_disk_inodes_percent')}) by (disk)`,
    ...['cpu_total_percent', 'cpu_total_ticks', 'memory_rss', 'memory_cache'].map(ofTasks),
  ];
}
