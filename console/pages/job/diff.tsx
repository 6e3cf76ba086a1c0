import type { FieldDiff, JobDiff, ObjectDiff } from '../../../src/wire/job.ts';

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
function fieldLines({ Type, Name, Old, New, Annotations }: FieldDiff, depth: number): Line[] {
  const line = (type: string, value: string, note?: string) => ({
    depth,
    type,
    text: `${Name} = ${value || '""'}`,
    note,
  });
  const note = Annotations.join(', ');
  if (Type === 'Edited') return [line('Deleted', Old), line('Added', New, note)];
  return Type === 'None' ? [] : [line(Type, Type === 'Added' ? New : Old, note)];
}

function blockLines(title: string, block: Omit<ObjectDiff, 'Name'>, depth: number, note?: string): Line[] {
  if (block.Type === 'None') return [];
  return [
    { depth, type: block.Type, text: title, note },
    ...block.Fields.flatMap((field) => fieldLines(field, depth + 1)),
    ...block.Objects.flatMap((inner) => blockLines(inner.Name, inner, depth + 1)),
  ];
}

export function Diff({ diff }: { diff: JobDiff }) {
  const lines = [
    ...blockLines(`job "${diff.ID}"`, diff, 0),
    ...diff.TaskGroups.flatMap((group) => [
      ...blockLines(`group "${group.Name}"`, group, 1),
      ...group.Tasks.flatMap((task) => blockLines(`task "${task.Name}"`, task, 2, task.Annotations.join(', '))),
    ]),
  ];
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
