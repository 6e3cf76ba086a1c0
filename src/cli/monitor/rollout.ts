import type { Client } from '../../client/client.ts';
import { RETRY, sleep } from '../../client/retry.ts';
import { route } from '../../client/route.ts';
import { Deployment, isActive } from '../../wire/deployment.ts';
import { maybe } from '../../wire/fields.ts';
import { span } from '../output/format.ts';
import { indent } from '../output/layout.ts';
import { type Block, type Line, render, type Span, status, styled, width } from '../output/text.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { whatWaits } from '../views/job.ts';

/** A rollout that has not moved for this long is worth explaining. */
const STALL_SECONDS = 3;
const STALLS_PER_QUESTION = 5;
const LEAVE = '; Ctrl-C stops watching, not the rollout';
const BAR_WIDTH = 24;
/** A rollback's deployment appears one scheduling pass after the failure. */
const ROLLBACK_LOOKS = 20;
const ROLLBACK_LOOK_INTERVAL_MS = 250;

type Group = NonNullable<ReturnType<Deployment['TaskGroups']['get']>>;

/** How what a command followed has ended. It is `submitted` if there was nothing to follow, or the user has detached. */
export interface Followed {
  status: 'submitted' | 'held' | 'placed' | 'unplaced' | 'successful' | 'failed' | 'cancelled';
  deploymentId?: string;
  rollbackId?: string | undefined;
}

/** Shows a deployment until it ends, and the rollback if it fails into one. Only a successful one exits 0. */
export async function followRollout(session: Session, client: Client, id: string): Promise<Followed> {
  const deployment = await watchDeployment(session, client, id);
  if (deployment.Status === 'successful') return { status: 'successful', deploymentId: id };
  session.exitCode = EXIT.failed;
  const rollback = await findRollback(client, deployment);
  if (rollback) await watchDeployment(session, client, rollback.ID);
  const status = deployment.Status === 'cancelled' ? 'cancelled' : 'failed';
  return { status, deploymentId: id, rollbackId: rollback?.ID };
}

async function watchDeployment(session: Session, client: Client, id: string): Promise<Deployment> {
  const { terminal } = session;
  const updates = client.watch((call) => client.get(route`/v1/deployment/${id}`, Deployment, call), STALL_SECONDS);
  const started = Date.now();
  let shown: string[] = [];
  const explain = stallExplainer(client);
  for (;;) {
    const { value: deployment } = await updates.next();
    const view = rolloutView(session, deployment, await explain(deployment));
    if (terminal.canRedraw) {
      terminal.redraw([...view, styled('dim', `  ${span(Date.now() - started)}${isActive(deployment) ? LEAVE : ''}`)]);
    } else {
      // A log gets only the lines that changed.
      terminal.say(...view.filter((line) => !shown.includes(render(line, false))));
      shown = view.map((line) => render(line, false));
    }
    if (!isActive(deployment)) return deployment;
  }
}

/** Asks why a rollout has failed or stands still. An answer takes a dry run, so a long stall is asked about less often. */
function stallExplainer(client: Client) {
  let progress = '';
  let stalls = 0;
  let reason: string | undefined;
  return async (deployment: Deployment): Promise<string | undefined> => {
    const latest = JSON.stringify([deployment.Status, ...deployment.TaskGroups]);
    stalls = latest === progress ? stalls + 1 : 0;
    progress = latest;
    if (stalls === 0) reason = undefined;
    const due = stalls > 0 && (stalls <= STALLS_PER_QUESTION || stalls % STALLS_PER_QUESTION === 0);
    if (due || deployment.Status === 'failed') reason = await whatWaits(client, deployment.JobID);
    return reason;
  };
}

function rolloutView(session: Session, deployment: Deployment, waiting: string | undefined): Block {
  const { ID, JobVersion, Status, StatusDescription, TaskGroups } = deployment;
  const nameWidth = Math.max(0, ...[...TaskGroups.keys()].map(width));
  const groups = [...TaskGroups].map(([name, group]): Line => {
    const drawn = session.terminal.canRedraw ? bar(group) : [];
    return [name, ' '.repeat(nameWidth - width(name) + 2), ...drawn, counts(group)];
  });
  const promotable = isActive(deployment) && [...TaskGroups.values()].some(awaitsPromotion);
  const heading = [`Deployment ${session.id(ID)} of version ${JobVersion}: `, status(Status)];
  const plain = ['running', 'successful'].includes(Status) || !StatusDescription;
  const body = indent([
    ...groups,
    ...(waiting ? [styled('yellow', waiting)] : []),
    ...(promotable ? [`The canaries are healthy. To go on: drover deployment promote ${session.id(ID)}`] : []),
  ]);
  const title = plain ? heading : [...heading, ` (${StatusDescription})`];
  // In a log, the outcome is the last line.
  return isActive(deployment) || session.terminal.canRedraw ? [title, ...body] : [...body, title];
}

const inCanaryPhase = (group: Group) => group.DesiredCanaries > 0 && !group.Promoted;

const awaitsPromotion = (group: Group) =>
  inCanaryPhase(group) && !group.AutoPromote && group.HealthyAllocs >= group.DesiredCanaries;

function counts(group: Group): string {
  const healthy = inCanaryPhase(group)
    ? `${group.HealthyAllocs}/${group.DesiredCanaries} canaries healthy`
    : `${group.HealthyAllocs}/${group.DesiredTotal} healthy`;
  const unhealthy = group.UnhealthyAllocs > 0 ? `, ${group.UnhealthyAllocs} unhealthy` : '';
  return `${healthy}, ${group.PlacedAllocs} placed${unhealthy}`;
}

function bar(group: Group): Span[] {
  const cells = (count: number) => Math.min(Math.round((BAR_WIDTH * count) / (group.DesiredTotal || 1)), BAR_WIDTH);
  const healthy = cells(group.HealthyAllocs);
  const placed = Math.max(cells(group.PlacedAllocs), healthy);
  return [
    styled('green', '█'.repeat(healthy)),
    styled(group.UnhealthyAllocs > 0 ? 'red' : 'yellow', '▒'.repeat(placed - healthy)),
    styled('dim', '░'.repeat(BAR_WIDTH - placed)),
    '  ',
  ];
}

async function findRollback(client: Client, failed: Deployment): Promise<Deployment | undefined> {
  if (failed.Drover?.RevertTo === undefined) return undefined;
  for (let look = 0; look < ROLLBACK_LOOKS; look++) {
    const latest = await client.read(route`/v1/job/${failed.JobID}/deployment`, maybe(Deployment), {
      retry: RETRY.patient,
    });
    if (latest && latest.JobVersion > failed.JobVersion) return latest;
    await sleep(ROLLBACK_LOOK_INTERVAL_MS, client.connection.signal);
  }
  return undefined;
}
