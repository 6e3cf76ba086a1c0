import { z } from 'zod';
import {
  failDeployment,
  judgeAllocations,
  pauseDeployment,
  promoteDeployment,
} from '../../control/jobs/deployments.ts';
import type { Accepted } from '../../control/jobs/jobs.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, fields, flag, invalid } from '../input.ts';
import { onObject } from '../requirements.ts';
import { route } from '../route.ts';
import { accepted } from '../shapes/accepted.ts';
import { requireDeployment } from './deployment-reads.ts';

const names = z.array(z.string()).default([]);
const Promote = fields({ All: flag, Groups: names });
const Pause = fields({ Pause: flag });
const Verdicts = fields({ HealthyAllocationIDs: names, UnhealthyAllocationIDs: names });

const amended = (outcome: Accepted & { revertTo?: number }) =>
  accepted(outcome, {
    DeploymentModifyIndex: outcome.index,
    RevertedJobVersion: outcome.revertTo ?? null,
  } satisfies wire.SentBeside<typeof wire.DeploymentUpdate, typeof wire.Scheduled>);

export const DEPLOYMENT_WRITES = [
  route('PUT /v1/deployment/promote/:id', onObject('submit-job', 'promote-deployment'), async (call) => {
    const deployment = await requireDeployment(call);
    const { All, Groups } = bodyOf(call.request, Promote);
    if (!All && Groups.length === 0) throw invalid('say what to promote, with All or Groups');
    return amended(await promoteDeployment(call, deployment, All ? undefined : Groups));
  }),

  route('PUT /v1/deployment/fail/:id', onObject('submit-job', 'fail-deployment'), async (call) =>
    amended(await failDeployment(call, await requireDeployment(call))),
  ),

  route('PUT /v1/deployment/pause/:id', onObject('submit-job', 'pause-deployment'), async (call) =>
    amended(await pauseDeployment(call, await requireDeployment(call), bodyOf(call.request, Pause).Pause)),
  ),

  route(
    'PUT /v1/deployment/allocation-health/:id',
    onObject('submit-job', 'set-alloc-health-deployment'),
    async (call) => {
      const deployment = await requireDeployment(call);
      const { HealthyAllocationIDs: healthy, UnhealthyAllocationIDs: unhealthy } = bodyOf(call.request, Verdicts);
      const failing = new Set(unhealthy);
      const verdicts = new Map([...healthy, ...unhealthy].map((id) => [id, !failing.has(id)]));
      if (verdicts.size === 0) throw invalid('name at least one healthy or unhealthy allocation');
      return amended(await judgeAllocations(call, deployment, verdicts));
    },
  ),
];
