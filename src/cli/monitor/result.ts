import type { Client } from '../../client/client.ts';
import { unlessMissing } from '../../client/errors.ts';
import { RETRY } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Anything } from '../../wire/fields.ts';
import type { Session } from '../session.ts';
import { followToEnd } from './evaluation.ts';
import { followHold } from './hold.ts';
import type { Followed } from './rollout.ts';
import { awaitWork, type Work } from './work.ts';

/** A launch in a queue has no evaluation to say that it is held for other jobs. One that is gone is left to its outcome. */
async function followQueued(session: Session, client: Client, { jobId }: Work, Namespace?: string): Promise<Followed> {
  const followed = await followHold(session, client, { JobID: jobId, Namespace, Type: 'batch' }).catch(unlessMissing);
  return followed ?? { status: 'submitted' };
}

/**
 * Follows an evaluation and any `work` that it starts, and with `--json` then prints how it ended: `facts`, and the records
 * as the API has them. The result is printed whatever the exit code, since a pipeline needs it most after a failure.
 */
export async function followToResult(
  session: Session,
  client: Client,
  facts: { EvalID: string; Namespace?: string } & Record<string, unknown>,
  work?: Work,
): Promise<void> {
  const { status, deploymentId, rollbackId } =
    work && !facts.EvalID
      ? await followQueued(session, client, work, facts.Namespace)
      : await followToEnd(session, client, facts.EvalID);
  const ending = work && status !== 'failed' ? await awaitWork(session, client, work) : undefined;
  if (!session.options.json) return;
  // Work can outlast its evaluation, which is collected meanwhile.
  const record = async (kind: 'evaluation' | 'deployment', id: string | undefined) => {
    if (!id) return 'null';
    const reply = await client.get(route`/v1/${kind}/${id}`, Anything, { retry: RETRY.patient }).catch(unlessMissing);
    return reply?.json ?? 'null';
  };
  const [evaluation, deployment, rollback] = await Promise.all([
    record('evaluation', status === 'submitted' ? undefined : facts.EvalID),
    record('deployment', deploymentId),
    record('deployment', rollbackId),
  ]);
  // The records stay text, since parsing would round their nanosecond times.
  const own = JSON.stringify({ Status: ending?.status ?? status, ...facts, Run: ending?.run }).slice(1, -1);
  session.terminal.json(`{${own},"Evaluation":${evaluation},"Deployment":${deployment},"Rollback":${rollback}}`);
}
