import { FILE_LIMITS } from '../limits.ts';
import { LimitFault } from './source.ts';
import type { ExpressionOf } from './syntax.ts';
import { textWeight, type Value, weightOf } from './value.ts';

/** What one reading may still spend. It bounds both time and memory, since nothing is made without paying. */
export class Budget {
  depth = 0;
  private steps = 0;

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps <= FILE_LIMITS.steps) return;
    throw new LimitFault(
      `the file expands past the limit of ${FILE_LIMITS.steps} steps; look at its dynamic blocks and for expressions`,
    );
  }

  /** Pays for text, before it is made. */
  spendOnText(characters: number): void {
    if (characters > FILE_LIMITS.bytes)
      throw new LimitFault(`a text grows past the limit of ${FILE_LIMITS.bytes / 2 ** 20} MiB`);
    this.spend(textWeight(characters));
  }

  /** Pays for work that visits all of a value. */
  spendOn<T extends Value>(value: T): T {
    if (typeof value === 'string') this.spendOnText(value.length);
    this.spend(typeof value === 'string' ? 1 : weightOf(value));
    return value;
  }
}

/** A root such as `local`, whose members are worked out when first used. */
export class Namespace {
  constructor(
    readonly noun: string,
    readonly names: () => Iterable<string>,
    readonly get: (name: string) => Value | undefined,
  ) {}
}

export interface Scope {
  readonly budget: Budget;
  readonly call: (call: ExpressionOf<'call'>, scope: Scope) => Value;
  readonly binding?: Binding;
  /** In a job a bare `node.class` is a run-time reference. Elsewhere it can only be text that has lost its quotes. */
  readonly refusesBareWords?: boolean;
}

interface Binding {
  name: string;
  value: Value | Namespace;
  outer: Binding | undefined;
}

export function bind(scope: Scope, name: string | undefined, value: Value | Namespace): Scope {
  if (name === undefined) return scope;
  return { ...scope, binding: { name, value, outer: scope.binding } };
}

export function lookUp(scope: Scope, name: string): Value | Namespace | undefined {
  let { binding } = scope;
  while (binding && binding.name !== name) binding = binding.outer;
  return binding?.value;
}
