import { TemplateError } from './error.ts';

/** Bounds a template's text, its output, and any string made on the way. */
export const MAX_TEXT_LENGTH = 4 * 1024 * 1024;
/** Bounds any list or map, with all that it holds. */
export const MAX_ITEMS = 200_000;
/** Bounds the nesting of data, and of the blocks and parentheses of a template's text. */
export const MAX_NESTING = 100;
/** A node renders one template at a time. This many steps take it a few seconds at worst. */
export const MAX_STEPS = 2_000_000;
/** Going over this many characters counts as one step. */
const CHARACTERS_PER_STEP = 32;

/** Checks the length of a string, before making one whose length the template chooses. */
export function checkLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw new TemplateError(`text is longer than ${MAX_TEXT_LENGTH} characters`);
}

/** Checks the length of a list, before making one whose length the template chooses. */
export function checkCount(count: number): void {
  if (count > MAX_ITEMS) throw new TemplateError(`a list or map holds more than ${MAX_ITEMS} items`);
}

export function joinWithinLimit(parts: readonly string[], separator: string): string {
  checkLength(parts.reduce((sum, part) => sum + part.length + separator.length, -separator.length));
  return parts.join(separator);
}

/** The work that one rendering may do. */
export class Budget {
  private left = MAX_STEPS;

  spend(steps: number): void {
    this.left -= steps;
    if (this.left < 0) throw new TemplateError(`rendering takes more than ${MAX_STEPS} steps`);
  }

  spendOnText(length: number): void {
    checkLength(length);
    this.spend(length / CHARACTERS_PER_STEP);
  }

  spendOnItems(count: number): void {
    checkCount(count);
    this.spend(count / 4);
  }
}
