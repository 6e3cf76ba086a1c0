import type { Span } from './source.ts';
import type { Primitive } from './value.ts';

export interface Body {
  attributes: Attribute[];
  blocks: Block[];
}

/** The span of an attribute or a block is that of its name. */
export interface Attribute {
  name: string;
  value: Expression;
  span: Span;
}

export interface Block {
  name: string;
  labels: string[];
  body: Body;
  span: Span;
}

export type BinaryOperator = '||' | '&&' | '==' | '!=' | '<' | '<=' | '>' | '>=' | '+' | '-' | '*' | '/' | '%';

export type Step = { span: Span } & (
  | { is: 'attribute'; name: string }
  | { is: 'index'; key: Expression }
  | { is: 'splat'; each: Step[] }
);

/** The `for key, value in collection` of an expression or a template. */
export interface Loop {
  key: string | undefined;
  value: string;
  collection: Expression;
}

export type TemplatePart =
  | string
  | { is: 'insert'; value: Expression }
  | { is: 'if'; condition: Expression; yes: TemplatePart[]; no: TemplatePart[] }
  | { is: 'for'; loop: Loop; body: TemplatePart[] };

/** Chains of operators and of steps are lists, so that a long one costs no depth. */
export type Expression = { span: Span } & (
  | { is: 'literal'; value: Primitive }
  | { is: 'template'; parts: TemplatePart[] }
  | { is: 'name'; name: string }
  | { is: 'tuple'; items: Expression[] }
  | { is: 'object'; entries: { key: Expression; value: Expression }[] }
  | { is: 'call'; name: string; args: Expression[]; spread: boolean }
  | { is: 'access'; target: Expression; steps: Step[] }
  | { is: 'unary'; operator: '-' | '!'; operand: Expression }
  | { is: 'binary'; first: Expression; rest: { operator: BinaryOperator; operand: Expression }[] }
  | { is: 'conditional'; condition: Expression; yes: Expression; no: Expression }
  | { is: 'for'; loop: Loop; key?: Expression; value: Expression; grouped: boolean; condition?: Expression }
);

export type ExpressionOf<Kind extends Expression['is']> = Extract<Expression, { is: Kind }>;

export const literalText = (expression: Expression): string | undefined =>
  expression.is === 'literal' && typeof expression.value === 'string' ? expression.value : undefined;
