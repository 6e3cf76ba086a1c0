/**
 * `nomad var get -out=hcl` prints what is not always HCL: keys are bare whatever they hold, padded on the left, and values are quoted as Go
 * quotes them.
 */

const PRINTED = /^(.*^modify_index +=[^\n]*# Set by server.*?^items = \{\n)(.*)(^\}\s*)$/ms;
const ITEM = /^ {2,}(.*?) += "((?:[^"\\]|\\.)*)"$/s;
const ESCAPE = /\\(?:x([0-7][\da-f])|(.))|\$/gs;
const CONTROLS = new Map(Object.entries({ a: '07', b: '08', f: '0c', v: '0b' }));

/** A value as HCL spells it. A `$` is escaped, since quotes and backslashes would otherwise be plain within `${…}`. */
const respelt = (value: string): string =>
  value.replace(ESCAPE, (whole, hex: string | undefined, letter = '') => {
    const code = whole === '$' ? '24' : (hex ?? CONTROLS.get(letter));
    return code ? `\\u00${code}` : whole;
  });

/** Turns such a print into HCL, line for line. Any other text, and any line that has been edited, stays as it is. */
export function withQuotedKeys(text: string): string {
  const [, before, items, after] = PRINTED.exec(text) ?? [];
  if (items === undefined) return text;
  const lines = items.split('\n').map((line) => {
    const [, key, value] = ITEM.exec(line) ?? [];
    if (key === undefined || value === undefined || /^\s*(#|\/\/|".*"$)/.test(key)) return line;
    return `  ${JSON.stringify(key).replaceAll('$', '\\u0024')} = "${respelt(value)}"`;
  });
  return before + lines.join('\n') + after;
}
