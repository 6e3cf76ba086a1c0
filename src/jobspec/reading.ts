import type { Path } from '../model/job/findings.ts';
import type { Report } from './diagnostics.ts';
import type { Span } from './hcl/source.ts';

/** Remembers where decoded objects and their fields were written, so that validation can point at the file. */
export class Origins {
  private readonly spans = new WeakMap<object, Map<string | number | undefined, Span>>();

  /** Notes where a field was written, or with no key the object itself. */
  note(owner: object, key: string | undefined, span: Span): void {
    this.spans.set(owner, (this.spans.get(owner) ?? new Map()).set(key, span));
  }

  /** The nearest written thing on the way to a path. */
  find(root: unknown, path: Path): Span | undefined {
    let [value, nearest]: [unknown, Span | undefined] = [root, undefined];
    for (const step of [...path, undefined]) {
      if (typeof value !== 'object' || value === null) break;
      const spans = this.spans.get(value);
      nearest = spans?.get(step) ?? spans?.get(undefined) ?? nearest;
      value = step === undefined ? undefined : Reflect.get(value, step);
    }
    return nearest;
  }
}

/** What every step of reading one file shares. */
export interface Reading {
  report: Report;
  origins: Origins;
  /** In HCL's JSON form, blocks can only be written as maps, so that draws no warning. */
  isJson: boolean;
}
