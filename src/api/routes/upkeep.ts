import { collectGarbage } from '../../control/jobs/garbage.ts';
import { recountAll } from '../../control/jobs/summaries.ts';
import { checkCluster } from '../../control/scheduling/check.ts';
import type * as wire from '../../wire/index.ts';
import { empty, json } from '../reply.ts';
import { inArea, MANAGEMENT } from '../requirements.ts';
import { route } from '../route.ts';

export const UPKEEP = [
  route('PUT /v1/system/gc', MANAGEMENT, (call) => collectGarbage(call).then(empty)),

  route('PUT /v1/system/reconcile/summaries', MANAGEMENT, (call) => recountAll(call).then(empty)),

  route('GET /drover/v1/check', inArea('operator', 'read'), async ({ platform }) => {
    const { violations, checked } = await checkCluster(platform);
    return json({
      Violations: violations.map(({ promise, detail }) => ({ Promise: promise, Detail: detail })),
      Checked: { Jobs: checked.jobs, Nodes: checked.nodes, Allocations: checked.allocations },
    } satisfies wire.Sent<typeof wire.PromiseCheck>);
  }),
];
