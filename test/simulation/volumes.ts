import { forgetInstance } from '../../src/control/nodes/instances.ts';
import { MemoryMounter } from '../support/mounter.ts';
import { EVENTS } from './events.ts';
import { VolumeWitness } from './invariants/volumes.ts';
import { seconds, taskOf } from './tasks.ts';

/** Databases on single-writer volumes are updated, drained and fought over, while their hosts fall silent and die. */

const ZONES = ['us-east-1a', 'us-east-1b'];
const ACCESS = { AccessMode: 'single-node-writer', AttachmentMode: 'file-system' };

export const volumeHosts = (weather) =>
  [0, 0, 0, 1, 1].slice(0, weather.pick([2, 3, 5])).map((at) => ({ memory: 2000, zone: ZONES[at], hasVolumes: true }));

function databaseOf(weather, ID, Count, avoided?) {
  const group = {
    Name: 'g',
    Count,
    Constraints: avoided ? [{ LTarget: '${node.unique.name}', Operand: '!=', RTarget: avoided }] : [],
    Volumes: { data: { Type: 'csi', Source: 'db', PerAlloc: true, ...ACCESS } },
    Tasks: [taskOf('t', 100, { LINGERS: String(weather.pick([0, 1, 8])), BUILD: weather.uuid() })],
    EphemeralDisk: { SizeMB: 10 },
    RestartPolicy: { Attempts: weather.pick([0, 1]), Delay: seconds(1), Interval: seconds(600), Mode: 'fail' },
    ReschedulePolicy: { Unlimited: true, Attempts: 0, Delay: seconds(5), DelayFunction: 'constant' },
    Migrate: { HealthCheck: 'task_states', MinHealthyTime: seconds(3) },
    Update: weather.odds(0.5) ? { HealthCheck: 'task_states', MinHealthyTime: seconds(3) } : { MaxParallel: 0 },
  };
  return { ID, Type: 'service', TaskGroups: [group] };
}

/** Repeats an order until it is answered, as a script would. */
async function insist(run, ...call) {
  while (![200, 404].includes((await run.call(...call))?.status)) await run.timeline.sleep(2000);
}

const busyHost = ({ weather, hosts }) =>
  weather.pick(hosts.filter(({ processes, agent }) => agent && processes.length > 0));

function forceDetach(run, { volumeId, nodeId }) {
  for (const { allocId } of run.mirror.uses(volumeId).filter((use) => use.nodeId === nodeId)) {
    run.witness.stopsAsked.add(allocId);
    run.witness.volumes.forced.add(allocId);
  }
  return run.call('DELETE', `/v1/volume/csi/${volumeId}/detach?node=${nodeId}`);
}

const allUses = ({ mirror }) =>
  mirror.all('volume').flatMap(({ id }) => mirror.uses(id).map((use) => ({ ...use, volumeId: id })));

const VOLUME_EVENTS = {
  update: (run) => run.submit(databaseOf(run.weather, 'a', run.count)),
  'update onto another host': (run) => run.submit(databaseOf(run.weather, 'a', run.count, busyHost(run)?.name)),
  'submit a rival': (run) => run.submit(databaseOf(run.weather, 'b', 1)),
  'drain a busy host': (run) =>
    run.call('PUT', `/v1/node/${(busyHost(run) ?? run.hosts[0]).nodeId}/drain`, {
      DrainSpec: { Deadline: seconds(60) },
    }),

  /** Half of the time Auto Scaling's event is lost, and only EC2 can say what has happened. */
  async 'terminate a busy host'(run) {
    const { hosts, weather, cloud } = run;
    const host = busyHost(run);
    if (!host || !hosts.some((other) => other !== host && other.zone === host.zone)) return;
    run.hosts = hosts.filter((other) => other !== host);
    await host.terminate();
    if (weather.odds(0.5)) await forgetInstance(cloud.platform, host.instanceId).catch(() => {});
  },

  async 'silence a busy host'(run) {
    const host = busyHost(run);
    if (!host) return;
    const mend = () => Object.assign(host, { network: 'up' });
    run.repairs.add(mend);
    host.network = 'cut off';
    await run.timeline.sleep(run.weather.between(40_000, 90_000));
    const use = allUses(run).find(({ nodeId }) => nodeId === host.nodeId);
    if (use && run.weather.odds(0.4)) await forceDetach(run, use);
    else if (run.weather.odds(0.3)) await run.call('PUT', `/v1/node/${host.nodeId}/purge`);
    await run.timeline.sleep(run.weather.span(1000, 90_000));
    if (run.repairs.delete(mend)) mend();
  },
};

const SHARED_EVENTS = [
  'stop',
  'purge',
  'stop an allocation',
  'crash a task',
  'end a drain',
  'restart an agent',
  'partition',
  'outage',
];
const LOTS = [...Object.keys(VOLUME_EVENTS), ...Object.keys(VOLUME_EVENTS), ...SHARED_EVENTS];

function equip(run) {
  const { witness, weather, timeline, cloud } = run;
  const volumes = new VolumeWitness(witness);
  witness.volumes = volumes;
  const formatted = new Set<string>();
  for (const host of run.hosts) {
    const mounter = new MemoryMounter(host.instance, formatted);
    mounter.before = async (step, use) => {
      await timeline.sleep(weather.span(1, 2000));
      volumes.step(step, use);
    };
    host.machine.deps.mounter = mounter;
  }
  const { ebs } = cloud.embedded;
  const detach = ebs.detach.bind(ebs);
  ebs.detach = async (disk, instanceId, how) =>
    (await detach(disk, instanceId, how)) ?? volumes.detaching(disk, instanceId);
}

/** Leaves one job, and room for it. The operator forces only the volumes of purged nodes whose hosts still run. */
async function tidy(run) {
  await insist(run, 'DELETE', '/v1/job/b');
  await insist(run, 'PUT', '/v1/jobs', { Job: databaseOf(run.weather, 'a', run.count) });
  await run.timeline.sleep(60_000);
  for (const { nodeId } of run.hosts) await insist(run, 'PUT', `/v1/node/${nodeId}/drain`, { MarkEligible: true });
  const isAlive = ({ nodeId }) => run.hosts.some(({ name }) => name === run.mirror.node(nodeId).fingerprint.name);
  // Nothing asks EC2 about a node that holds no volume, so one whose event was lost would stay down for a day.
  for (const { id } of run.mirror.all('node').filter(({ status }) => status === 'down')) {
    const isIdle = !isAlive({ nodeId: id }) && !allUses(run).some(({ nodeId }) => nodeId === id);
    if (isIdle) await insist(run, 'PUT', `/v1/node/${id}/purge`);
  }
  for (const use of allUses(run).filter((each) => each.lost && isAlive(each))) await forceDetach(run, use);
}

export async function playVolumes(run, settleMs) {
  const { weather, hosts } = run;
  equip(run);
  run.jobIds = ['a', 'b'];
  run.count = weather.pick([1, 1, 2]);
  await run.pass(settleMs);
  // EC2 would refuse a second writer of an EBS volume by itself. On EFS only the claims stand in its way.
  const isDisk = weather.odds(0.7);
  const create = (index) => {
    const Required = [{ Segments: { 'topology.kubernetes.io/zone': weather.pick(hosts).zone } }];
    const kind = isDisk ? { PluginID: 'ebs', RequestedTopologies: { Required } } : { PluginID: 'efs' };
    const ID = `db[${index}]`;
    return insist(run, 'PUT', `/v1/volume/csi/${ID}/create`, {
      Volumes: [{ ID, RequestedCapabilities: [ACCESS], ...kind }],
    });
  };
  void run.submit(databaseOf(weather, 'a', run.count));
  if (weather.odds(0.3)) void VOLUME_EVENTS['submit a rival'](run);
  await run.until(Promise.all([0, 1].slice(0, run.count).map(create)));
  await run.pass(weather.span(1000, 40_000));
  for (let left = weather.span(3, 12); left > 0; left--) {
    const name = weather.pick(LOTS);
    void run.happen(name, VOLUME_EVENTS[name] ?? EVENTS[name][1]);
    await run.pass(weather.odds(0.3) ? weather.span(1, 2000) : weather.span(2000, 90_000));
  }
  weather.clear();
  for (const mend of run.repairs) await mend();
  run.repairs.clear();
  // A silence that is under way may yet end in a purge.
  await run.pass(120_000);
  await run.until(tidy(run));
}
