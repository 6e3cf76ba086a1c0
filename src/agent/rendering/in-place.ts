import { createHash } from 'node:crypto';
import { fromBytes, toBytes } from '../../template/bytes.ts';
import { compile } from '../../template/check.ts';
import { type Dependency, nameOf } from '../../template/dependency.ts';
import { parseEnvFile } from '../../template/env-file.ts';
import { TemplateError } from '../../template/error.ts';
import { type Answer, render } from '../../template/render.ts';
import type { RawAnswer, RenderRequest, RenderResult } from '../template/renderer.ts';

const digest = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');
const textOf = ({ buffer, byteOffset, length }: Uint8Array): string =>
  fromBytes(Buffer.from(buffer, byteOffset, length));
const decoded = (answer: RawAnswer): Answer =>
  answer.kind === 'file' ? { kind: 'file', text: answer.bytes && textOf(answer.bytes) } : answer;

/** Renders on the calling thread, which it may hold for seconds. That suits the rendering thread, and a virtual clock. */
export async function renderInPlace(request: RenderRequest): Promise<RenderResult> {
  const { source, sources, errorOnMissingKey } = request;
  let dependencies: Dependency[] = [];
  try {
    const template = compile(typeof source === 'string' ? source : textOf(source), request.delimiters);
    const denied = request.deniedFunctions.find((name) => template.functions.has(name));
    if (denied) throw new TemplateError(`function "${denied}" is in this node's function_denylist`);
    const answers = new Map([...sources.answers].map(([name, answer]) => [name, decoded(answer)]));
    const rendering = render(template, { ...sources, answers, errorOnMissingKey });
    if (rendering.status !== 'done') return rendering;
    dependencies = rendering.dependencies;
    const bytes = toBytes(rendering.text);
    const read = JSON.stringify(dependencies.map((dependency) => [dependency, answers.get(nameOf(dependency))]));
    const env = request.isEnv ? parseEnvFile(rendering.text) : [];
    return { status: 'done', dependencies, inputs: digest(toBytes(read)), output: digest(bytes), bytes, env };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return { status: 'failed', reason: error.message, dependencies };
  }
}
