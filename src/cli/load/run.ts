import type { Client } from '../../client/client.ts';
import { type Entry, refOf, type Terms } from '../../wire/snapshot.ts';
import { counted } from '../../wording/text.ts';
import type { Session } from '../session.ts';
import { EXIT } from '../shell.ts';
import { apply, isChange, type Load, plan, type Step } from './plan.ts';
import { countsView, stepsJson, stepsView } from './report.ts';
import { select } from './select.ts';

export interface Request {
  client: Client;
  terms: Terms;
  /** In the order of their needs. */
  entries: Entry[];
  job?: string | undefined;
  namespace?: string | undefined;
  /** Set if what differs here is to be kept: the words that say how to replace it. */
  keepsWhatDiffers?: string | undefined;
  dryRun?: boolean | undefined;
}

/** The namespace to which a load is limited. One that only the environment names limits nothing but `--job`. */
export function namespaceToLoad(session: Session, job: string | undefined): string | undefined {
  const namespace = job === undefined ? session.options.namespace : session.namespace;
  return namespace === '*' ? undefined : namespace || undefined;
}

async function confirmed({ options, terminal }: Session, changes: number, { origin }: URL): Promise<boolean> {
  if (options.yes) return true;
  return terminal.interactive && terminal.confirm(`Make ${counted(changes, 'change')} to ${origin}?`);
}

/** Applies the plan, and puts each step's outcome in its place. */
async function carryOut({ terminal }: Session, load: Load, steps: Step[]): Promise<Step[]> {
  const outcomes = new Map<string, Step>();
  const planned = steps.filter(isChange).length;
  const progress = () => `Made ${[...outcomes.values()].filter(isChange).length} of ${counted(planned, 'change')}.`;
  terminal.say('Loading. If this is interrupted, run it again for the rest.');
  try {
    for await (const outcome of apply(load, steps)) outcomes.set(refOf(outcome.entry), outcome);
  } catch (error) {
    terminal.note(`${progress()} Run the command again for the rest.`);
    throw error;
  }
  terminal.print(
    ...stepsView(
      [...outcomes.values()].filter((step) => !isChange(step)),
      true,
    ),
    [progress()],
  );
  return steps.map((step) => outcomes.get(refOf(step.entry)) ?? step);
}

/** Shows what loading would do, and does it once that is confirmed. */
export async function runLoad(session: Session, request: Request): Promise<void> {
  const { terminal, options } = session;
  const { client, terms, keepsWhatDiffers } = request;
  const { entries, isChosen } = select(request.entries, request);
  const reasonToKeep = (entry: Entry) =>
    isChosen(entry) ? keepsWhatDiffers : 'the one here is kept, since it was not asked for';
  const load: Load = { client, terms, reasonToKeep };

  let steps = await plan(load, entries);
  const changes = steps.filter(isChange).length;
  terminal.print(...stepsView(steps, options.verbose ?? false), [...countsView(steps), '']);
  const applies = changes > 0 && !request.dryRun && (await confirmed(session, changes, client.connection.address));
  if (applies) steps = await carryOut(session, load, steps);
  else terminal.say(changes === 0 ? 'There is nothing to change.' : 'Nothing was changed.');
  if (options.json) terminal.json(stepsJson(steps, applies));

  if (changes > 0 && !applies && !request.dryRun) {
    if (!terminal.interactive) terminal.note('To apply this plan, pass --yes.');
    session.exitCode = EXIT.failed;
  } else if (steps.some(({ action }) => action === 'refuse')) session.exitCode = EXIT.incomplete;
}
