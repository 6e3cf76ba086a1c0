import type { Client } from '../../client/client.ts';
import { route } from '../../client/route.ts';
import { isComing, isReady } from '../../model/dependencies.ts';
import { isBatchType } from '../../model/job-kind.ts';
import { Dependencies } from '../../wire/dependencies.ts';
import type { Evaluation } from '../../wire/evaluation.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { type Followed, followRollout } from './rollout.ts';
import { whyCommand } from './why-command.ts';

/**
 * Follows a version that is held for other jobs, and then its rollout, so that the exit code still says whether the release
 * went well. It does not wait for a job that needs someone's help, unless `--wait` asks, and never for one that has failed.
 */
export async function followHold(
  session: Session,
  client: Client,
  { JobID, Namespace, Type }: { JobID: string; Namespace: string | undefined; Type: Evaluation['Type'] },
): Promise<Followed> {
  const { terminal, options } = session;
  const leave = (status: Followed['status'], exitCode: number, words: string): Followed => {
    terminal.say(words);
    session.exitCode = exitCode;
    return { status };
  };
  const stays = `Job "${JobID}" stays held, and starts by itself once that has changed. For more: ${whyCommand(JobID, Namespace)}`;
  const updates = client.watch((call) => client.get(route`/drover/v1/job/${JobID}/dependencies`, Dependencies, call));
  const told = new Map<string, string>();
  for (let version: number | undefined; ; ) {
    const { Version, Stop, Held, Jobs, DeploymentID } = (await updates.next()).value;
    version ??= Version;
    const isOver = Stop || Version !== version;
    // `--wait` goes on to the work's outcome, which tells how it ended.
    if (isOver && options.wait) return { status: 'held' };
    if (isOver)
      return leave('failed', EXIT.failed, `Job "${JobID}" was ${Stop ? 'stopped' : 'changed'} while it was held.`);
    for (const { ID, Words } of Jobs) {
      if (told.get(ID) !== Words) terminal.say(`Job "${ID}" ${Words}.`);
      told.set(ID, Words);
    }
    if (!Held) return DeploymentID ? followRollout(session, client, DeploymentID) : { status: 'placed' };
    if (Jobs.some(({ State }) => State === 'failed')) return leave('failed', EXIT.failed, stays);
    if (options.wait) continue;
    if (Jobs.some(({ State }) => !isReady(State) && !isComing(State))) return leave('held', EXIT.unplaced, stays);
    if (isBatchType(Type)) return leave('held', EXIT.ok, `Job "${JobID}" is held, and starts by itself.`);
  }
}
