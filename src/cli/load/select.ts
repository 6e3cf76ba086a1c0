import { type Entry, refOf } from '../../wire/snapshot.ts';

export interface Selection {
  entries: Entry[];
  /** Whether an entry was asked for. The others come along only so that those can run. */
  isChosen(entry: Entry): boolean;
}

/** All entries, or those of one namespace or one job, with whatever they need. */
export function select(
  all: Entry[],
  { namespace, job }: { namespace?: string | undefined; job?: string | undefined },
): Selection {
  if (job === undefined && namespace === undefined) return { entries: all, isChosen: () => true };
  const root = job === undefined ? `namespace ${namespace}` : `job ${namespace ?? 'default'}/${job}`;
  const chosen = new Set([root]);
  for (const entry of all) if (entry.Needs?.some((need) => chosen.has(need))) chosen.add(refOf(entry));

  const byRef = new Map(all.map((entry) => [refOf(entry), entry]));
  if (![...chosen].some((ref) => byRef.has(ref))) throw new Error(absent(all, root, job));
  const matching = (ref: string) =>
    ref.endsWith('*') ? [...byRef.keys()].filter((each) => each.startsWith(ref.slice(0, -1))) : ref;
  const wanted = new Set(chosen);
  for (const ref of wanted) {
    const { Needs = [], Uses = [] } = byRef.get(ref) ?? {};
    for (const other of [...Needs, ...Uses.flatMap(matching)]) wanted.add(other);
  }
  for (const entry of all) if (entry.Of && wanted.has(entry.Of)) wanted.add(refOf(entry));
  return { entries: all.filter((entry) => wanted.has(refOf(entry))), isChosen: (entry) => chosen.has(refOf(entry)) };
}

function absent(all: Entry[], root: string, job: string | undefined): string {
  const namesake = all.find(({ Kind, Name }) => Kind === 'job' && Name.slice(Name.indexOf('/') + 1) === job);
  const advice = namesake ? `. There is ${namesake.Name}: name its namespace with --namespace` : '';
  return `There is no ${root} to load${advice}`;
}
