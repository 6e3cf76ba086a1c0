import { isLive } from '../../src/model/allocation.ts';
import { isActive } from '../../src/model/deployment.ts';
import { beatSortKey } from '../../src/protocol/host-rows.ts';
import { hostPartition } from '../../src/store/host-rows.ts';
import { getSchedulerConfig } from '../../src/store/scheduler-config.ts';
import { askForAnyToken } from './invariants/identities.ts';
import { randomJob, revised } from './jobs.ts';
import { restoreLater } from './restores.ts';
import { VARIABLE } from './tasks.ts';

/** What operators and the world do to a cluster, by how often. Each takes the running simulation. */

const anyJob = ({ weather, jobs }) => weather.pick([...jobs.keys()]) ?? 'none';
const anyHost = ({ weather, hosts }) => weather.pick(hosts);

function deploymentCall(run, verb, body = {}) {
  const deployment = run.weather.pick(run.mirror.all('deployment').filter(isActive));
  return (
    deployment && run.call('PUT', `/v1/deployment/${verb}/${deployment.id}`, { DeploymentID: deployment.id, ...body })
  );
}

export function submit(run, ID = run.weather.pick(run.jobIds)) {
  const { weather, jobs } = run;
  const known = jobs.get(ID);
  return run.submit(known ? (weather.odds(0.15) ? known : revised(weather, known)) : randomJob(weather, ID));
}

/** A value starts with the flaw that it gives a task which has it as its `SECRET`. */
export function putVariable(run, flaw = run.weather.pick(['sound', 'sound', 'exits', 'sick'])) {
  const value = `${flaw}.${run.weather.uuid()}`;
  run.parameter = { text: value, version: ++run.witness.parameterWrites };
  return run.call('PUT', `/v1/var/${VARIABLE}`, { Items: { value } });
}

/** Dispatches a parameterized job, or forces a periodic one. Tokens are few, so that they repeat. */
async function launch(run) {
  const { weather, jobs, witness } = run;
  const job = weather.pick([...jobs.values()].filter((each) => each.Periodic || each.ParameterizedJob));
  if (!job) return;
  if (job.Periodic) return run.call('PUT', `/v1/job/${job.ID}/periodic/force`);
  const token = weather.pick(['', 'x', 'y']);
  const reply = await run.call('PUT', `/v1/job/${job.ID}/dispatch?idempotency_token=${token}`, {});
  const child = reply?.status === 200 && JSON.parse(reply.body).DispatchedJobID;
  if (child && !witness.storedJobs.has(child)) witness.found('work', `${child} was acknowledged and not stored`);
}

/** Submits a job with `--force`, mostly unchanged. */
function force(run) {
  const { weather, jobs } = run;
  const job = weather.pick([...jobs.values()].filter((each) => !each.Periodic && !each.ParameterizedJob));
  return job && run.submit(weather.odds(0.8) ? job : revised(weather, job), { Force: true });
}

/** Few jobs are periodic, so this makes one if need be. Some pauses are never ended. */
async function pauseSchedule(run) {
  const { weather, jobs } = run;
  const known = weather.pick([...jobs.values()].filter((each) => each.Periodic));
  const job = known ?? randomJob(weather, 'cron', { Type: 'batch', Periodic: { Specs: ['*/20 0-2 0 * * * *'] } });
  if (!known) await run.submit(job);
  await run.call('PUT', `/drover/v1/job/${job.ID}/pause`);
  if (weather.odds(0.2)) return;
  await run.timeline.sleep(weather.span(100, 45_000));
  await run.call('PUT', `/drover/v1/job/${job.ID}/resume`);
}

/** Simulated agents answer no request, so this tries the writes that open a session, and their clearing away. */
function askForExec(run) {
  const allocation = run.weather.pick(run.mirror.all('allocation').filter(isLive));
  const Task = allocation && run.mirror.spec(allocation)?.TaskGroups[0].Tasks[0].Name;
  return Task && run.call('PUT', `/drover/v1/allocation/${allocation.id}/exec`, { Task, Command: ['sh'] });
}

/** The broker is paused first only by the stock CLI, so deletions race with passes too. */
function deleteEvaluations(run) {
  const Filter = run.weather.pick(['Status == pending', 'Status != pending', `JobID == "${anyJob(run)}"`]);
  return run.call('DELETE', '/v1/evaluations', { Filter });
}

function deleteInstance(run) {
  const entry = run.weather.pick(run.mirror.all('service').flat());
  return entry && run.call('DELETE', `/v1/service/${entry.name}/${entry.allocId}-${entry.id}`);
}

function sicken(run) {
  const host = anyHost(run);
  const process = run.weather.pick(host.processes);
  if (process) host.programs.sicken(process);
}

/** IAM lets a host put anything at all in its own row. */
function spoilBeat({ weather, hosts, cloud, timeline }) {
  const { nodeId, iam } = weather.pick(hosts);
  const key = { pk: hostPartition({ nodeId, principal: iam?.userId }), sk: beatSortKey(nodeId) };
  const set = { [weather.pick(['at', 'summons'])]: weather.pick(['text', -1.5, timeline.now * 2, undefined]) };
  return cloud.embedded.leases.write([{ kind: 'update', key, set }]);
}

/** Whatever it breaks is mended when the time is up, or when the storm ends. */
async function forAWhile(run, [low, high], harm, mend) {
  run.repairs.add(mend);
  await harm();
  await run.timeline.sleep(run.weather.span(low, high));
  if (run.repairs.delete(mend)) await mend();
}

function takeAgentAway(run, alsoTasks) {
  const host = anyHost(run);
  const harm = async () => {
    await host.killAgent();
    if (alsoTasks) for (const process of host.processes) process.exit(-1);
  };
  return forAWhile(run, [100, 90_000], harm, () => host.startAgent());
}

function setForAWhile(run, lengths, object, field, value) {
  const usual = { network: 'up', isOut: false, isSyncOut: false }[field];
  return forAWhile(
    run,
    lengths,
    () => Object.assign(object, { [field]: value }),
    () => Object.assign(object, { [field]: usual }),
  );
}

async function pauseScheduler(run) {
  const configure = async (PauseEvalBroker) => {
    const { preemption } = await getSchedulerConfig(run.cloud.embedded);
    const PreemptionConfig = Object.fromEntries(
      Object.entries(preemption).map(([type, on]) => [`${type}SchedulerEnabled`, on]),
    );
    return (await run.call('PUT', '/v1/operator/scheduler/configuration', { PreemptionConfig, PauseEvalBroker }))
      ?.status;
  };
  await configure(true);
  await run.timeline.sleep(run.weather.span(1000, 60_000));
  while ((await configure(false)) !== 200) await run.timeline.sleep(1000);
}

export const EVENTS = {
  submit: [10, submit],
  force: [3, force],
  scale: [
    3,
    (run) =>
      run.call('PUT', `/v1/job/${anyJob(run)}/scale`, {
        Target: { Group: 'g' },
        Count: run.weather.pick([0, 1, 2, 3, 5]),
      }),
  ],
  stop: [3, (run) => run.call('DELETE', `/v1/job/${anyJob(run)}`)],
  'hand over': [
    3,
    (run) => {
      const [leaving, ID] = [anyJob(run), 'heir'];
      const Job = { ...run.jobs.get(leaving), ID };
      if (!Job.Type || run.jobs.has(ID)) return;
      run.jobs.set(ID, Job);
      return Promise.all([run.call('PUT', '/v1/jobs', { Job }), run.call('DELETE', `/v1/job/${leaving}`)]);
    },
  ],
  purge: [
    2,
    (run) => {
      const jobId = anyJob(run);
      if (run.weather.odds(0.5)) run.jobs.delete(jobId);
      return run.call('DELETE', `/v1/job/${jobId}?purge=true`);
    },
  ],
  revert: [1, (run) => run.call('PUT', `/v1/job/${anyJob(run)}/revert`, { JobVersion: run.weather.pick([0, 1, 2]) })],
  'tag a version': [
    2,
    (run) => run.call('PUT', `/v1/job/${anyJob(run)}/versions/${run.weather.pick(['x', 'y'])}/tag`, {}),
  ],
  'restore a snapshot': [2, restoreLater],
  'stop an allocation': [
    2,
    (run) => {
      const allocation = run.weather.pick(run.mirror.all('allocation').filter(isLive));
      if (!allocation) return;
      run.witness.stopsAsked.add(allocation.id);
      return run.call('PUT', `/v1/allocation/${allocation.id}/stop`);
    },
  ],
  promote: [3, (run) => deploymentCall(run, 'promote', { All: true })],
  'fail a deployment': [1, (run) => deploymentCall(run, 'fail')],
  'pause a deployment': [1, (run) => deploymentCall(run, 'pause', { Pause: run.weather.odds(0.5) })],
  drain: [
    2,
    (run) =>
      run.call('PUT', `/v1/node/${anyHost(run).nodeId}/drain`, {
        DrainSpec: { Deadline: run.weather.pick([-1, 10e9, 40e9, 120e9]) },
      }),
  ],
  'end a drain': [2, (run) => run.call('PUT', `/v1/node/${anyHost(run).nodeId}/drain`, { MarkEligible: true })],
  'toggle eligibility': [
    2,
    (run) =>
      run.call('PUT', `/v1/node/${anyHost(run).nodeId}/eligibility`, {
        Eligibility: run.weather.pick(['eligible', 'ineligible']),
      }),
  ],
  'purge a node': [1, (run) => run.call('PUT', `/v1/node/${anyHost(run).nodeId}/purge`)],
  'collect garbage': [2, (run) => run.call('PUT', '/v1/system/gc')],
  'delete evaluations': [2, deleteEvaluations],
  'pause the scheduler': [1, pauseScheduler],
  'delete an instance': [1, deleteInstance],
  'crash a task': [3, (run) => run.weather.pick(anyHost(run).processes)?.exit(1)],
  'fail a check': [2, sicken],
  'change a variable': [2, putVariable],
  launch: [4, launch],
  'pause a schedule': [1, pauseSchedule],
  'rotate the signing key': [1, (run) => run.call('PUT', `/drover/v1/identity/rotate?now=${run.weather.odds(0.7)}`)],
  'ask for any token': [1, askForAnyToken],
  exec: [1, askForExec],
  'take a port': [1, (run) => anyHost(run).machine.faults.takenPorts.add(20_000 + run.weather.pick([0, 1, 2]))],
  'spoil a beat': [1, spoilBeat],
  'restart an agent': [2, (run) => takeAgentAway(run, false)],
  reboot: [1, (run) => takeAgentAway(run, true)],
  partition: [
    3,
    (run) =>
      setForAWhile(
        run,
        [10_000, 120_000],
        anyHost(run),
        'network',
        run.weather.pick(['cut off', 'cut off', 'deaf', 'no gateway', 'no table']),
      ),
  ],
  outage: [1, (run) => setForAWhile(run, [2000, 120_000], run.cloud, 'isOut', true)],
  'outage of sync': [1, (run) => setForAWhile(run, [2000, 120_000], run.cloud, 'isSyncOut', true)],
};
