export type Operand =
  | { kind: 'constant'; value: null | boolean | string | bigint | number }
  | { kind: 'dot' }
  | { kind: 'variable'; name: string }
  | { kind: 'function'; name: string }
  | { kind: 'group'; pipeline: Pipeline }
  | { kind: 'fields'; of: Operand; names: string[] };

/** What to call or read, and its arguments. */
export type Command = [Operand, ...Operand[]];

export interface Pipeline {
  line: number;
  /** The variables that are set, of which only a `range` has two. */
  variables: string[];
  /** Whether it is `=` rather than `:=`. */
  assigns: boolean;
  commands: Command[];
}

/** An `if`, `with` or `range`, or an `else if` or `else with` that follows it. */
export interface Arm {
  pipeline: Pipeline;
  body: Node[];
}

export type Node =
  | { kind: 'text'; text: string }
  | { kind: 'action'; pipeline: Pipeline }
  | { kind: 'if' | 'with'; arms: Arm[]; otherwise: Node[] }
  | ({ kind: 'range'; otherwise: Node[] } & Arm)
  | { kind: 'template'; name: string; line: number; pipeline?: Pipeline }
  | { kind: 'break' | 'continue' };

export interface Template {
  body: Node[];
  definitions: Map<string, Node[]>;
  /** Each function that the template names, with the first line that does. */
  functions: Map<string, number>;
}
