import { checkLength } from './budget.ts';
import { TemplateError } from './error.ts';
import { show } from './format.ts';
import type { Context, TemplateFunction } from './signature.ts';
import type { Arm, Command, Node, Operand, Pipeline, Template } from './syntax.ts';
import { Dict, isTrue, measure, Struct, typeOf, type Value } from './value.ts';

/** Bounds blocks, parentheses and calls of templates together, far within the JavaScript stack. */
const MAX_DEPTH = 300;

type Jump = 'break' | 'continue' | undefined;

export interface EvaluatorOptions {
  functions: ReadonlyMap<string, TemplateFunction>;
  context: Omit<Context, 'include'>;
  errorOnMissingKey: boolean;
}

export const evaluate = (template: Template, options: EvaluatorOptions): string =>
  new Evaluator(template, options).capture(template.body, null);

class Evaluator {
  private readonly context: Context;
  private output = '';
  /** The scopes of variables, innermost last. */
  private variables: { name: string; value: Value }[] = [];
  private depth = 0;

  constructor(
    private readonly template: Template,
    private readonly options: EvaluatorOptions,
  ) {
    this.context = { ...options.context, include: (name, dot) => this.include(name, dot) };
  }

  capture(body: Node[], dot: Value): string {
    const outer = [this.output, this.variables] as const;
    [this.output, this.variables] = ['', [{ name: '$', value: dot }]];
    this.run(body, dot);
    const output = this.output;
    [this.output, this.variables] = outer;
    return output;
  }

  private include(name: string, dot: Value, line?: number): string {
    const body = this.template.definitions.get(name);
    if (!body) throw new TemplateError(`template "${name}" is not defined`, line);
    return this.capture(body, dot);
  }

  private run(body: Node[], dot: Value): Jump {
    this.descend();
    let jump: Jump;
    for (const node of body) {
      jump = this.node(node, dot);
      if (jump) break;
    }
    this.depth--;
    return jump;
  }

  private node(node: Node, dot: Value): Jump {
    switch (node.kind) {
      case 'text':
        return this.write(node.text);
      case 'action':
        return this.action(node.pipeline, dot);
      case 'if':
      case 'with':
        return this.scoped(() => {
          for (const { pipeline, body } of node.arms) {
            const value = this.pipeline(pipeline, dot);
            if (isTrue(value)) return this.run(body, node.kind === 'with' ? value : dot);
          }
          return this.run(node.otherwise, dot);
        });
      case 'range':
        return this.scoped(() => {
          const jump = this.range(node, dot) ? undefined : this.run(node.otherwise, dot);
          // In Go a `break` in the `else` ends this range, though a `continue` there goes to the one around it.
          return jump === 'break' ? undefined : jump;
        });
      case 'template':
        return this.write(this.include(node.name, node.pipeline ? this.pipeline(node.pipeline, dot) : null, node.line));
      default:
        return node.kind;
    }
  }

  private action(pipeline: Pipeline, dot: Value): undefined {
    const value = this.pipeline(pipeline, dot);
    if (pipeline.variables.length > 0) return;
    atLine(pipeline.line, () => {
      measure(value, this.context.budget);
      this.write(value === null ? '<no value>' : show(value));
    });
  }

  /** Runs a `range`, and says whether there was anything to go through. */
  private range({ pipeline, body }: Arm, dot: Value): boolean {
    const collection = this.pipeline(pipeline, dot);
    if (collection instanceof Dict) this.context.budget.spend(collection.size);
    let any = false;
    for (const pair of entriesOf(collection, pipeline.line)) {
      any = true;
      const values = pair.slice(-pipeline.variables.length);
      for (const [index, name] of pipeline.variables.entries()) this.variable(name).value = values[index] ?? null;
      if (this.scoped(() => this.run(body, pair[1])) === 'break') break;
    }
    return any;
  }

  private pipeline({ line, commands, variables, assigns }: Pipeline, dot: Value): Value {
    return atLine(line, () => {
      this.descend();
      let piped: Value[] = [];
      if (commands[0]?.[0].kind === 'constant' && commands[0][0].value === null)
        throw new TemplateError('nil can only be an argument');
      for (const command of commands) piped = [this.command(command, piped, dot)];
      this.depth--;
      const value = piped[0] ?? null;
      for (const name of variables) {
        if (assigns) this.variable(name).value = value;
        else this.variables.push({ name, value });
      }
      return value;
    });
  }

  private command([head, ...operands]: Command, piped: Value[], dot: Value): Value {
    this.context.budget.spend(1);
    if (head.kind === 'function' && (head.name === 'and' || head.name === 'or')) {
      return this.shortCircuit(head.name, operands, piped, dot);
    }
    const args = [...operands.map((operand) => this.command([operand], [], dot)), ...piped];
    if (head.kind === 'function') return this.call(head.name, this.options.functions.get(head.name), args);
    if (head.kind === 'fields') return this.fields(head, args, dot);
    if (args.length > 0) throw new TemplateError('only a function can take arguments');
    if (head.kind === 'constant') return head.value;
    if (head.kind === 'variable') return this.variable(head.name).value;
    return head.kind === 'group' ? this.pipeline(head.pipeline, dot) : dot;
  }

  private shortCircuit(name: 'and' | 'or', operands: Operand[], piped: Value[], dot: Value): Value {
    let value: Value | undefined;
    for (const operand of operands) {
      value = this.command([operand], [], dot);
      if (isTrue(value) === (name === 'or')) return value;
    }
    if (piped.length > 0) value = piped[0];
    if (value === undefined) throw new TemplateError(`${name}: wants at least 1 argument but got 0`);
    return value;
  }

  private fields({ of, names }: Extract<Operand, { kind: 'fields' }>, args: Value[], dot: Value): Value {
    let value = this.command([of], [], dot);
    if (value === null && !this.options.errorOnMissingKey) return null;
    for (const [index, name] of names.entries())
      value = this.field(value, name, index === names.length - 1 ? args : []);
    return value;
  }

  private field(owner: Value, name: string, args: Value[]): Value {
    this.context.budget.spend(1);
    if (!(owner instanceof Dict || owner instanceof Struct))
      throw new TemplateError(`${typeOf(owner)} has no .${name}`);
    if (Object.hasOwn(owner.methods, name)) return this.call(name, owner.methods[name], args);
    if (args.length > 0) throw new TemplateError(`.${name} is not a method, so it takes no arguments`);
    if (owner instanceof Struct) {
      if (Object.hasOwn(owner.fields, name)) return owner.fields[name] ?? null;
      const known = [...Object.keys(owner.fields), ...Object.keys(owner.methods)];
      throw new TemplateError(`${owner.type} has no .${name}; it has ${known.join(', ')}`);
    }
    if (owner.has(name)) return owner.get(name) ?? null;
    if (this.options.errorOnMissingKey) throw new TemplateError(`the map has no key "${name}"`);
    return owner.zero;
  }

  private call(name: string, run: TemplateFunction | undefined, args: Value[]): Value {
    if (!run) throw new TemplateError(`function "${name}" is not defined`);
    try {
      const result = run(args, this.context);
      if (typeof result === 'string') this.context.budget.spendOnText(result.length);
      else if (Array.isArray(result)) this.context.budget.spendOnItems(result.length);
      return result;
    } catch (error) {
      const unplaced = error instanceof TemplateError && error.line === undefined;
      throw unplaced ? new TemplateError(`${name}: ${error.reason}`) : error;
    }
  }

  private variable(name: string): { value: Value } {
    this.context.budget.spendOnText(this.variables.length);
    const variable = this.variables.findLast((each) => each.name === name);
    if (!variable) throw new TemplateError(`undefined variable ${name}`);
    return variable;
  }

  private scoped(run: () => Jump): Jump {
    const mark = this.variables.length;
    const jump = run();
    this.variables.length = mark;
    return jump;
  }

  private descend(): void {
    this.context.budget.spend(1);
    if (++this.depth > MAX_DEPTH) throw new TemplateError(`templates and blocks nest more than ${MAX_DEPTH} deep`);
  }

  private write(text: string): undefined {
    checkLength(this.output.length + text.length);
    this.context.budget.spendOnText(text.length);
    this.output += text;
  }
}

function* entriesOf(collection: Value, line: number): Iterable<[Value, Value]> {
  if (collection instanceof Dict) yield* collection.sorted();
  else if (Array.isArray(collection)) for (const [index, item] of collection.entries()) yield [BigInt(index), item];
  else if (typeof collection === 'bigint') for (let index = 0n; index < collection; index++) yield [index, index];
  else if (collection !== null) throw new TemplateError(`range cannot go through ${typeOf(collection)}`, line);
}

function atLine<T>(line: number, run: () => T): T {
  try {
    return run();
  } catch (error) {
    throw error instanceof TemplateError && error.line === undefined ? new TemplateError(error.reason, line) : error;
  }
}
