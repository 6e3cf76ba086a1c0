import type { Command } from '@commander-js/extra-typings';
import { Adoption, MAX_STRAYS_PER_REQUEST, type Stray, Strays, StraysStopped } from '../../../wire/stray.ts';
import { counted, some } from '../../../wording/text.ts';
import { group, reader, remote } from '../../declare.ts';
import { onlyMatch } from '../../find.ts';
import { indent, table } from '../../output/layout.ts';
import type { Block } from '../../output/text.ts';
import type { Session } from '../../session.ts';
import { EXIT } from '../../shell.ts';
import { diffView } from '../../views/diff.ts';

const STRAYS = '/drover/v1/strays';
const WHICH = "allocations' IDs or their starts, or names of jobs; all strays if none is given";

const strayTable = (session: Session, strays: Stray[]): Block =>
  table(
    strays,
    [
      ['ID', (stray) => session.id(stray.ID)],
      ['Namespace', (stray) => stray.Namespace],
      ['Job', (stray) => stray.JobID],
      ['Group', (stray) => stray.TaskGroup],
      ['Version', (stray) => stray.JobVersion],
      ['Node', (stray) => stray.NodeName],
      ['CPU', (stray) => `${stray.CPU} MHz`],
      ['Memory', (stray) => `${stray.MemoryMB} MiB`],
      ['Ports', (stray) => stray.Ports.join(', ')],
      ['Desired', (stray) => stray.DesiredStatus],
    ],
    'No strays.',
  );

async function chosen({ client }: Session, typed: string[]): Promise<Stray[]> {
  const all = (await client.read(STRAYS, Strays)).Strays;
  const named = typed.flatMap((word) => {
    const ofJob = all.filter(({ JobID }) => JobID === word);
    const namespaces = [...new Set(ofJob.map(({ Namespace }) => Namespace))];
    if (namespaces.length > 1)
      throw new Error(`Jobs named "${word}" have strays in ${some(namespaces)}. Give their IDs`);
    const withId = all.filter(({ ID }) => word !== '' && ID.startsWith(word));
    return ofJob.length > 0 ? ofJob : onlyMatch('stray', word, withId, ({ ID, JobID }) => `${ID} (${JobID})`);
  });
  return typed.length > 0 ? all.filter((stray) => named.includes(stray)) : all;
}

/** Each request takes some strays of one job. */
function inRequests(strays: Stray[]): { JobID: string; IDs: string[] }[] {
  const requests: { JobID: string; Namespace: string; IDs: string[] }[] = [];
  for (const { ID, JobID, Namespace } of strays) {
    const last = requests.at(-1);
    if (last?.JobID === JobID && last.Namespace === Namespace && last.IDs.length < MAX_STRAYS_PER_REQUEST)
      last.IDs.push(ID);
    else requests.push({ JobID, Namespace, IDs: [ID] });
  }
  return requests;
}

function planView(session: Session, { Intakes, Refused }: Adoption): Block {
  const on = (strays: Stray[]) => some(strays.map(({ ID, NodeName }) => `${session.id(ID)} on ${NodeName}`));
  const jobOf = (stray?: Stray) => `Job "${stray?.JobID}" in namespace "${stray?.Namespace}"`;
  return [
    ...Intakes.flatMap(({ Version, Diff, Strays }): Block => {
      if (!Diff) return [`${jobOf(Strays[0])} takes into version ${Version}: ${on(Strays)}.`];
      const heading = `${jobOf(Strays[0])} gets a new version, made from what runs, and takes into it: ${on(Strays)}.`;
      return [heading, ...indent(diffView(Diff, true))];
    }),
    ...Refused.map(({ Stray, Reason }) => `${jobOf(Stray)} cannot adopt ${on([Stray])}: ${Reason}.`),
  ];
}

async function confirm({ terminal }: Session, question: string): Promise<void> {
  if (!terminal.interactive) throw new Error('Nothing was changed. To go on, add --yes');
  if (!(await terminal.confirm(question))) throw new Error('Nothing was changed');
}

async function adopt(session: Session, typed: string[], yes = false): Promise<void> {
  const { client, terminal } = session;
  const strays = await chosen(session, typed);
  if (strays.length === 0) return terminal.say('No strays.');
  const planOf = (IDs: string[]) => client.write('PUT', `${STRAYS}/plan`, Adoption, { body: { IDs } });
  const plans = [];
  for (const { IDs } of inRequests(strays)) {
    const plan = await planOf(IDs);
    terminal.print(planView(session, plan));
    if (plan.Intakes.length > 0) plans.push({ IDs, plan });
  }
  const fit = plans.flatMap(({ plan }) => plan.Intakes.flatMap((intake) => intake.Strays)).length;
  if (fit > 0 && !yes)
    await confirm(session, `Adopt ${counted(fit, 'stray')}? Whatever was started in their places is stopped.`);
  let adopted = 0;
  for (const { IDs, plan } of plans) {
    const body = { IDs, Digest: plan.Digest };
    adopted += (await client.write('PUT', `${STRAYS}/adopt`, Adoption, { body })).Adopted.length;
  }
  const left = strays.length - adopted;
  terminal.say(
    `Adopted ${counted(adopted, 'stray')}.${left > 0 ? ` ${left} could not be: stop them, or try again.` : ''}`,
  );
  if (left > 0) session.exitCode = EXIT.failed;
}

async function stop(session: Session, typed: string[], yes = false): Promise<void> {
  const { client, terminal } = session;
  const strays = await chosen(session, typed);
  terminal.print(strayTable(session, strays));
  if (strays.length === 0) return;
  if (!yes) await confirm(session, `Stop ${counted(strays.length, 'stray')}?`);
  let stopped = 0;
  for (const { IDs } of inRequests(strays))
    stopped += (await client.write('PUT', `${STRAYS}/stop`, StraysStopped, { body: { IDs } })).Stopped.length;
  terminal.say(`Ordered ${counted(stopped, 'stray')} to stop. Each keeps its room until its processes are gone.`);
}

export function addStrays(operator: Command, session: Session): void {
  const strays = group(operator, 'strays', 'List, adopt and stop tasks that a restored table has no record of');

  reader(strays.command('list'), {
    summary: 'List the allocations that run without a record',
    examples: ['operator strays list'],
  }).action(async () => {
    const reply = await session.client.get(STRAYS, Strays);
    await session.show(reply, ({ Strays }) => [strayTable(session, Strays)]);
    const { SilentNodes, OldNodes } = reply.value;
    if (SilentNodes.length > 0) session.terminal.note(`Out of touch, and so may have more: ${some(SilentNodes)}.`);
    if (OldNodes.length > 0) session.terminal.note(`Too old to tell of strays: the agents on ${some(OldNodes)}.`);
  });

  remote(strays.command('adopt'), {
    summary: 'Give strays back to their jobs, without restarting them',
    details: 'Shows a plan first. A version that the cluster has lost is made again from what the nodes run.',
    examples: ['operator strays adopt', 'operator strays adopt web --yes'],
  })
    .argument('[stray...]', WHICH)
    .option('--yes', 'do not ask')
    .action((typed, { yes }) => adopt(session, typed, yes));

  remote(strays.command('stop'), {
    summary: 'Stop strays',
    examples: ['operator strays stop', 'operator strays stop 8d87a371 --yes'],
  })
    .argument('[stray...]', WHICH)
    .option('--yes', 'do not ask')
    .action((typed, { yes }) => stop(session, typed, yes));
}
