import type { Client } from '../../client/client.ts';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { AllocationStub } from '../../wire/allocation.ts';
import { Evaluation } from '../../wire/evaluation.ts';
import { indent } from '../output/layout.ts';
import { type Block, status } from '../output/text.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { placementFailures } from '../views/placement.ts';
import { followHold } from './hold.ts';
import { type Followed, followRollout } from './rollout.ts';
import { whyCommand } from './why-command.ts';

/** Bounds the placements shown, or a job of a thousand would push everything else off the screen. */
const MAX_PLACEMENTS_SHOWN = 10;

export async function settledEvaluation(client: Client, id: string): Promise<Evaluation> {
  const updates = client.watch((call) => client.get(route`/v1/evaluation/${id}`, Evaluation, call));
  for (;;) {
    const { value: evaluation } = await updates.next();
    if (evaluation.Status !== 'pending') return evaluation;
  }
}

/**
 * Follows an evaluation and then its rollout, and sets the exit code by how they end. A deployment that the user has
 * `abandoned` is not followed, since its failure is what they asked for.
 */
export async function followToEnd(session: Session, client: Client, id: string, abandoned = ''): Promise<Followed> {
  if (id && session.options.detach) session.terminal.say(`Evaluation ID: ${id}`);
  if (!id || session.options.detach) return { status: 'submitted' };
  const evaluation = await reportEvaluation(session, client, id);
  const { DeploymentID } = evaluation;
  if (evaluation.Status === 'failed') {
    session.exitCode = EXIT.failed;
    return { status: 'failed' };
  }
  if (evaluation.DroverHeldFor.length > 0) return followHold(session, client, evaluation);
  if (DeploymentID && DeploymentID !== abandoned) return followRollout(session, client, DeploymentID);
  if (evaluation.FailedTGAllocs.size === 0) return { status: 'placed' };
  session.terminal.say(`For what would fix it: ${whyCommand(evaluation.JobID, evaluation.Namespace)}`);
  session.exitCode = EXIT.unplaced;
  return { status: 'unplaced' };
}

export async function followEvaluation(session: Session, client: Client, id: string, abandoned = ''): Promise<void> {
  await followToEnd(session, client, id, abandoned);
}

async function reportEvaluation(session: Session, client: Client, id: string): Promise<Evaluation> {
  const { terminal } = session;
  const heading = `Evaluation ${session.id(id)}: `;
  if (terminal.canRedraw) terminal.redraw([[heading, status('pending')]]);
  const evaluation = await settledEvaluation(client, id);
  const { value: allocations } = await client.list(route`/v1/evaluation/${id}/allocations`, AllocationStub, {
    retry: RETRY.patient,
  });
  const { Status, StatusDescription, FailedTGAllocs, BlockedEval } = evaluation;
  if (terminal.canRedraw) terminal.redraw([]);
  terminal.say(
    [heading, status(Status), StatusDescription && ` (${StatusDescription})`],
    ...indent([
      ...placements(session, evaluation, allocations),
      ...placementFailures(FailedTGAllocs),
      ...(BlockedEval ? [`Evaluation ${session.id(BlockedEval)} will place the rest when there is room`] : []),
    ]),
  );
  return evaluation;
}

function placements(session: Session, evaluation: Evaluation, allocations: AllocationStub[]): Block {
  const wanted = allocations.filter((allocation) => allocation.DesiredStatus === 'run');
  const shown = wanted
    .toSorted((a, b) => a.Name.localeCompare(b.Name, 'en', { numeric: true }))
    .slice(0, session.options.verbose ? undefined : MAX_PLACEMENTS_SHOWN)
    .map((allocation) => {
      const verb = allocation.CreateIndex < evaluation.CreateIndex ? 'updated' : 'placed';
      const node = allocation.NodeName || session.id(allocation.NodeID);
      return `Allocation ${session.id(allocation.ID)} (${allocation.Name}) ${verb} on ${node}`;
    });
  return wanted.length > shown.length ? [...shown, `and ${wanted.length - shown.length} more`] : shown;
}
