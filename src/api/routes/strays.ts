import { z } from 'zod';
import { Rejection } from '../../control/rejection.ts';
import { adoptStrays } from '../../control/strays/adoption.ts';
import { type AdoptionPlan, planAdoption } from '../../control/strays/adoption-plan.ts';
import { type Located, listStrays, stopStrays, straysAmong } from '../../control/strays/strays.ts';
import type { Node } from '../../model/node.ts';
import type { Sent } from '../../wire/fields.ts';
import {
  type Adoption,
  MAX_STRAYS_PER_REQUEST,
  type Stray,
  type Strays,
  type StraysStopped,
} from '../../wire/stray.ts';
import { bodyOf, fields, invalid } from '../input.ts';
import { json } from '../reply.ts';
import { MANAGEMENT } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { jobDiff } from '../shapes/job-diff.ts';

const IDs = z.array(z.uuid()).min(1).max(MAX_STRAYS_PER_REQUEST);
const Chosen = fields({ IDs });
const Approved = fields({ IDs, Digest: z.string('give the Digest of the plan') });

const strayShape = ({ stray, node }: Located): Sent<typeof Stray> => ({
  ID: stray.allocId,
  Namespace: stray.namespace,
  JobID: stray.jobId,
  JobVersion: stray.version,
  TaskGroup: stray.group,
  NodeID: node.id,
  NodeName: node.fingerprint.name,
  DesiredStatus: stray.desired,
  Ports: stray.ports.map(({ value }) => value),
  CPU: stray.cpu,
  MemoryMB: stray.memory,
});

const adoptionShape = ({ intakes, refused, digest }: AdoptionPlan, adopted: string[]): Sent<typeof Adoption> => ({
  Intakes: intakes.map((intake) => ({
    Version: 'job' in intake ? undefined : intake.version,
    Diff: 'job' in intake ? jobDiff(intake.over, intake.job) : undefined,
    Strays: intake.strays.map(strayShape),
  })),
  Refused: refused.map((each) => ({ Stray: strayShape(each), Reason: each.reason })),
  Digest: digest,
  Adopted: adopted,
});

async function planFor({ platform, permissions }: Call, allocIds: string[]): Promise<AdoptionPlan> {
  const strays = await straysAmong(platform, allocIds);
  const [first] = strays;
  if (!first) throw new Rejection('notFound', 'none of those is a stray');
  const { namespace, jobId } = first.stray;
  if (strays.some(({ stray }) => stray.namespace !== namespace || stray.jobId !== jobId))
    throw invalid('adopt the strays of one job at a time');
  return planAdoption(platform, permissions, { namespace, jobId }, strays);
}

export const STRAYS = [
  route('GET /drover/v1/strays', MANAGEMENT, async ({ platform }) => {
    const { strays, silent, tooOld } = await listStrays(platform);
    const names = (nodes: Node[]) => nodes.map(({ fingerprint }) => fingerprint.name).sort();
    const listed = { Strays: strays.map(strayShape), SilentNodes: names(silent), OldNodes: names(tooOld) };
    return json(listed satisfies Sent<typeof Strays>);
  }),

  route('PUT /drover/v1/strays/plan', MANAGEMENT, async (call) =>
    json(adoptionShape(await planFor(call, bodyOf(call.request, Chosen).IDs), [])),
  ),

  route('PUT /drover/v1/strays/adopt', MANAGEMENT, async (call) => {
    const approved = bodyOf(call.request, Approved);
    const plan = await planFor(call, approved.IDs);
    if (plan.digest !== approved.Digest)
      throw new Rejection('conflict', `job "${plan.jobId}" or its strays have changed since the plan; plan again`);
    return json(adoptionShape(plan, await adoptStrays(call, plan)));
  }),

  route('PUT /drover/v1/strays/stop', MANAGEMENT, async (call) =>
    json({ Stopped: await stopStrays(call, bodyOf(call.request, Chosen).IDs) } satisfies Sent<typeof StraysStopped>),
  ),
];
