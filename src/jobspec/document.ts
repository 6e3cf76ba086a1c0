import { isObject, type Json, type JsonObject } from '../model/job/field.ts';
import type { Path } from '../model/job/findings.ts';
import { type Diagnostic, diagnose, type Failure, Report } from './diagnostics.ts';
import { decodeFreeform } from './freeform.ts';
import { parseFile } from './hcl/parse-body.ts';
import { looksLikeJson, parseJson } from './hcl/parse-json.ts';
import { Budget, type Scope } from './hcl/scope.ts';
import { decodeSource, Fault, type Span, spanAt } from './hcl/source.ts';
import { findInJson, jsonData } from './json-data.ts';
import { Origins } from './reading.ts';

export type Document =
  | {
      ok: true;
      /**
       * The settings. From HCL, a block or a map is a list of objects, with one more level for each label: read it by
       * `blocksIn`.
       */
      data: JsonObject;
      warnings: Diagnostic[];
      /** A message of the caller's, at the nearest written thing on the way to a path in `data`. */
      diagnose(level: Diagnostic['level'], message: string, path: Path): Diagnostic;
    }
  | Failure;

/** Reads settings that are no job: HCL or JSON, saved in any way. As in Nomad it is HCL1, so `${…}` is plain text. */
export function readDocument(content: Uint8Array | string, filename: string): Document {
  const report = new Report(filename);
  const located = (data: JsonObject, locate: (path: Path) => Span) => ({
    data,
    diagnose: (level: Diagnostic['level'], message: string, path: Path) => diagnose(level, message, locate(path)),
  });
  return report.conclude(() => {
    const source = decodeSource(content, filename);
    if (looksLikeJson(source)) {
      const tree = parseJson(source);
      const data = jsonData(tree, report);
      if (!isJsonObject(data)) throw new Fault('the JSON must be an object', tree.span);
      return located(data, (path) => findInJson(tree, path));
    }
    const origins = new Origins();
    const body = parseFile(source, () => undefined, 'hcl1');
    const data = decodeFreeform(body, plainScope(), { report, origins, isJson: false });
    return located(data, (path) => origins.find(data, path) ?? spanAt(source, 0));
  });
}

/** The text of a file, however it was saved. Throws with the file's name, and quotes none of it, since it may be secret. */
export function textOf(content: Uint8Array, filename: string): string {
  try {
    return decodeSource(content, filename).text;
  } catch (error) {
    throw error instanceof Fault ? new Error(`${filename}: ${error.message}`) : error;
  }
}

/** A scope without functions, so that the agent need not carry their libraries. */
const plainScope = (): Scope => ({
  budget: new Budget(),
  refusesBareWords: true,
  call: () => {
    throw new Fault('functions can be used only in job files');
  },
});

const isJsonObject = (value: Json | undefined): value is JsonObject => isObject(value);

/** The blocks at a key, whichever syntax gave them: none, one object, or a list. Undefined for any other value. */
export function blocksIn(value: Json | undefined): JsonObject[] | undefined {
  const items = Array.isArray(value) ? value : value === undefined || value === null ? [] : [value];
  return items.every(isJsonObject) ? items : undefined;
}

/** As `blocksIn`, for blocks with one label, such as `plugin "docker" { … }`. */
export function labelledBlocksIn(value: Json | undefined): [label: string, body: JsonObject][] | undefined {
  const found: [string, JsonObject][] = [];
  const outer = blocksIn(value);
  for (const [label, inner] of outer?.flatMap((block) => Object.entries(block)) ?? []) {
    const bodies = blocksIn(inner);
    if (!bodies) return undefined;
    for (const body of bodies) found.push([label, body]);
  }
  return outer && found;
}
