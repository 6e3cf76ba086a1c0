import { useState } from 'preact/hooks';
import type { TimelineEntry } from '../../../src/wire/timeline.ts';
import { wordActor } from '../../../src/wording/actors.ts';
import { day, number } from '../../format.ts';
import { Prose } from '../../parts/layout.tsx';
import { type Ref, to } from '../../places.ts';

const toneOf = ({ Outcome, Kind }: TimelineEntry): string => Outcome || (Kind === 'change' ? 'accent' : 'plain');

function linksOf({ Namespace: namespace, JobID, Version, AllocID, NodeID, VolumeID, Path }: TimelineEntry, here?: Ref) {
  const job = { id: JobID, namespace };
  return Object.entries({
    Diff: Version !== undefined && `${to.job(job, 'versions')}?version=${Version}`,
    Allocation: AllocID && to.allocation(AllocID),
    Node: NodeID && to.node(NodeID),
    [here ? 'Launch' : 'Job']: JobID !== here?.id && JobID && to.job(job, here ? '' : 'timeline'),
    Volume: VolumeID && to.volume({ id: VolumeID, namespace }),
    Variable: Path && to.variable({ id: Path, namespace }),
  }).flatMap(([label, href]) => (href ? { label, href } : []));
}

interface EntryProps {
  entry: TimelineEntry;
  job: Ref | undefined;
  /** Shows or hides those that are folded under this one. */
  fold?: { count: number; open: boolean; toggle(): void } | undefined;
}

function Entry({ entry, job, fold }: EntryProps) {
  const time = new Date(entry.Time);
  return (
    <li class={toneOf(entry)}>
      <time dateTime={time.toISOString()} title={time.toISOString()}>
        {time.toLocaleTimeString('en-GB')}
      </time>
      <div>
        <p>
          <strong>{entry.Summary}</strong>{' '}
          {!job && !['', 'default'].includes(entry.Namespace) && <span class="tag">{entry.Namespace}</span>}
          {entry.Actor && <span class="author">by {wordActor(entry.Actor)}</span>}
        </p>
        {entry.Details.map((text) => (
          <p key={text} class="muted">
            <Prose text={text} />
          </p>
        ))}
        {fold && (
          <button type="button" class="plain-link" aria-expanded={fold.open} onClick={fold.toggle}>
            {number(fold.count)} more like it
          </button>
        )}
      </div>
      <span class="tools">
        {linksOf(entry, job).map(({ label, href }) => (
          <a key={label} href={href}>
            {label}
          </a>
        ))}
      </span>
    </li>
  );
}

/** Fewer alike than this are not worth a fold. */
const FOLD_FROM = 4;

/** A crash loop or a lost node ends many allocations in a row, which must not bury the change that caused it. */
function Alike({ entries: [first, ...rest], job }: { entries: TimelineEntry[]; job: Ref | undefined }) {
  const [open, setOpen] = useState(false);
  const fold = rest.length + 1 >= FOLD_FROM ? { count: rest.length, open, toggle: () => setOpen(!open) } : undefined;
  return (
    <>
      {first && <Entry entry={first} job={job} fold={fold} />}
      {(open || !fold) && rest.map((entry) => <Entry key={entry.ID} entry={entry} job={job} />)}
    </>
  );
}

/** Parts a list wherever the key changes. */
function inStreaks<T>(items: T[], keyOf: (item: T) => string): { key: string; items: T[] }[] {
  const streaks: { key: string; items: T[] }[] = [];
  for (const item of items) {
    const last = streaks.at(-1);
    if (last?.key === keyOf(item)) last.items.push(item);
    else streaks.push({ key: keyOf(item), items: [item] });
  }
  return streaks;
}

function likeness({ ID, Kind, Outcome, Namespace, JobID, Summary }: TimelineEntry): string {
  if (Kind === 'run') return JSON.stringify([Outcome, Namespace, JobID.split('/')[0]]);
  // A node's sentence differs from another's only in its quoted name.
  return Kind === 'node' ? Summary.replace(/".*"/s, '') : ID;
}

export const Entries = ({ entries, job }: { entries: TimelineEntry[]; job: Ref | undefined }) => (
  <>
    {inStreaks(entries, ({ Time }) => day(Time)).map(({ key: date, items }) => (
      <div key={date} class="day">
        <h3>{date}</h3>
        <ol class="timeline">
          {inStreaks(items, likeness).map(({ items: alike }) => (
            <Alike key={alike.at(-1)?.ID} entries={alike} job={job} />
          ))}
        </ol>
      </div>
    ))}
  </>
);
