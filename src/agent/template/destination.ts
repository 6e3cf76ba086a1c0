import { createHash } from 'node:crypto';
import { z } from 'zod';
import { MILLISECOND } from '../../model/job/duration.ts';
import type { Template as Block } from '../../model/job.ts';
import { toBytes } from '../../template/bytes.ts';
import { compile } from '../../template/check.ts';
import { parseEnvFile } from '../../template/env-file.ts';
import { TemplateError } from '../../template/error.ts';
import { type Dependency, nameOf, type Rendering, render, type Sources } from '../../template/render.ts';
import type { Template } from '../../template/syntax.ts';
import { PermanentError } from '../drivers/driver.ts';
import type { TaskContext } from '../task/hook.ts';
import type { TemplateSettings } from './settings.ts';
import { readTaskFile } from './task-files.ts';
import { inTurn } from './turns.ts';

/** What was last written. It outlasts the agent, so that a restart of the agent is not taken for a change. */
export const Written = z.object({
  /** Digests of the inputs. The same inputs are never rendered twice, though `timestamp` would give another output. */
  inputs: z.string(),
  output: z.string(),
  env: z.array(z.tuple([z.string(), z.string()])),
  /** The task has yet to be told of the change. */
  unannounced: z.boolean(),
});
export type Written = z.infer<typeof Written>;

export type Progress =
  { status: 'current' | 'written' } | Extract<Rendering, { status: 'waiting' }> | { status: 'settling'; dueAt: number };

const digest = (text: string): string => createHash('sha256').update(toBytes(text)).digest('hex');

/** One `template` block and the file that it keeps. */
export class Destination {
  dependencies: Dependency[] = [];
  private template: Template | undefined;
  private unsettled: { inputs: string; since: number; latest: number } | undefined;

  constructor(
    private readonly context: TaskContext,
    private readonly settings: TemplateSettings,
    readonly block: Block,
    public written: Written | undefined,
  ) {}

  exists(): boolean {
    return this.context.files.exists(this.context.hostPath(this.block.DestPath));
  }

  /** Makes the next update read the source and write the file afresh. */
  forget(): void {
    this.written = this.template = this.unsettled = undefined;
  }

  async update(sources: Sources): Promise<Progress> {
    if (this.block.Once && this.written) return { status: 'current' };
    this.template ??= await this.compile();
    const template = this.template;
    const rendering = await inTurn(this.context.clock, () =>
      render(template, { ...sources, errorOnMissingKey: this.block.ErrMissingKey }),
    );
    this.dependencies = rendering.dependencies;
    if (rendering.status === 'failed') throw new TemplateError(rendering.reason);
    if (rendering.status === 'waiting') return rendering;
    const inputs = digest(
      JSON.stringify(this.dependencies.map((dependency) => [dependency, sources.answers.get(nameOf(dependency))])),
    );
    const changed = inputs !== this.written?.inputs;
    const dueAt = changed && this.written ? this.settledAt(inputs, sources.now) : sources.now;
    if (dueAt > sources.now) return { status: 'settling', dueAt };
    this.unsettled = undefined;
    if (!changed) return { status: 'current' };
    await this.write(inputs, rendering.text);
    return { status: 'written' };
  }

  private async compile(): Promise<Template> {
    const { SourcePath, EmbeddedTmpl, LeftDelim, RightDelim } = this.block;
    const source = SourcePath && !EmbeddedTmpl ? await readTaskFile(this.context, SourcePath) : EmbeddedTmpl;
    if (source === null) throw new PermanentError(`its source "${SourcePath}" does not exist`);
    const template = compile(source, { left: LeftDelim, right: RightDelim });
    const denied = this.settings.function_denylist.find((name) => template.functions.has(name));
    if (denied) throw new PermanentError(`function "${denied}" is in this node's function_denylist`);
    return template;
  }

  /** When the `wait` block is over: the inputs will have been still for `min`, or unwritten for `max`. */
  private settledAt(inputs: string, now: number): number {
    const { wait, wait_bounds: bounds } = this.settings;
    const own = (nanoseconds?: number | null) =>
      typeof nanoseconds === 'number' ? nanoseconds / MILLISECOND : undefined;
    const bounded = (ms: number) => Math.min(Math.max(ms, bounds?.min ?? 0), bounds?.max || Number.POSITIVE_INFINITY);
    const min = bounded(own(this.block.Wait?.Min) ?? wait?.min ?? 0);
    const max = bounded(own(this.block.Wait?.Max) ?? wait?.max ?? 4 * min);
    if (this.unsettled?.inputs !== inputs)
      this.unsettled = { inputs, since: this.unsettled?.since ?? now, latest: now };
    return Math.min(this.unsettled.latest + min, this.unsettled.since + max);
  }

  private async write(inputs: string, text: string): Promise<void> {
    const { block, context, written } = this;
    const output = digest(text);
    if (written?.output === output) {
      written.inputs = inputs;
      return;
    }
    if (!/^0*[0-7]{1,4}$/.test(block.Perms)) throw new PermanentError(`perms "${block.Perms}" is not an octal mode`);
    const env = block.Envvars ? parseEnvFile(text) : [];
    // The agent owns the file, so a set-user-ID bit would hand its rights to the task.
    const owner = { mode: Number.parseInt(block.Perms, 8) & 0o777, uid: block.Uid ?? -1, gid: block.Gid ?? -1 };
    await context.files.write(context.hostPath(block.DestPath), toBytes(text), owner);
    this.written = { inputs, output, env, unannounced: written !== undefined && block.ChangeMode !== 'noop' };
    if (block.Once) this.dependencies = [];
  }
}
