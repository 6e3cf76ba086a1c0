import { allocationsOnNode } from '../../control/jobs/reads.ts';
import { glanceRevision, readSurroundings } from '../../control/load/revisions.ts';
import { asTheyStand, readFleet, readLoads } from '../../control/scheduling/loads.ts';
import { glanceAtJob, silentNodes } from '../../control/why/explain.ts';
import { type Allocation, clientStatus, healthOf, isEnded } from '../../model/allocation.ts';
import { heldPorts } from '../../model/amounts.ts';
import type { Head } from '../../model/head.ts';
import { isParameterized, isPeriodic } from '../../model/job-kind.ts';
import { capacityOf } from '../../model/node.ts';
import { timeOfIndex } from '../../model/stamp.ts';
import type { NodeLoad } from '../../scheduler/state.ts';
import type * as wire from '../../wire/index.ts';
import { page, pageOf } from '../page.ts';
import { found, json } from '../reply.ts';
import { byJob, inArea, inNamespace, toList } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { keptPart } from '../watch.ts';
import { headsFor, requireView } from './job-reads.ts';
import { OVERVIEW_OF_SERVICES } from './overview-services.ts';
import { TIMELINE } from './timeline.ts';

/** What the console draws. Nomad's lists would take ten times the bytes, and read every allocation twice. */

const onMap = (allocation: Allocation) =>
  ({
    ID: allocation.id,
    NodeID: allocation.nodeId,
    Group: allocation.group,
    Index: allocation.index,
    Status: clientStatus(allocation),
    CPU: allocation.cpu,
    MemoryMB: allocation.memory,
  }) satisfies wire.Sent<typeof wire.MappedAllocation>;

const inTable = (allocation: Allocation) =>
  ({
    ...onMap(allocation),
    Namespace: allocation.namespace,
    JobID: allocation.jobId,
    NodeName: allocation.nodeName,
    Version: allocation.version,
    Stopping: allocation.desired !== 'run' && !isEnded(allocation),
    Canary: allocation.canary ?? false,
    Healthy: healthOf(allocation),
    Restarts: allocation.report?.tasks.reduce((sum, { restarts }) => sum + restarts, 0) ?? 0,
    Ports: allocation.ports.map(({ label, value, dynamic }) => ({ Label: label, Value: value, Dynamic: dynamic })),
    CreatedAt: Math.floor(timeOfIndex(allocation.createIndex)),
  }) satisfies wire.Sent<typeof wire.AllocationRow>;

type Glance = NonNullable<Awaited<ReturnType<typeof glanceAtJob>>>;

const standing = ({ view, chief }: Glance) => ({
  Status: view.head.stop ? 'stopped' : view.head.paused ? 'paused' : view.status,
  Finding: chief && { Kind: chief.kind, Summary: chief.summary },
});

async function jobRow({ platform, permissions }: Call, head: Head, silent: ReadonlySet<string>) {
  const glance = await glanceAtJob(platform, head, permissions, silent);
  if (!glance) return undefined;
  const { view, healthy, desired, running } = glance;
  return {
    ID: head.jobId,
    Namespace: head.namespace,
    Type: isParameterized(view.job) ? 'parameterized' : isPeriodic(view.job) ? 'periodic' : head.type,
    ...standing(glance),
    Healthy: healthy,
    Desired: desired,
    Running: running,
    Allocations: view.allocations.filter((each) => !isEnded(each)).map(onMap),
  } satisfies wire.Sent<typeof wire.JobRow>;
}

/** The list leaves out launches that have ended, of which a periodic job can have thousands. */
async function jobs(call: Call) {
  const { platform, request } = call;
  // A caller that polls has most rows already, and only those of jobs that have changed are made again.
  const around = request.headers['if-none-match'] === undefined ? undefined : await readSurroundings(platform);
  const silent = await silentNodes(platform);
  const row = async (head: Head) => {
    const make = () => jobRow(call, head, silent);
    return around ? keptPart(call, head.incarnation, await glanceRevision(platform, head, around), make) : make();
  };
  const shown = (head: Head) => call.may(head) && !head.purged && !(head.parent && head.status === 'dead');
  return page(call, headsFor(call, call.namespace), {
    token: (head) => `${head.namespace}.${head.jobId}`,
    row: (head) => (shown(head) ? row(head) : undefined),
  });
}

function nodeRow({ node, usage }: NodeLoad) {
  const amounts = ({ cpu = 0, memory = 0, disk = 0 }) => ({ CPU: cpu, MemoryMB: memory, DiskMB: disk });
  const { name, datacenter, pool } = node.fingerprint;
  const heard = node.drain ? 'draining' : node.eligible ? 'ready' : 'ineligible';
  const open = node.revoked ? 'revoked' : node.silentSince === undefined ? heard : 'silent';
  return {
    ID: node.id,
    Name: name,
    Datacenter: datacenter,
    NodePool: pool,
    State: node.status === 'ready' ? open : node.status,
    Capacity: amounts(capacityOf(node.fingerprint)),
    Used: amounts(usage),
  } satisfies wire.Sent<typeof wire.NodeRow>;
}

/** The ledger's sums and port numbers cover every namespace, and say nothing of whose they are. */
async function node({ platform, permissions, id }: Call) {
  const load = found((await asTheyStand(readLoads(platform, [id]))).get(id), 'node');
  const allocations = await allocationsOnNode(platform, id);
  return json({
    ...nodeRow(load),
    HeldPorts: heldPorts(load.usage),
    Allocations: allocations.filter((each) => permissions.onJob(each, 'read-job')).map(inTable),
  } satisfies wire.Sent<typeof wire.NodeUsage>);
}

export const OVERVIEW = [
  route('GET /drover/v1/overview/jobs', byJob(toList('read-job')), jobs),
  route('GET /drover/v1/overview/job/*id', inNamespace('read-job'), async (call) =>
    pageOf(call, (await requireView(call)).allocations, { token: ({ id }) => id, row: inTable }),
  ),
  route('GET /drover/v1/overview/nodes', inArea('node', 'read'), async (call) =>
    pageOf(call, [...(await asTheyStand(readFleet(call.platform))).values()], {
      token: (load) => load.node.id,
      row: nodeRow,
    }),
  ),
  route('GET /drover/v1/overview/node/:id', inArea('node', 'read'), node),
  ...OVERVIEW_OF_SERVICES,
  ...TIMELINE,
];
