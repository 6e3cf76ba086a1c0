import type { FieldDiff, JobDiff, ObjectDiff } from '../../wire/job.ts';
import { indent } from '../output/layout.ts';
import { type Block, type Line, lines, type Span, type Style, styled } from '../output/text.ts';

const MARKS = new Map<string, [mark: string, style: Style]>([
  ['Added', ['+', 'green']],
  ['Deleted', ['-', 'red']],
  ['Edited', ['+/-', 'yellow']],
]);

function marked(type: string, text: string, notes: string[] = []): Line {
  const [mark, style] = MARKS.get(type) ?? [];
  const line: Span[] = [styled(style, mark ? `${mark} ` : '  '), text];
  return notes.length > 0 ? [...line, styled('cyan', ` (${notes.join(', ')})`)] : line;
}

const changed = (diff: { Type: string }) => MARKS.has(diff.Type);

/** A template or script: only the stretch of lines that differs. */
function textDiff(before: string, after: string): Block {
  const [old, next] = [before ? lines(before) : [], after ? lines(after) : []];
  const shared = Math.min(old.length, next.length);
  let head = 0;
  while (head < shared && old[head] === next[head]) head++;
  let tail = 0;
  while (head + tail < shared && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  return [
    ...old.slice(head, old.length - tail).map((line) => marked('Deleted', line)),
    ...next.slice(head, next.length - tail).map((line) => marked('Added', line)),
  ];
}

function fieldLines({ Type, Name, Old, New, Annotations }: FieldDiff): Block {
  const body = `${Old}${New}`.includes('\n') ? textDiff(Old, New) : [];
  if (body.length > 0) return [marked(Type, `${Name}:`, Annotations), ...indent(body)];
  const value = Type === 'Edited' ? `"${Old}" => "${New}"` : `"${Type === 'Deleted' ? Old : New}"`;
  return [marked(Type, `${Name}: ${value}`, Annotations)];
}

type Changes = Pick<ObjectDiff, 'Type' | 'Fields' | 'Objects'>;

function contents(diff: Changes): Block {
  const objects = diff.Objects.filter(changed).flatMap((object) => [
    marked(object.Type, `${object.Name} {`),
    ...indent([...contents(object), '}']),
  ]);
  return [...diff.Fields.filter(changed).flatMap(fieldLines), ...objects];
}

/** What is wholly new or gone is only named, unless `verbose`. */
export function diffView(diff: JobDiff, verbose = false): Block {
  const details = (part: Changes) => (verbose || part.Type === 'Edited' ? contents(part) : []);
  const groups = diff.TaskGroups.flatMap((group) => {
    const updates = [...group.Updates].filter(([, count]) => count > 0).map(([kind, count]) => `${count} ${kind}`);
    const tasks = group.Tasks.flatMap((task) => [
      marked(task.Type, `Task: "${task.Name}"`, task.Annotations),
      ...indent(details(task)),
    ]);
    return [marked(group.Type, `Task Group: "${group.Name}"`, updates), ...indent([...details(group), ...tasks])];
  });
  return [marked(diff.Type, `Job: "${diff.ID}"`), ...indent([...details(diff), ...groups])];
}
