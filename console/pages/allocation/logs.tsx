import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { unlessMissing } from '../../../src/client/errors.ts';
import { useMay } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { Panel, Segments } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { to } from '../../places.ts';
import { Tail } from './tail.ts';

const INTERVAL_MS = { live: 1500, ended: 30_000 };
const STREAMS = ['stdout', 'stderr'].map((type) => [type, type] as const);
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

interface LogsProps {
  id: string;
  ended: boolean;
  tasks: { name: string; troubled: boolean }[];
}

function Reader({ id, ended, tasks }: LogsProps) {
  const [chosen, choose] = useState(() => {
    const asked = new URLSearchParams(location.search);
    const troubled = tasks.find((each) => each.troubled);
    const task = (tasks.find(({ name }) => name === asked.get('task')) ?? troubled ?? tasks[0])?.name ?? '';
    return { task, type: (asked.get('type') ?? (troubled && 'stderr')) === 'stderr' ? 'stderr' : 'stdout' };
  });
  const change = (patch: Partial<typeof chosen>) => {
    history.replaceState(null, '', `?${new URLSearchParams({ ...chosen, ...patch })}`);
    choose({ ...chosen, ...patch });
  };
  const tail = useMemo(() => new Tail(id, chosen), [chosen]);
  const phase = ended ? 'ended' : 'live';
  const key = `${phase} ${chosen.type} ${chosen.task}`;
  const live = useLive(key, async (client) => (await tail.read(client).catch(unlessMissing)) ?? '', INTERVAL_MS[phase]);

  useEffect(() => {
    if (location.pathname === to.logs(id)) document.querySelector<HTMLElement>('[aria-label=Logs]')?.focus();
  }, [live.value !== undefined]);

  const tools = (
    <>
      {tasks.length > 1 && (
        <select aria-label="Task" value={chosen.task} onChange={(event) => change({ task: event.currentTarget.value })}>
          {tasks.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      )}
      <Segments choices={STREAMS} value={chosen.type} onChange={(type) => change({ type })} />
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

export const Logs = (props: LogsProps) =>
  useMay('read-logs') ? (
    <Reader {...props} />
  ) : (
    <Panel title="Logs">
      <Empty title="This token may not read the log" />
    </Panel>
  );
