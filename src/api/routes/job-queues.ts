import { z } from 'zod';
import { cancelHeld } from '../../control/jobs/queue/cancel.ts';
import { readQueue } from '../../control/jobs/queue/reads.ts';
import type * as wire from '../../wire/index.ts';
import { queryCount, queryOf } from '../input.ts';
import { json } from '../reply.ts';
import { inNamespace } from '../requirements.ts';
import { jobOf, route } from '../route.ts';
import { nanosOfIndex } from '../shapes/time.ts';

const DEFAULT_PAGE = 100;
const MAX_PAGE = 1000;

const Paging = z.object({
  per_page: queryCount.default(0),
  next_token: z
    .string()
    .regex(/^(\d{2}-\d{16}-[\da-f]{24})?$/, 'not a token of this list')
    .optional(),
});

export const JOB_QUEUES = [
  route('GET /drover/v1/job/*id/queue', inNamespace('read-job'), async (call) => {
    const { per_page, next_token } = queryOf(call.request, Paging);
    const size = Math.min(per_page || DEFAULT_PAGE, MAX_PAGE);
    const { head, limit, seats, held, line, next } = await readQueue(call.platform, jobOf(call), size, next_token);
    return json({
      JobID: head.jobId,
      Namespace: head.namespace,
      Limit: limit ?? null,
      Running: seats.map(({ jobId, since }) => ({ ID: jobId, Since: nanosOfIndex(since) })),
      Held: held,
      Line: line.map(({ jobId, priority, since }) => ({ ID: jobId, Priority: priority, Since: nanosOfIndex(since) })),
      NextToken: next ?? '',
    } satisfies wire.Sent<typeof wire.JobQueue>);
  }),

  route('DELETE /drover/v1/job/*id/queue', inNamespace('submit-job', 'deregister-job'), async (call) => {
    const { cancelled, index } = await cancelHeld(call, jobOf(call));
    return json({ Cancelled: cancelled } satisfies wire.Sent<typeof wire.QueueCancelled>, index);
  }),
];
