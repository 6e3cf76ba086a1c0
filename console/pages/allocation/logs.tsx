import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { unlessMissing } from '../../../src/client/errors.ts';
import { type Allocation, isLive } from '../../../src/wire/allocation.ts';
import { useMay } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Tail } from './tail.ts';

const INTERVAL_MS = { live: 1500, ended: 30_000 };
/** Nearer to the end than this, the view follows new lines. */
const STICKY_PIXELS = 24;

function Text({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={box}
      class="log"
      role="log"
      aria-live="off"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        follows.current = scrollHeight - scrollTop - clientHeight < STICKY_PIXELS;
      }}
    >
      {text}
    </pre>
  );
}

function Reader({ allocation }: { allocation: Allocation }) {
  const tasks = [...allocation.TaskStates];
  const [chosen, choose] = useState(() => {
    const asked = new URLSearchParams(location.search);
    const troubled = tasks.find(([, { Failed, State, Restarts }]) => Failed || (State === 'pending' && Restarts > 0));
    const [task = ''] = tasks.find(([name]) => name === asked.get('task')) ?? troubled ?? tasks[0] ?? [];
    return { task, type: (asked.get('type') ?? (troubled && 'stderr')) === 'stderr' ? 'stderr' : 'stdout' };
  });
  const change = (patch: Partial<typeof chosen>) => {
    history.replaceState(null, '', `?${new URLSearchParams({ ...chosen, ...patch })}`);
    choose({ ...chosen, ...patch });
  };
  const tail = useMemo(() => new Tail(allocation.ID, chosen), [chosen]);
  const phase = isLive(allocation) ? 'live' : 'ended';
  const key = `${phase} ${chosen.type} ${chosen.task}`;
  const live = useLive(key, async (client) => (await tail.read(client).catch(unlessMissing)) ?? '', INTERVAL_MS[phase]);

  const tools = (
    <>
      {tasks.length > 1 && (
        <select aria-label="Task" value={chosen.task} onChange={(event) => change({ task: event.currentTarget.value })}>
          {tasks.map(([name]) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      )}
      <span class="segments">
        {['stdout', 'stderr'].map((type) => (
          <button key={type} type="button" aria-pressed={type === chosen.type} onClick={() => change({ type })}>
            {type}
          </button>
        ))}
      </span>
    </>
  );
  return (
    <Panel title="Logs" note={chosen.task} tools={tools}>
      <Loaded live={live} what="the log">
        {(text) => (text ? <Text key={key} text={text} /> : <Empty title={`There is nothing in ${chosen.type}`} />)}
      </Loaded>
    </Panel>
  );
}

export const Logs = ({ allocation }: { allocation: Allocation }) =>
  useMay('read-logs') ? (
    <Reader allocation={allocation} />
  ) : (
    <Panel title="Logs">
      <Empty title="This token may not read the log" />
    </Panel>
  );
