import { route } from '../../client/route.ts';
import { AllocationStub } from '../../wire/allocation.ts';
import type { Evaluation } from '../../wire/evaluation.ts';
import type { Found } from '../find.ts';
import { ago } from '../output/format.ts';
import { fields, section } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';
import type { Session } from '../session.ts';
import { allocationTable } from './lists.ts';
import { placementFailures } from './placement.ts';

export async function evaluationView(session: Session, { client, value }: Found<Evaluation>): Promise<Block[]> {
  const { value: placed } = await client.list(route`/v1/evaluation/${value.ID}/allocations`, AllocationStub);
  return [
    fields([
      ['ID', session.id(value.ID)],
      ['Created', ago(value.CreateTime)],
      ['Modified', ago(value.ModifyTime)],
      ['Status', status(value.Status)],
      ['Status Description', value.StatusDescription],
      ['Type', value.Type],
      ['TriggeredBy', value.TriggeredBy],
      ['Job ID', value.JobID],
      ['Namespace', value.Namespace],
      ['Node ID', session.id(value.NodeID)],
      ['Priority', value.Priority],
      ['Deployment ID', session.id(value.DeploymentID)],
      ['Previous Eval', session.id(value.PreviousEval)],
      ['Next Eval', session.id(value.NextEval)],
      ['Blocked Eval', session.id(value.BlockedEval)],
    ]),
    placed.length > 0 ? section('Placed Allocations', allocationTable(session, placed, 'job')) : [],
    section('Failed Placements', placementFailures(value.FailedTGAllocs)),
  ];
}
