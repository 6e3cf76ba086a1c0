import pMap from 'p-map';
import type { Permissions } from '../../model/acl.ts';
import type { Claim } from '../../model/allocation.ts';
import type { Transfer } from '../../model/disk.ts';
import type { Node } from '../../model/node.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import { jobKey } from '../../store/core/keys.ts';
import type { NodeRows } from '../../store/nodes.ts';
import { counted, some } from '../../wording/text.ts';
import { readJobView } from '../jobs/job-view.ts';
import { DEPTHS, gather } from './evidence.ts';
import type { Finding } from './finding.ts';
import { drainsIn } from './findings/drain.ts';
import { straysInDrain } from './findings/strays.ts';
import { command, lasting } from './phrases.ts';

/** What a node's drain waits for, which is the same question as a job's, asked from the other side. */

/** Bounds the jobs that are looked into, since each is a read of a whole job. */
const MAX_JOBS = 10;
const JOBS_AT_ONCE = 4;

async function heldBy(platform: Platform, claim: Claim, nodeId: string, permissions: Permissions): Promise<Finding[]> {
  const view = await readJobView(platform, claim);
  const groups = view ? await gather(platform, view, permissions, DEPTHS.drain) : [];
  const more = `It is of job "${claim.jobId}", of which ${command(claim, 'why', claim.jobId)} says more.`;
  return groups
    .flatMap((evidence) => drainsIn(evidence, nodeId))
    .map((finding) => ({ ...finding, jobId: claim.jobId, details: [more, ...(finding.details ?? [])] }));
}

function exiting({ id, status, silentSince }: Node, claims: readonly Claim[]): Finding[] {
  if (status === 'down' || silentSince !== undefined) {
    const state = status === 'down' ? 'down' : 'silent';
    const summary = `The node is ${state}, so it cannot report that its tasks have stopped.`;
    return [{ kind: `node-${state}`, summary, fix: `If the host is gone for good: \`drover node purge ${id}\`.` }];
  }
  const ids = claims.flatMap(({ allocId, desired }) => (desired === 'run' ? [] : shortId(allocId)));
  if (ids.length === 0) return [];
  const summary = `The drain waits for the exit of ${counted(ids.length, 'allocation')}: ${some(ids)}.`;
  return [{ kind: 'predecessor', summary, fix: 'Wait: that takes a `shutdown_delay` and a `kill_timeout` at most.' }];
}

function sending(transfers: readonly Transfer[], permissions: Permissions): Finding[] {
  if (transfers.length === 0) return [];
  const readable = transfers.filter((each) => permissions.onJob(each, 'read-job'));
  const ids = readable.length > 0 ? `: ${some(readable.map(({ allocId }) => shortId(allocId)))}` : '';
  const summary = `The node has yet to send the ephemeral disk of ${counted(transfers.length, 'allocation')}${ids}.`;
  return [{ kind: 'disk-wait', summary, fix: 'Wait, and keep the host up: what it has not sent is lost with it.' }];
}

export async function explainDrain(
  platform: Platform,
  { node, claims, transfers, strays }: Pick<NodeRows, 'claims' | 'transfers' | 'strays'> & { node: Node },
  permissions: Permissions,
) {
  const disks = sending(transfers, permissions);
  const { drain, fingerprint, id } = node;
  if (!drain) return { summary: `Node ${fingerprint.name} is not draining.`, findings: disks };
  const left = claims.filter(({ system }) => !(system && drain.ignoreSystemJobs));
  const readable = left.filter((each) => permissions.onJob(each, 'read-job'));
  // System jobs only wait for the others, so they come last.
  const staying = readable.filter(({ desired }) => desired === 'run').sort((a, b) => +a.system - +b.system);
  const jobs = [...new Map(staying.map((claim) => [jobKey(claim), claim])).values()];
  const ask = (claim: Claim) => heldBy(platform, claim, id, permissions);
  const held = await pMap(jobs.slice(0, MAX_JOBS), ask, { concurrency: JOBS_AT_ONCE });
  const summary = [
    `Node ${fingerprint.name} is draining, with ${counted(left.length, 'allocation')} left.`,
    drain.deadlineAt !== undefined && `Its deadline is in ${lasting(drain.deadlineAt - platform.clock.now())}.`,
    readable.length < left.length && `The token may not read the jobs of ${left.length - readable.length}.`,
    jobs.length > MAX_JOBS && `${MAX_JOBS} of its ${jobs.length} jobs are explained here.`,
  ];
  return {
    summary: summary.filter(Boolean).join(' '),
    findings: [...held.flat(), ...exiting(node, readable), ...straysInDrain(strays), ...disks],
  };
}
