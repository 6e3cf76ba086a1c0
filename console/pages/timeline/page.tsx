import { useEffect, useState } from 'preact/hooks';
import { route } from '../../../src/client/route.ts';
import { TimelinePage as Page, TIMELINE_VIEWS, type TimelineView } from '../../../src/wire/timeline.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { moment } from '../../format.ts';
import { FailingDeliveries } from '../../parts/deliveries.tsx';
import { Heading, Panel, Segments } from '../../parts/layout.tsx';
import { Empty, Loaded, Notice } from '../../parts/states.tsx';
import { path, type Ref } from '../../places.ts';
import { Entries } from './entries.tsx';

/** A page that has changed is read whole, from several kinds of record. */
const INTERVAL_MS = 10_000;
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

const VIEWS = [
  ['all', 'All'],
  ['changes', 'Changes'],
  ['trouble', 'Trouble'],
] as const;

const NOTHING: Record<TimelineView, string> = {
  all: 'Nothing happened',
  changes: 'Nobody changed anything',
  trouble: 'Nothing went wrong',
};

/** Where the reader is. It is in the address, so that it can be sent to someone. Without `until`, it follows the present. */
interface Position {
  view: TimelineView;
  until: number | undefined;
}

function positionInAddress(): Position {
  const asked = new URLSearchParams(location.search);
  const until = Date.parse(asked.get('until') ?? '');
  return {
    view: TIMELINE_VIEWS.find((each) => each === asked.get('view')) ?? 'all',
    until: until >= 0 ? until : undefined,
  };
}

const queryOf = ({ view, until }: Position) => ({
  ...(view !== 'all' && { view }),
  ...(until !== undefined && { until: new Date(until).toISOString() }),
});

function usePosition(): [Position, (position: Position) => void] {
  const [position, setPosition] = useState(positionInAddress);
  useEffect(() => path.listen(() => setPosition(positionInAddress())), []);
  const move = (next: Position) => {
    const query = new URLSearchParams(queryOf(next)).toString();
    history.pushState(null, '', location.pathname + (query && `?${query}`));
    setPosition(next);
  };
  return [position, move];
}

const localMinute = (time: number): string =>
  new Date(time - new Date(time).getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);

function GoTo({ until, onGo }: { until: number | undefined; onGo(until: number): void }) {
  const [typed, setTyped] = useState('');
  useEffect(() => setTyped(localMinute(until ?? Date.now())), [until]);
  const submit = (event: Event) => {
    event.preventDefault();
    // The minute that is named is included.
    onGo(new Date(typed).getTime() + MINUTE_MS - 1);
  };
  return (
    <form class="go-to" onSubmit={submit}>
      <input
        type="datetime-local"
        aria-label="Time to go to"
        required
        min="2000-01-01T00:00"
        max="9999-01-01T00:00"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <button type="submit">Go</button>
    </form>
  );
}

/** What happened to a job and its launches, or in the whole cluster, newest first. */
export function Timeline({ job }: { job?: Ref }) {
  const [position, move] = usePosition();
  const { view, until } = position;
  /** The page that led to each older one. */
  const [newer] = useState(new Map<number, number | undefined>());
  const source = job ? route`/drover/v1/timeline/job/${job.id}` : '/drover/v1/timeline';
  const live = useLive(
    `${view} ${until}`,
    (client) => client.in(job?.namespace ?? '*').read(source, Page, { ...ONCE, query: queryOf(position) }),
    INTERVAL_MS,
  );
  const goTo = (time: number | undefined) =>
    move({ view, until: time !== undefined && time < Date.now() ? time : undefined });
  const older = (next: number) => {
    newer.set(next, until);
    goTo(next);
    scrollTo(0, 0);
  };

  const tools = (
    <>
      <Segments choices={VIEWS} value={view} onChange={(chosen) => move({ view: chosen, until })} />
      <GoTo until={until} onGo={goTo} />
    </>
  );
  return (
    <Panel
      title="What happened"
      note={`Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`}
      tools={tools}
    >
      {until !== undefined && (
        <div class="pager">
          <span class="muted">Up to {moment(until)}</span>
          <span class="tools">
            <button type="button" onClick={() => goTo(newer.has(until) ? newer.get(until) : until + HOUR_MS)}>
              {newer.has(until) ? 'Newer' : 'An hour later'}
            </button>
            <button type="button" onClick={() => goTo(undefined)}>
              Now
            </button>
          </span>
        </div>
      )}
      <Loaded live={live} what="the timeline">
        {({ Entries: entries, Next, Cut }) => (
          <>
            <Entries entries={entries} job={job} />
            {entries.length === 0 && (
              <Empty
                title={`${NOTHING[view]} ${Next ? `after ${moment(Date.parse(Next))}` : 'that is still on record'}`}
              >
                Changes and their authors, deployments, failures and notifications are listed here, as far as this token
                may read them.
              </Empty>
            )}
            {Cut && <Notice tone="plain">More happened in that last instant than a page can hold.</Notice>}
            {(Next || entries.length > 0) && (
              <div class="pager">
                <span class="muted">
                  {Next ? `Back to ${moment(Date.parse(Next))}` : 'Nothing earlier is on record.'}
                </span>
                {Next && (
                  <button type="button" onClick={() => older(Date.parse(Next))}>
                    Older
                  </button>
                )}
              </div>
            )}
          </>
        )}
      </Loaded>
    </Panel>
  );
}

export const TimelinePage = () => (
  <>
    <Heading kind="" name="Timeline" />
    <FailingDeliveries />
    <Timeline />
  </>
);
