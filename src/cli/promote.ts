import type { Client } from '../client/client.ts';
import { route } from '../client/route.ts';
import { DeploymentUpdate } from '../wire/deployment.ts';
import { followEvaluation } from './monitor/evaluation.ts';
import type { Session } from './session.ts';

/** Promotes a deployment's groups, or all of them if none is named. */
export async function promote(session: Session, client: Client, id: string, groups: string[] | undefined) {
  const { EvalID } = await client.write('PUT', route`/v1/deployment/promote/${id}`, DeploymentUpdate, {
    body: { DeploymentID: id, All: groups === undefined, Groups: groups },
  });
  session.terminal.say(`Promoted the canaries of deployment ${session.id(id)}.`);
  await followEvaluation(session, client, EvalID);
}
