import { z } from 'zod';
import type { Happening } from '../../control/history/timeline/happening.ts';
import { readTimeline } from '../../control/history/timeline/read.ts';
import type { JobRef } from '../../model/head.ts';
import type { Sent } from '../../wire/fields.ts';
import { TIMELINE_VIEWS, type TimelineEntry, type TimelinePage } from '../../wire/timeline.ts';
import { periodOf } from '../history-query.ts';
import { queryOf } from '../input.ts';
import { json } from '../reply.ts';
import { A_TOKEN, inNamespace } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { actorShape } from '../shapes/audit.ts';

const Query = z.object({ view: z.enum(TIMELINE_VIEWS).default('all') });

/** A record's time can be a little ahead of this function's clock. */
const LEAD_MS = 60_000;

const shape = ({ id, at, kind, outcome, summary, details, actor, about }: Happening) =>
  ({
    ...{ ID: id, Time: new Date(at).toISOString(), Kind: kind, Outcome: outcome },
    ...{ Summary: summary, Details: details, Actor: actor && actorShape(actor) },
    ...{ Namespace: about.namespace, JobID: about.jobId, Version: about.version },
    ...{ AllocID: about.allocId, NodeID: about.nodeId, VolumeID: about.volumeId, Path: about.path },
  }) satisfies Sent<typeof TimelineEntry>;

async function timeline(call: Call, job?: JobRef) {
  const { platform, permissions } = call;
  const until = Math.max(0, Math.min(periodOf(call).until ?? Infinity, Math.floor(platform.clock.now()) + LEAD_MS));
  const page = await readTimeline({ platform, permissions, job, until }, queryOf(call.request, Query).view);
  return json({
    Entries: page.happenings.map(shape),
    Next: page.next === undefined ? '' : new Date(page.next).toISOString(),
    Cut: page.cut ?? false,
  } satisfies Sent<typeof TimelinePage>);
}

export const TIMELINE = [
  // Each entry is judged by the job or the node that it is about.
  route('GET /drover/v1/timeline', A_TOKEN, (call) => timeline(call)),
  route('GET /drover/v1/timeline/job/*id', inNamespace('read-job'), (call) => timeline(call, jobOf(call))),
];
