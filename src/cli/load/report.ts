import type { Action } from '../../wire/snapshot.ts';
import { type Column, indent, section, table } from '../output/layout.ts';
import { type Block, type Style, styled } from '../output/text.ts';
import { byKind, type Step } from './plan.ts';

/** Of one kind, a list names so many that have nothing to say, and counts the rest. */
const MAX_PLAIN_ROWS = 20;

const SECTIONS: [action: Action, title: string, sign: string, style: Style][] = [
  ['create', 'Create', '+', 'green'],
  ['replace', 'Replace', '~', 'yellow'],
  ['start', 'Start', '>', 'green'],
  ['hold', 'Left out', '=', 'dim'],
  ['refuse', 'Cannot be loaded', '!', 'red'],
];

function rows(steps: Step[], sign: string, style: Style, verbose: boolean): Block {
  return [...byKind(steps)].flatMap(([kind, ofKind]) => {
    // Versions and variables come in thousands, and the same note on each says no more than on the first few.
    const seen = new Map<string, number>();
    const isShown = ({ notes, action }: Step) => {
      const count = (seen.get(notes.join()) ?? 0) + 1;
      seen.set(notes.join(), count);
      return verbose || count <= MAX_PLAIN_ROWS || action === 'replace' || kind === 'job';
    };
    const shown = ofKind.filter(isShown);
    const lines = shown.flatMap(
      ({ entry, notes }): Block => [[styled(style, sign), ` ${kind} ${entry.Name}`], ...indent(notes, 2)],
    );
    const more = ofKind.length - shown.length;
    return more > 0 ? [...lines, `  and ${more} more like these, which --verbose lists`] : lines;
  });
}

export function stepsView(steps: Step[], verbose: boolean): Block[] {
  return SECTIONS.map(([action, title, sign, style]) =>
    section(
      title,
      rows(
        steps.filter((step) => step.action === action),
        sign,
        style,
        verbose,
      ),
    ),
  );
}

export function countsView(steps: Step[]): Block {
  const column = (heading: string, ...actions: Action[]): Column<[string, Step[]]> => [
    heading,
    ([, ofKind]) => ofKind.filter(({ action }) => actions.includes(action)).length,
  ];
  return table(byKind(steps), [
    ['Kind', ([kind]) => kind],
    column('Create', 'create'),
    column('Change', 'replace', 'start'),
    column('Same', 'keep'),
    column('Left out', 'hold'),
    column('Refused', 'refuse'),
  ]);
}

export const stepsJson = (steps: Step[], Applied: boolean): string =>
  JSON.stringify({
    Applied,
    Steps: steps.map(({ entry: { Kind, Name }, action, notes }) => ({ Kind, Name, Action: action, Notes: notes })),
  });
