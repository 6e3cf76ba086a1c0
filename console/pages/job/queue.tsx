import { useState } from 'preact/hooks';
import { route } from '../../../src/client/route.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import type { Job } from '../../../src/wire/job.ts';
import { JobQueue, QueueCancelled } from '../../../src/wire/queue.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { number } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Panel, When } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { to } from '../../places.ts';

const PER_PAGE = 10;
/** So many seats and held launches are drawn. The figures beside them are whole. */
const MOST_SEATS = 100;
const MOST_HELD = 60;

const launches = (count: number): string => `${number(count)} ${count === 1 ? 'launch' : 'launches'}`;
const nameOf = (id: string): string => id.slice(id.lastIndexOf('/') + 1);
const upTo = (count: number, most: number): number[] => [...Array(Math.max(0, Math.min(count, most))).keys()];

/** The seats, taken and free, and the line that leads to them. */
function Drawing({ queue: { Namespace, Limit, Running, Held } }: { queue: JobQueue }) {
  const taken = Running.slice(0, MOST_SEATS);
  const free = upTo((Limit ?? 0) - Running.length, MOST_SEATS - taken.length);
  return (
    <div class="queue">
      <figure class="busy">
        <div class="seats">
          {taken.map(({ ID }) => (
            <a key={ID} href={to.job({ id: ID, namespace: Namespace })} title={ID} aria-label={`Seat of ${ID}`}>
              {' '}
            </a>
          ))}
          {free.map((at) => (
            <span key={at} class="free" />
          ))}
        </div>
        <figcaption>
          {number(Running.length)} {Limit === undefined ? 'running, with no limit' : `of ${number(Limit)} running`}
        </figcaption>
      </figure>
      <figure class="warn">
        <div class="waiting">
          {upTo(Held, MOST_HELD).map((at) => (
            <span key={at} />
          ))}
          {Held > MOST_HELD && '…'}
        </div>
        <figcaption>{number(Held)} held</figcaption>
      </figure>
    </div>
  );
}

const CancelAll = ({ job: { ID, Namespace } }: { job: Job }) => (
  <Action
    needs="stop"
    label="Cancel all"
    look="danger"
    question={`Cancel every held launch of "${ID}"?`}
    run={async (client) => {
      const reply = await client.in(Namespace).write('DELETE', route`/drover/v1/job/${ID}/queue`, QueueCancelled);
      return `Cancelled ${launches(reply.Cancelled)}`;
    }}
  >
    They never start, and their payloads are deleted. Launches that are running go on.
  </Action>
);

const CancelOne = ({ id, namespace }: { id: string; namespace: string }) => (
  <Action
    needs="stop"
    label="Cancel"
    look="quiet"
    question={`Cancel "${id}"?`}
    run={async (client) => {
      await client.in(namespace).write('DELETE', route`/v1/job/${id}`, Scheduled);
      return `Cancelled ${id}`;
    }}
  >
    It leaves the queue. If it has just started, it is stopped.
  </Action>
);

/** The queue of a job that limits its launches. */
export function Queue({ job }: { job: Job }) {
  const { ID, Namespace: namespace } = job;
  /** The tokens of the pages that have been turned to. */
  const [turned, setTurned] = useState<string[]>([]);
  const call = { ...ONCE, query: { per_page: PER_PAGE, next_token: turned.at(-1) } };
  const live = useLive(turned.join(), (client) =>
    client.in(namespace).read(route`/drover/v1/job/${ID}/queue`, JobQueue, call),
  );
  const { NextToken: next, Held = 0 } = live.value ?? {};
  const tools = (
    <>
      {(turned.length > 0 || next) && (
        <>
          <button type="button" disabled={turned.length === 0} onClick={() => setTurned(turned.slice(0, -1))}>
            Ahead
          </button>
          <button type="button" disabled={live.value && !next} onClick={() => next && setTurned([...turned, next])}>
            Behind
          </button>
        </>
      )}
      {Held > 0 && <CancelAll job={job} />}
    </>
  );
  return (
    <Panel title="Queue" note="Held launches start by priority, then by age" tools={tools}>
      <Loaded live={live} what="the queue">
        {(queue) => (
          <>
            <Drawing queue={queue} />
            <ul class="held-launches">
              {queue.Line.map(({ ID: id, Priority, Since }) => (
                <li key={id}>
                  <a href={to.job({ id, namespace })}>{nameOf(id)}</a>
                  <span class="muted">
                    priority {Priority} · <When time={Since} />
                  </span>
                  <CancelOne id={id} namespace={namespace} />
                </li>
              ))}
            </ul>
          </>
        )}
      </Loaded>
    </Panel>
  );
}
