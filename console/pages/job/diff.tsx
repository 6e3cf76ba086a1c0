import { type DiffRow, diffRows } from '../../../src/client/diff.ts';
import type { JobDiff } from '../../../src/wire/job.ts';

interface Line {
  depth: number;
  type: string;
  text: string;
  note?: string;
}

const SIGNS = new Map([
  ['Added', '+'],
  ['Deleted', '-'],
]);

/** A value that was edited takes two lines, the old and the new. */
function linesOf({ kind, type, name, depth, before, after, notes }: DiffRow): Line[] {
  if (type === 'None' || kind === 'end of block') return [];
  // The plan shows each group's counts beside the diff.
  const note = kind === 'group' ? undefined : notes.join(', ');
  if (kind !== 'field') return [{ depth, type, text: kind === 'block' ? name : `${kind} "${name}"`, note }];
  const value = (as: string, text: string): Line => ({ depth, type: as, text: `${name} = ${text || '""'}` });
  if (type === 'Edited') return [value('Deleted', before), { ...value('Added', after), note }];
  return [{ ...value(type, type === 'Added' ? after : before), note }];
}

export function Diff({ diff }: { diff: JobDiff }) {
  const lines = diffRows(diff, true).flatMap(linesOf);
  if (lines.length === 0) return <p class="muted padded">The job itself is unchanged.</p>;
  return (
    <div class="diff">
      {lines.map(({ depth, type, text, note }, at) => (
        <div key={at} class={type}>
          {`${SIGNS.get(type) ?? ' '} ${'  '.repeat(depth)}${text}`}
          {note && <span class="muted">{`  (${note})`}</span>}
        </div>
      ))}
    </div>
  );
}
