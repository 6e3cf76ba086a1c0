import { isDeepStrictEqual } from 'node:util';
import { Assignment } from '../../model/assignment.ts';
import type { Job } from '../../model/job.ts';
import { type Node, nodeMeta } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import type { JobRequest, SyncReply, SyncRequest } from '../../protocol/sync.ts';
import { getClaim } from '../../store/claims.ts';
import { openBeat } from '../../store/host-rows.ts';
import { getLastTick, renewLease } from '../../store/leases.ts';
import { getNode, type NodeRows, readNodeRows } from '../../store/nodes.ts';
import { getSpec } from '../../store/specs.ts';
import { readTransfers } from '../../store/transfers.ts';
import { exchangeDiscovery } from '../discovery/exchange.ts';
import { Rejection } from '../rejection.ts';
import { openRequests } from '../relay/relay.ts';
import { recordStrays } from '../strays/booking.ts';
import { beatTerms, hostOf, restFor, rowsAddressOf } from './beats.ts';
import { checkSecret } from './join.ts';
import { inJoinedPool } from './join-rights.ts';
import { leaseLength, returnGrace } from './leases.ts';
import { jobsOfNewClaims } from './new-jobs.ts';
import { changeNode } from './nodes.ts';
import { domainsOf } from './outages.ts';
import { SYNCS_PER_LEASE } from './pace.ts';
import { isStored, recordReports } from './reports.ts';
import { revived, withDrain } from './transitions.ts';

/** An agent repeats its drain notice in every sync, with a deadline that the network's delay makes waver. */
const DRAIN_SLACK_MS = 10_000;

/** The sync is older than one that has already been seen. */
export class StaleSync extends Error {
  override readonly name = 'StaleSync';

  constructor(readonly newest: number) {
    super(`sequence ${newest} has been seen`);
  }
}

/** A node may read only the versions that its claims name. */
export async function jobForNode(platform: Platform, { nodeId, allocId, version }: JobRequest): Promise<Job> {
  const claim = await getClaim(platform, nodeId, allocId);
  const job = claim?.version === version ? await getSpec(platform, claim) : undefined;
  if (!job) throw new Rejection('notFound', `the node has no claim on version ${version} for allocation ${allocId}`);
  return job;
}

function afterSync(read: Node, now: number, { fingerprint, more, drain }: SyncRequest, graceMs: number): Node {
  let node = fingerprint && !isDeepStrictEqual(fingerprint, read.fingerprint) ? { ...read, fingerprint } : read;
  if (!more) node = revived(node, now, graceMs);
  const drainedInTime = node.drain
    ? (node.drain.deadlineAt ?? Number.POSITIVE_INFINITY) <= now + (drain?.deadlineMs ?? 0) + DRAIN_SLACK_MS
    : !node.eligible && node.lastDrain?.byAgent;
  if (drain && !drainedInTime)
    node = withDrain(node, now, { ...drain, meta: { message: drain.reason }, byAgent: true });
  return node;
}

/** Writes what a sync changes of its node. A fingerprint that is too large to store leaves the last one standing. */
async function recordNode(platform: Platform, read: Node, request: SyncRequest, graceMs: number): Promise<Node> {
  let node = read;
  const record = async (told: SyncRequest) => {
    const change = (current: Node, now: number) => afterSync(current, now, told, graceMs);
    if (change(read, platform.clock.now()) !== read) node = await changeNode(platform, read.id, change);
  };
  const stored = await isStored(platform, `fingerprint of node ${read.id}`, () => record(request));
  if (!stored) await record({ ...request, fingerprint: undefined });
  return node;
}

/** Throws unless both tables answer, since a `sync` that cannot reach them renews no lease. */
export async function checkSyncHealth(platform: Platform): Promise<void> {
  await Promise.all([getNode(platform, 'probe'), getLastTick(platform)]);
}

/** The requests and the answers of a sync. Orders must reach the node even when these reads fail. */
async function extrasFor(platform: Platform, rows: NodeRows & { node: Node }, request: SyncRequest) {
  const warn = (error: unknown) =>
    void platform.log.warn('a sync went without its requests', { nodeId: request.nodeId, error });
  const [requests, discovery] = await Promise.all([
    openRequests(platform, rows.requests).catch(warn),
    exchangeDiscovery(platform, rows, request),
  ]);
  return { ...discovery, requests: requests ?? [], owed: discovery.owed || !requests || undefined };
}

async function renew(platform: Platform, node: Node, request: SyncRequest, leaseMs: number): Promise<void> {
  const { sequence, fingerprint = node.fingerprint, beats } = request;
  const newest = await renewLease(platform, {
    ...hostOf(node),
    ...(beats ? beatTerms(platform, node, leaseMs) : { expiresAt: platform.clock.now() + leaseMs, beats: undefined }),
    sequence,
    domains: domainsOf(fingerprint),
  });
  if (newest !== undefined && newest > sequence) throw new StaleSync(newest);
  if (beats && !beats.hasRow) await openBeat(platform, hostOf(node));
}

/** A node may rest unless it needs a sync that no summons would call for. */
const mayRest = ({ more }: SyncRequest, { owed, requests, transfers }: SyncReply): boolean =>
  !more && !owed && requests.length === 0 && !transfers;

/** Heartbeat, report and poll. Reports are recorded before the node is revived, so the pass that follows has them. */
export async function syncNode(platform: Platform, told: SyncRequest, secret: string): Promise<SyncReply> {
  const { nodeId, sequence } = told;
  const began = platform.clock.now();
  const [rows, leaseMs] = await Promise.all([readNodeRows(platform, nodeId), leaseLength(platform)]);
  let { node, claims, transfers } = rows;
  checkSecret(node, secret);
  const request = { ...told, fingerprint: told.fingerprint && inJoinedPool(node, told.fingerprint) };
  const retired = node.status === 'retired';
  if (retired) claims = [];
  const jobs = jobsOfNewClaims(platform, claims, request.known);
  let astray: Awaited<ReturnType<typeof recordStrays>> | undefined;
  if (!retired) {
    await renew(platform, node, request, leaseMs);
    // Strays are booked before any room is released, or it might be offered as free.
    astray = await recordStrays(platform, rows, request);
    const released = await recordReports(platform, node, claims, request);
    claims = claims.filter((claim) => !released.has(claim.allocId));
    // The reply that lets the agent collect an allocation must also say that its disk is wanted.
    if (request.reports.some(({ allocId, hasDisk }) => hasDisk && released.has(allocId)))
      transfers = await readTransfers(platform, nodeId);
    node = await recordNode(platform, node, request, returnGrace(platform, leaseMs));
  }
  const reply: SyncReply = {
    sequence,
    retired,
    intervalMs: Math.ceil(leaseMs / SYNCS_PER_LEASE),
    assignments: claims.map((claim) => Assignment.parse(claim)),
    strays: astray?.strays,
    epoch: platform.settings.epoch,
    jobs: await jobs,
    transfers: transfers.length > 0 ? transfers.map(({ allocId }) => allocId) : undefined,
    meta: nodeMeta(node),
    doorbell: retired ? undefined : node.doorbell,
    ...(await extrasFor(platform, { ...rows, node, claims }, request)),
  };
  if (retired || !request.beats) return reply;
  const rest = mayRest(request, reply) && !astray?.owed ? restFor(platform, node, leaseMs, began) : undefined;
  return { ...reply, rows: rowsAddressOf(platform, node), rest };
}
