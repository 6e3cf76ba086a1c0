import { expect } from 'vitest';
import { FINGERPRINT } from '../agent/memory-host.ts';
import { Cloud } from '../simulation/cloud/cloud.ts';
import { Timeline } from '../simulation/cloud/timeline.ts';
import { Weather } from '../simulation/cloud/weather.ts';
import { Host } from '../simulation/host.ts';
import { proxiesTo } from '../simulation/invariants/traffic.ts';
import { seconds, taskOf } from '../simulation/tasks.ts';

export const upstreams = (service, more = {}, before = '') => ({
  EmbeddedTmpl: `${before}{{ range nomadService "${service}" }}{{ .AllocID }} {{ end }}`,
  DestPath: 'local/settings',
  ChangeMode: 'signal',
  ChangeSignal: 'SIGHUP',
  Splay: 0,
  ...more,
});

/** Real agents' logic and real handlers on virtual time. Each job runs on the host of its name, and offers that service. */
export async function siteWith(jobs: Record<string, { task?: object; group?: object; namespace?: string }>) {
  const timeline = new Timeline(Date.UTC(2026, 0, 1));
  const hosts = [];
  const cloud = new Cloud({
    timeline,
    weather: new Weather('site'),
    streamShards: 1,
    latencyMs: () => 2,
    onRing: (nodeId) => hosts.find((host) => host.nodeId === nodeId)?.ring(),
  });
  /** Each kill signal, with how many proxies still routed to its task. */
  const kills = [];
  const killing = (_, { allocation: { allocId, jobId } }) =>
    void kills.push({ jobId, allocId, at: timeline.now, routed: proxiesTo(hosts, allocId).length });

  const site = {
    cloud,
    kills,
    host: (name) => hosts.find((host) => host.name === name),
    pass: (count) => timeline.run(count * 1000),
    until: async (test, count = 120) => expect(await timeline.run(count * 1000, test)).toBe(true),
    isRouted: (allocId) => proxiesTo(hosts, allocId).length > 0,
    async api(method, path, body?) {
      const reply = await timeline.finish(cloud.request(method, path, body), 60_000);
      expect(reply.status, reply.body).toBeLessThan(300);
      return JSON.parse(reply.body || 'null');
    },
    get: (path) => site.api('GET', path),
    why: async (jobId) => (await site.get(`/drover/v1/job/${jobId}/why`)).Summary,
    allocations: async (jobId) =>
      (await site.get(`/v1/job/${jobId}/allocations`)).sort((a, b) => a.CreateIndex - b.CreateIndex),
    run(ID, release = 'blue') {
      const { task, group, namespace: Namespace } = jobs[ID];
      const TaskGroups = [
        {
          Name: 'g',
          Constraints: [{ LTarget: '${node.unique.name}', Operand: '=', RTarget: ID }],
          Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
          Services: [{ Name: ID, Provider: 'nomad', PortLabel: 'http' }],
          Update: { MinHealthyTime: seconds(1), HealthyDeadline: seconds(45), ProgressDeadline: seconds(600) },
          EphemeralDisk: { SizeMB: 10 },
          Tasks: [{ ...taskOf('t', 20, { release }), ...task }],
          ...group,
        },
      ];
      return site.api('PUT', '/v1/jobs', { Job: { ID, Namespace, TaskGroups } });
    },

    /** Does something that should end a task, and says how long after it the next kill signal came. */
    async kill(order) {
      const [before, began] = [kills.length, timeline.now];
      await order();
      await site.until(() => kills.length > before, 400);
      return { routed: kills[before].routed, seconds: Math.floor((kills[before].at - began) / 1000) };
    },
    stop: (jobId, query = '') => site.api('DELETE', `/v1/job/${jobId}${query}`),
  };
  for (const name of Object.keys(jobs)) {
    hosts.push(new Host(cloud, { ...FINGERPRINT, name }, { observer: { killing } }));
    await hosts.at(-1).startAgent();
  }
  await site.pass(1);
  for (const { namespace } of Object.values(jobs))
    if (namespace) await site.api('PUT', `/v1/namespace/${namespace}`, {});
  for (const name of Object.keys(jobs)) await site.run(name);
  await site.pass(12);
  return site;
}
