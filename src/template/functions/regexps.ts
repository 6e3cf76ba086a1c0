import { RE2JS } from 're2js';
import { type Budget, checkCount, checkLength } from '../budget.ts';
import { TemplateError } from '../error.ts';
import { count, type FunctionTable, fixed, ofText, type Parameter, text } from '../signature.ts';

const MAX_PATTERN_LENGTH = 1000;
/** Counted repeats multiply a pattern: `.{1000}` is a thousand instructions. */
const MAX_PROGRAM_SIZE = 10_000;
/** One search is linear: at worst, each instruction meets each character once. */
const COMPARISONS_PER_STEP = 8;
const STEPS_PER_MATCH = 10;
/** Every search reads this far past its match, which is part of the match's own cost. */
const LOOKAHEAD = 4;
/** Each search first scans the rest of the text for the pattern's literals, with the engine's fast `indexOf`. */
const SCANNED_PER_STEP = 1024;

/** Compiles with RE2, as in Go, so that no pattern can backtrack for ever. */
const pattern: Parameter<RE2JS> = (value, budget) => {
  const source = text(value, budget);
  if (source.length > MAX_PATTERN_LENGTH)
    throw new TemplateError(`the pattern is over ${MAX_PATTERN_LENGTH} characters`);
  let compiled: RE2JS;
  try {
    compiled = RE2JS.compile(source);
  } catch (error) {
    throw new TemplateError(error instanceof Error ? error.message : 'bad pattern');
  }
  if (compiled.programSize() > MAX_PROGRAM_SIZE) throw new TemplateError('the pattern repeats too much');
  budget.spend(100 + 5 * compiled.programSize());
  return compiled;
};

interface Match {
  start: number;
  end: number;
  group(name: string): string;
}

/** A text that notes how far it has been read, which RE2JS does not tell. */
class WatchedText extends String {
  furthest = 0;

  constructor(private readonly text: string) {
    super(text);
  }

  override charCodeAt(index: number): number {
    if (index > this.furthest) this.furthest = index;
    return this.text.charCodeAt(index);
  }
}

/** Each match is valid only until the next is asked for. A negative limit means none. */
function* matches(regexp: RE2JS, value: string, budget: Budget, limit = -1): Iterable<Match> {
  const stepsPerCharacter = regexp.programSize() / COMPARISONS_PER_STEP;
  budget.spend(value.length * stepsPerCharacter);
  const watched = new WatchedText(value);
  const matcher = regexp.matcher(watched as unknown as string);
  const named = regexp.namedGroups();
  const group = (name: string): string => {
    const index = /^\d+$/.test(name) ? Number(name) : Object.hasOwn(named, name) ? named[name] : undefined;
    return index === undefined || index > regexp.groupCount() ? '' : (matcher.group(index) ?? '');
  };
  let previousEnd = -1;
  for (let found = 0; found !== limit && matcher.find(); ) {
    // A search may read far past the match that it settles for, and the next search reads that again.
    const reread = Math.max(0, watched.furthest - matcher.end() - LOOKAHEAD);
    watched.furthest = 0;
    budget.spend(STEPS_PER_MATCH + reread * stepsPerCharacter + (value.length - matcher.end()) / SCANNED_PER_STEP);
    // Go passes over an empty match that touches the one before it.
    if (matcher.end() === previousEnd) continue;
    previousEnd = matcher.end();
    checkCount(++found);
    yield { start: matcher.start(), end: previousEnd, group };
  }
}

function replace(regexp: RE2JS, value: string, budget: Budget, by: (match: Match) => string): string {
  let result = '';
  let at = 0;
  for (const match of matches(regexp, value, budget)) {
    result += value.slice(at, match.start) + by(match);
    checkLength(result.length);
    at = match.end;
  }
  return result + value.slice(at);
}

const replaceWithGroups = (regexp: RE2JS, value: string, replacement: string, budget: Budget): string =>
  replace(regexp, value, budget, (match) => {
    budget.spendOnText(replacement.length);
    return replacement.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
      const name = bare ?? braced;
      const piece = name === undefined ? '$' : match.group(name);
      budget.spend(1);
      budget.spendOnText(piece.length);
      return piece;
    });
  });

const findAll = (regexp: RE2JS, value: string, limit: number, budget: Budget): string[] =>
  Array.from(matches(regexp, value, budget, limit), ({ start, end }) => value.slice(start, end));

function splitAt(regexp: RE2JS, value: string, limit: number, budget: Budget): string[] {
  const parts: string[] = [];
  let at = 0;
  for (const { start, end } of matches(regexp, value, budget)) {
    if (parts.length === limit - 1) break;
    if (end > 0 && start < value.length) {
      parts.push(value.slice(at, start));
      at = end;
    }
  }
  return limit === 0 ? [] : [...parts, value.slice(at)];
}

const regexMatch = fixed(
  [pattern, text],
  ([regexp, value], { budget }) => findAll(regexp, value, 1, budget).length > 0,
);

export const regexpFunctions: FunctionTable = {
  regexMatch,
  regexReplaceAll: fixed([pattern, text, text], ([regexp, by, value], { budget }) =>
    replaceWithGroups(regexp, value, by, budget),
  ),
  sprig_regexFind: fixed([pattern, text], ([regexp, value], { budget }) => findAll(regexp, value, 1, budget)[0] ?? ''),
  sprig_regexFindAll: fixed([pattern, text, count], (args, { budget }) => findAll(...args, budget)),
  sprig_regexMatch: regexMatch,
  sprig_regexQuoteMeta: ofText((value) => value.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')),
  sprig_regexReplaceAll: fixed([pattern, text, text], (args, { budget }) => replaceWithGroups(...args, budget)),
  sprig_regexReplaceAllLiteral: fixed([pattern, text, text], ([regexp, value, by], { budget }) =>
    replace(regexp, value, budget, () => by),
  ),
  sprig_regexSplit: fixed([pattern, text, count], (args, { budget }) => splitAt(...args, budget)),
};
