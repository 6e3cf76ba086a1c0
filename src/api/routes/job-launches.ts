import { z } from 'zod';
import { dispatchJob, forceLaunch } from '../../control/jobs/launch.ts';
import { setPaused } from '../../control/jobs/pause.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, entries, fields } from '../input.ts';
import { inNamespace } from '../requirements.ts';
import { jobOf, route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';

const Dispatch = fields({
  Payload: z.base64().default(''),
  Meta: entries(z.string()),
  IdPrefixTemplate: z.string().optional(),
  Priority: z.int().optional(),
});

export const JOB_LAUNCHES = [
  route(
    'PUT /v1/job/*id/periodic/force',
    inNamespace('submit-job', 'dispatch-job', 'force-periodic-job'),
    async (call) => {
      const launch = await forceLaunch(call, jobOf(call));
      return accepted(launch, { LaunchID: launch.jobId } satisfies Partial<wire.Sent<typeof wire.Forced>>);
    },
  ),

  route('PUT /drover/v1/job/*id/pause', inNamespace('submit-job'), async (call) =>
    accepted(await setPaused(call, jobOf(call), true)),
  ),
  route('PUT /drover/v1/job/*id/resume', inNamespace('submit-job'), async (call) =>
    accepted(await setPaused(call, jobOf(call), false)),
  ),

  route('PUT /v1/job/*id/dispatch', inNamespace('dispatch-job'), async (call) => {
    const body = bodyOf(call.request, Dispatch);
    const child = await dispatchJob(call, jobOf(call), {
      payload: Buffer.from(body.Payload, 'base64'),
      meta: Object.fromEntries(body.Meta),
      idempotencyToken: call.request.query.get('idempotency_token') || undefined,
      idPrefix: body.IdPrefixTemplate,
      priority: body.Priority,
    });
    return accepted(child, {
      DispatchedJobID: child.jobId,
      JobCreateIndex: child.jobModifyIndex,
    } satisfies wire.SentBeside<typeof wire.Dispatched, typeof wire.Scheduled>);
  }),
];
