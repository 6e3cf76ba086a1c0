import { pathOfKey, pathOfPrefix } from '../model/consul-keys.ts';
import { TemplateError } from './error.ts';
import { keyIn } from './functions/keys.ts';
import { pathIn } from './functions/variables.ts';
import type { Delimiters } from './lexer.ts';
import { parse } from './parser.ts';
import type { Node, Operand, Pipeline } from './syntax.ts';

/** Which variables a template reads, as far as its text tells. A path that it works out while rendering is not found. */

const key = (query: string) => pathOfKey(keyIn(query));
const keysUnder = (query: string) => `${pathOfPrefix(keyIn(query))}*`;
const variablesUnder = (query: string) => `${query.split('@')[0]}*`;

const OF_KEYS = {
  ...{ key, keyExists: key, keyOrDefault: key },
  ...{ ls: keysUnder, safeLs: keysUnder, tree: keysUnder, safeTree: keysUnder },
};
const OF_VARIABLES = {
  ...{ nomadVar: pathIn, nomadVarExists: pathIn },
  ...{ nomadVarList: variablesUnder, nomadVarListSafe: variablesUnder },
};
const PATH_READ_BY = new Map(Object.entries({ ...OF_KEYS, ...OF_VARIABLES }));

/** The functions that read Consul's keys. */
export const KEY_READERS = Object.keys(OF_KEYS);

function inOperand(operand: Operand): string[] {
  if (operand.kind === 'fields') return inOperand(operand.of);
  return operand.kind === 'group' ? inPipeline(operand.pipeline) : [];
}

function inPipeline({ commands }: Pipeline): string[] {
  return commands.flatMap((command, at) => {
    const [callee, query = commands[at - 1]?.[0]] = command;
    const pathOf = callee.kind === 'function' && PATH_READ_BY.get(callee.name);
    const text = query?.kind === 'constant' && query.value;
    return [...(pathOf && text && typeof text === 'string' ? [pathOf(text)] : []), ...command.flatMap(inOperand)];
  });
}

function inNode(node: Node): string[] {
  if ('arms' in node || 'body' in node) {
    const arms = 'arms' in node ? node.arms : [node];
    const inArms = arms.flatMap(({ pipeline, body }) => [...inPipeline(pipeline), ...body.flatMap(inNode)]);
    return [...inArms, ...node.otherwise.flatMap(inNode)];
  }
  return 'pipeline' in node && node.pipeline ? inPipeline(node.pipeline) : [];
}

/** Paths, of which one that ends in `*` is a prefix. None if the template could never be rendered. */
export function variablesNamedIn(source: string, delimiters?: Partial<Delimiters>): string[] {
  try {
    const { body, definitions } = parse(source, delimiters);
    return [body, ...definitions.values()].flat().flatMap(inNode);
  } catch (error) {
    if (error instanceof TemplateError) return [];
    throw error;
  }
}
