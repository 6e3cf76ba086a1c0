import { z } from 'zod';
import { readLoggedAllocations, withheldAmong } from '../../control/relay/logged-allocations.ts';
import { FOLLOW_WAIT_MS } from '../../control/relay/reading.ts';
import { askNode, TooOld, Unreachable } from '../../control/relay/relay.ts';
import { WantedLog } from '../../protocol/relay.ts';
import type { Sent } from '../../wire/fields.ts';
import { LOGS_PER_CALL, type LoggedAllocations, type LogParts, MAX_ENDED } from '../../wire/job-logs.ts';
import { checked, queryCount, queryFlag, queryOf } from '../input.ts';
import { withReadingSlot } from '../read-part.ts';
import { json } from '../reply.ts';
import { inNamespace } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';

const READ_LOGS = inNamespace('read-logs', 'read-fs');
const DEFAULT_ENDED = 20;

const since = z.iso
  .datetime({ offset: true, error: 'expected a time such as 2026-01-31T09:00:00Z' })
  .transform(Date.parse)
  .optional();
const Listing = z.object({ since, ended: queryCount.max(MAX_ENDED).default(DEFAULT_ENDED), update: queryFlag });
const Reading = z.object({ node_id: z.uuid(), since, lines: queryCount.optional(), follow: queryFlag });

/** `ALLOCATION.STREAM.OFFSET.TASK`, with no offset at a first read. The task is last, since its name can hold a dot. */
const Log = z
  .string()
  .transform((text): unknown => {
    const [allocId, stream, offset, ...task] = text.split('.');
    return { allocId, stream, offset: offset ? Number(offset) : undefined, task: task.join('.') };
  })
  .pipe(WantedLog);
const Logs = z.object({ log: z.array(Log).min(1).max(LOGS_PER_CALL.count) });

const iso = (at: number | undefined) => (at === undefined ? undefined : new Date(at).toISOString());

async function parts(call: Call): Promise<Sent<typeof LogParts>> {
  const { platform, request } = call;
  const { node_id: nodeId, follow, ...start } = queryOf(request, Reading);
  const { log: logs } = checked(Logs, { log: request.query.getAll('log') });
  // The agent gives only the logs of this job and its launches, so no allocation that still runs is read here.
  const action = { kind: 'jobLogs' as const, ...jobOf(call), logs, ...start };
  return withReadingSlot(platform, follow, async (waits) => {
    const asking = { signal: request.signal, waitMs: waits ? FOLLOW_WAIT_MS : undefined };
    const given = await askNode(platform, nodeId, action, asking);
    const ended = logs.flatMap(({ allocId }, at) => (given[at]?.final && given[at].data ? allocId : []));
    const withheld = await withheldAmong(platform, ended);
    const Parts = logs.map(({ allocId }, at) => {
      const part = given[at];
      if (!part || withheld.has(allocId)) return null;
      const Offset = part.offset + Buffer.byteLength(part.data, 'base64');
      return { Data: part.data, Offset, Left: Math.max(0, part.size - Offset), Final: part.final };
    });
    return { Parts, Fault: '', Reason: '', Crowded: follow && !waits };
  }).catch((error: unknown) => {
    // Neither is the call's failure: the reader goes on with the archive, or with one log at a time.
    if (!(error instanceof Unreachable || error instanceof TooOld)) throw error;
    const Fault = error instanceof TooOld ? 'old-agent' : 'unreachable';
    return { Parts: [], Fault, Reason: error.message, Crowded: false };
  });
}

export const JOB_LOGS = [
  route('GET /drover/v1/job/*id/logs', READ_LOGS, async (call) => {
    const { since = 0, ended, update: isUpdate } = queryOf(call.request, Listing);
    const now = call.platform.clock.now();
    const found = await readLoggedAllocations(call.platform, jobOf(call), { since, ended, isUpdate });
    return json({
      Allocations: found.allocations.map(({ id, jobId, nodeId, tasks, createdAt, endedAt }) => ({
        ...{ ID: id, JobID: jobId, NodeID: nodeId, Tasks: tasks },
        ...{ CreatedAt: iso(createdAt), EndedAt: iso(endedAt) },
      })),
      MoreEnded: found.moreEnded,
      LaunchesLeftOut: found.launchesLeftOut,
      Now: iso(now),
    } satisfies Sent<typeof LoggedAllocations>);
  }),

  route('GET /drover/v1/job/*id/log-parts', READ_LOGS, async (call) => json(await parts(call))),
];
