import type { JobDiff, ObjectDiff } from '../wire/job.ts';
/** One line of a job's diff, before it is drawn. */
export interface DiffRow {
  kind: 'job' | 'group' | 'task' | 'block' | 'end of block' | 'field';
  /** `Added`, `Deleted`, `Edited`, or `None` for a job, group or task that is only context. */
  type: string;
  name: string;
  /** How many levels the row is inside the job. */
  depth: number;
  /** A field's values, before and after. */
  before: string;
  after: string;
  /** What the change brings about, such as "forces create". */
  notes: string[];
}

type Changes = Pick<ObjectDiff, 'Type' | 'Fields' | 'Objects'>;

const isChanged = ({ Type }: { Type: string }): boolean => Type !== 'None';

const row = (kind: DiffRow['kind'], type: string, name: string, depth: number, notes: string[] = []): DiffRow => ({
  kind,
  type,
  name,
  depth,
  before: '',
  after: '',
  notes,
});

function contents({ Fields, Objects }: Changes, depth: number): DiffRow[] {
  return [
    ...Fields.filter(isChanged).map(({ Type, Name, Old, New, Annotations }) => ({
      ...row('field', Type, Name, depth, Annotations),
      before: Old,
      after: New,
    })),
    ...Objects.filter(isChanged).flatMap((block) => [
      row('block', block.Type, block.Name, depth),
      ...contents(block, depth + 1),
      row('end of block', block.Type, block.Name, depth + 1),
    ]),
  ];
}

/** Flattens a diff, top to bottom. Unless `verbose`, a job, group or task that is wholly new or gone is only named. */
export function diffRows(diff: JobDiff, verbose: boolean): DiffRow[] {
  const details = (part: Changes, depth: number) => (verbose || part.Type === 'Edited' ? contents(part, depth) : []);
  const groups = diff.TaskGroups.flatMap((group) => {
    const updates = [...group.Updates].flatMap(([kind, count]) => (count > 0 ? `${count} ${kind}` : []));
    const tasks = group.Tasks.flatMap((task) => [
      row('task', task.Type, task.Name, 2, task.Annotations),
      ...details(task, 3),
    ]);
    return [row('group', group.Type, group.Name, 1, updates), ...details(group, 2), ...tasks];
  });
  return [row('job', diff.Type, diff.ID, 0), ...details(diff, 1), ...groups];
}
