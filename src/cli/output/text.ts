import stringWidth from 'string-width';

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLES;

/**
 * Output is data until it is written. Styles travel beside the text, never inside it, so that all text can be escaped
 * in one place and no view has to remember to.
 */
export type Span = string | { style: Style; text: string };
export type Line = Span | Span[];
export type Block = Line[];

export const styled = (style: Style | undefined, text: string): Span => (style ? { style, text } : text);
export const spansOf = (line: Line): Span[] => (Array.isArray(line) ? line : [line]);

/** Controls, and the marks that reorder or break a line. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const NAMED_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const unicodeEscape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => NAMED_ESCAPES[character] ?? unicodeEscape(character));
}

/** Escapes the controls that JSON lets stand in a string. The value stays the same. */
export function printableJson(json: string): string {
  return json.replace(UNPRINTABLE, (character) => (character === '\n' ? character : unicodeEscape(character)));
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: it exists to find them.
const KEPT_OR_UNPRINTABLE = new RegExp(`(${/\x1b\[[\d;]*m|\r\n|[\n\t]/.source})|${UNPRINTABLE.source}`, 'gu');

/** A log or file for a terminal: it keeps its lines and colours, but cannot move the cursor or send commands. */
export function printableContent(text: string): string {
  return text.replace(KEPT_OR_UNPRINTABLE, (match, kept?: string) => kept ?? printable(match));
}

export function render(line: Line, colour: boolean): string {
  const paint = (span: Span) => {
    if (typeof span === 'string') return printable(span);
    return colour ? `\x1b[${STYLES[span.style]}m${printable(span.text)}\x1b[0m` : printable(span.text);
  };
  return spansOf(line).map(paint).join('');
}

export function width(line: Line): number {
  const text = render(line, false);
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text);
}

/** Text whose line breaks are meant. */
export function lines(text: string): string[] {
  return text.trimEnd().replaceAll('\t', '    ').split(/\r?\n/);
}

const STATUS_STYLES = new Map<string, Style>([
  ...['running', 'ready', 'successful', 'success', 'succeeded', 'healthy', 'alive'].map(
    (word) => [word, 'green'] as const,
  ),
  ...['pending', 'blocked', 'paused', 'unknown', 'ineligible', 'skipped'].map((word) => [word, 'yellow'] as const),
  ...['failed', 'failure', 'lost', 'down', 'disconnected', 'unhealthy', 'unplaced', 'missed'].map(
    (word) => [word, 'red'] as const,
  ),
]);

export const status = (word: string): Span => styled(STATUS_STYLES.get(word), word);
