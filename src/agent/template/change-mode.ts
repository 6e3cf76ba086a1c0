import { MILLISECOND } from '../../model/job/duration.ts';
import type { Template } from '../../model/job.ts';
import { messageOf } from '../log.ts';
import type { TaskContext } from '../task/hook.ts';
import { interpolate } from '../task/interpolation.ts';

const MAX_QUOTED_OUTPUT = 512;

/** Tells the task that these templates have changed. One restart covers all, and each signal is sent once. */
export async function announceChange(
  context: TaskContext,
  changed: readonly Template[],
  staysListed: boolean,
): Promise<void> {
  const restarting = changed.find((template) => template.ChangeMode === 'restart');
  if (restarting) return context.restart(`Template ${restarting.DestPath} re-rendered`, { staysListed });
  const signalling = changed.filter((template) => template.ChangeMode === 'signal');
  for (const [signal, path] of new Map(signalling.map((template) => [template.ChangeSignal, template.DestPath]))) {
    await context
      .sendSignal(context.interpolate(signal), `Template ${path} re-rendered`)
      .catch((error: unknown) => context.event('Template', `Could not send ${signal}: ${messageOf(error)}`));
  }
  for (const { ChangeMode, ChangeScript } of changed) {
    if (ChangeMode === 'script' && ChangeScript) await runScript(context, ChangeScript);
  }
}

async function runScript(context: TaskContext, script: NonNullable<Template['ChangeScript']>): Promise<void> {
  const name = `change_script ${script.Command}`;
  let failure: string;
  try {
    const variables = context.variables();
    const command = [script.Command, ...script.Args].map((word) => interpolate(word, variables));
    const { code, output, timedOut } = await context.exec(command, script.Timeout / MILLISECOND);
    if (code === 0 && !timedOut) return context.event('Template', `Ran ${name}`);
    failure = timedOut
      ? `${name} timed out`
      : `${name} exited with ${code}: ${output.trim().slice(0, MAX_QUOTED_OUTPUT)}`;
  } catch (error) {
    // The task is between runs or its engine is away, which is no verdict on the script.
    return context.event('Template', `Could not run ${name}: ${messageOf(error)}`);
  }
  if (script.FailOnError) context.fail(failure);
  else context.event('Template', failure);
}
