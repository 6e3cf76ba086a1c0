import { isDone, isEnded, isLive } from '../../../src/model/allocation.ts';
import { awaitsPromotion } from '../../../src/model/deployment.ts';
import { isParent } from '../../../src/model/job-kind.ts';
import { isSchedulable } from '../../../src/model/node.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { hookOf, isSidecar } from '../tasks.ts';
import { isExcused, needlessHold } from './dependencies.ts';
import { gangProblems } from './gangs.ts';
import { heldProblems } from './queues.ts';
import { memoryLeft } from './quotas.ts';
import { rollProblems } from './rolls.ts';

/** What must be so once the faults have stopped, judged from the hosts and without the scheduler's help. */

function* hostProblems(mirror, host) {
  const node = mirror.node(host.nodeId);
  if (node?.status !== 'ready') return yield `${host.name} is ${node?.status}`;
  if (node.drain) yield `${host.name} is still draining`;
  const running = host.processes.map(({ spec }) => spec.allocation.allocId);
  const here = mirror.all('allocation').filter((each) => each.nodeId === node.id && !isEnded(each));
  for (const each of here) {
    const isRunning =
      running.includes(each.id) && each.report?.status === 'running' && each.disconnectedAt === undefined;
    if (!isLive(each) || !isRunning) yield `${shortId(each.id)} on ${host.name} is neither running nor gone`;
  }
  for (const id of running)
    if (!here.some((each) => each.id === id)) yield `${host.name} runs ${shortId(id)}, which it should not`;
}

/** The most that a group's tasks can use at one time. */
function memoryOf({ Tasks }) {
  const sum = (test) => Tasks.filter(test).reduce((total, task) => total + task.Resources.MemoryMB, 0);
  const during = (...hooks) => sum((task) => !isSidecar(task) && hooks.includes(hookOf(task)));
  return sum(isSidecar) + Math.max(during('prestart'), during('main', 'poststart'), during('poststop'));
}

/** Whether a distinct constraint keeps a group off a host, for what it runs there or in the host's zone. */
function isBarred(hosts, host, group, jobId) {
  const [rule] = group.Constraints;
  const rivals = rule?.Operand === 'distinct_property' ? hosts.filter(({ zone }) => zone === host.zone) : [host];
  const isOurs = ({ spec: { allocation } }) => allocation.jobId === jobId && allocation.group.Name === group.Name;
  return rule !== undefined && rivals.some(({ processes }) => processes.some(isOurs));
}

function hasRoom(host, group) {
  const specs = [...new Map(host.processes.map(({ spec }) => [spec.allocation.allocId, spec])).values()];
  const memory = specs.reduce((sum, spec) => sum + memoryOf(spec.allocation.group), memoryOf(group));
  const ports = specs.flatMap((spec) => spec.allocation.ports.map(({ value }) => value));
  const [network] = group.Networks;
  const portIsFree = !network?.ReservedPorts.some(({ Value }) => ports.includes(Value));
  const hasDynamic = !network?.DynamicPorts.length || ports.length < 8;
  return memory <= host.memory && portIsFree && hasDynamic;
}

function slotsOn({ memory, processes }, size) {
  const used = processes.reduce((sum, { spec }) => sum + spec.resources.memory, 0);
  return Math.floor((memory - used) / size);
}

/** After a failed deployment, old versions may stay, and any version may fill an empty place. */
function* groupProblems(mirror, hosts, head, group, hasFailedRollout) {
  if (isExcused(mirror, head, group)) return;
  const name = `${head.jobId}.${group.Name}`;
  const ours = mirror
    .allocations(head)
    .filter((each) => each.incarnation === head.incarnation && each.group === group.Name);
  const isFinished = (each) => head.type.endsWith('batch') && isDone(each) && each.version === head.version;
  const holders = ours.filter((each) => isLive(each) || isFinished(each));
  const open = hosts.filter((host) => isSchedulable(mirror.node(host.nodeId)));
  if (group.Gang) {
    const most = Math.max(...(hasFailedRollout ? mirror.groups(head, group.Name) : [group]).map(memoryOf));
    const count = Math.max(...(hasFailedRollout ? mirror.groups(head, group.Name) : [group]).map(({ Count }) => Count));
    return yield* gangProblems(mirror, open, head, { ...group, Count: group.Count && count }, (host) =>
      slotsOn(host, most),
    );
  }
  const isSystem = head.type.startsWith('sys');
  // A sysbatch job gets one try on each node.
  const hasFailed = (each) =>
    head.type === 'sysbatch' && each.report?.status === 'failed' && each.version === head.version;
  const served = [...holders, ...ours.filter(hasFailed)].map(({ nodeId }) => nodeId);
  const empty = group.Count > 0 ? open.filter((host) => !served.includes(host.nodeId)) : [];
  const indexes = new Set(holders.map(({ index }) => index));
  if ([...indexes].some((index) => index >= group.Count)) yield `${name} has an index past its count`;
  if (isSystem ? empty.length > 0 : indexes.size < group.Count) {
    const versions = hasFailedRollout ? mirror.groups(head, group.Name) : [group];
    const roomy = (isSystem ? empty : open).find((host) =>
      versions.every((each) => hasRoom(host, each) && !isBarred(hosts, host, each, head.jobId)),
    );
    if (!head.blocked) yield `${name} is short of allocations, and is not blocked`;
    else if (roomy && versions.every((each) => memoryOf(each) <= memoryLeft(mirror, head.namespace)))
      yield `${name} is blocked, and fits on ${roomy.name}`;
  }
  const isReplaceable = (each) => !isSystem || open.some((host) => host.nodeId === each.nodeId);
  const old = holders.find((each) => each.version !== head.version && isReplaceable(each));
  if (old && !head.blocked && !hasFailedRollout)
    yield `${name} still runs version ${old.version} in ${shortId(old.id)}`;
  if (!isSystem && ours.filter(isLive).length > indexes.size) yield `${name} has two allocations at one index`;
}

/** Whether all that a deployment lacks is a promotion by hand, of canaries that really run. */
function awaitsOperator(mirror, deployment) {
  const gated = deployment.groups.filter(awaitsPromotion);
  const canaries = mirror
    .allocations(deployment)
    .filter((each) => each.canary && isLive(each) && each.deploymentId === deployment.id);
  const hasCanaries = ({ name, desiredCanaries }) =>
    canaries.filter(({ group }) => group === name).length >= desiredCanaries;
  return gated.some((group) => !group.autoPromote) && gated.every(hasCanaries);
}

function* jobProblems(mirror, hosts, head) {
  const unended = mirror.allocations(head).filter((each) => !isEnded(each));
  const stray = unended.find((each) => head.stop || each.incarnation !== head.incarnation);
  if (stray) yield `${shortId(stray.id)} outlives its job`;
  const job = mirror.spec(head);
  if (head.stop || isParent(job)) return;
  if (head.hold) {
    if (needlessHold(mirror, head)) yield `${head.jobId} is held for jobs that are ready`;
    const version = head.hold.serving;
    if (version !== undefined) yield* jobProblems(mirror, hosts, { ...head, version, hold: undefined });
    return;
  }
  if (head.queued) return yield* heldProblems(mirror, head);
  // A launch that has finished owes nothing to nodes that open later.
  if (head.parent && head.type === 'sysbatch' && head.status === 'dead') return;
  const deployment = mirror.deployment(head);
  if (deployment?.status === 'paused') return;
  if (deployment?.status === 'running') {
    if (!awaitsOperator(mirror, deployment)) yield `the deployment of ${head.jobId} has not ended`;
    return;
  }
  for (const group of job.TaskGroups) yield* groupProblems(mirror, hosts, head, group, deployment?.status === 'failed');
}

export function problemsAtRest(mirror, hosts) {
  const ofHosts = hosts.flatMap((host) => [...hostProblems(mirror, host)]);
  if (ofHosts.length > 0) return ofHosts;
  const prompts = mirror.all('prompt').map(({ jobId, cause }) => `job ${jobId} still has a "${cause.kind}" prompt`);
  return [
    ...prompts,
    ...[...mirror.quotas().changing].map((namespace) => `namespace ${namespace} is still being rebooked`),
    ...rollProblems(mirror, hosts),
    ...mirror.all('job').flatMap((head) => [...jobProblems(mirror, hosts, head)]),
  ];
}
