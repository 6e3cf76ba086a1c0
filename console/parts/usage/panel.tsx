import { useState } from 'preact/hooks';
import { UsageHistory } from '../../../src/wire/usage.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { mhz, mib, number } from '../../format.ts';
import { Panel, Segments } from '../layout.tsx';
import { Empty, Loaded, Notice } from '../states.tsx';
import { Chart } from './chart.tsx';
import { stepsToSkip } from './plot.ts';

/** Each read asks the hosts themselves, and keeps a function waiting for them. */
const INTERVAL_MS = 60_000;

const WINDOWS = [
  ['hour', 'Hour'],
  ['day', 'Day'],
] as const;

interface UsageProps {
  path: string;
  namespace?: string;
  note: string;
}

function Charts({ history }: { history: UsageHistory }) {
  const { Series, StepMs: stepMs, Problems } = history;
  const skipped = stepsToSkip(Series.flatMap(({ CPU, MemoryMB }) => [CPU, MemoryMB]));
  const start = history.Start + (skipped ?? 0) * stepMs;
  return (
    <>
      {Problems.length > 0 && <Notice tone="warn">{Problems.join('\n')}</Notice>}
      {skipped === undefined ? (
        <Empty title="Nothing was measured in this time">
          A host measures its tasks while they run, and forgets the figures when its agent restarts. This is read again
          each minute.
        </Empty>
      ) : (
        Series.map(({ Name, Group, Asked, Capacity, CPU, MemoryMB }) => (
          <div key={JSON.stringify([Group, Name])} class="charts">
            {!Capacity && (
              <h3>
                <span class="muted">Task</span> {Name}{' '}
                {Group !== undefined && <span class="muted">of group {Group}</span>}
              </h3>
            )}
            <Chart
              title="CPU"
              {...{ start, stepMs, unit: mhz, base: 10 as const }}
              {...{ points: CPU.slice(skipped), asked: Asked.CPU, capacity: Capacity?.CPU }}
            />
            <Chart
              title="Memory"
              {...{ start, stepMs, unit: mib, base: 2 as const }}
              {...{ points: MemoryMB.slice(skipped), asked: Asked.MemoryMB, capacity: Capacity?.MemoryMB }}
            />
          </div>
        ))
      )}
    </>
  );
}

export function UsagePanel({ path, namespace = '', note }: UsageProps) {
  const [window, setWindow] = useState<(typeof WINDOWS)[number][0]>('hour');
  const call = { ...ONCE, query: { window } };
  const live = useLive(window, (client) => client.in(namespace).read(path, UsageHistory, call), INTERVAL_MS);
  const { NodesAsked: asked = 0, Nodes: all = 0 } = live.value ?? {};
  return (
    <Panel
      title="Usage"
      note={asked < all ? `${note}. A sample of ${number(asked)} of its ${number(all)} nodes` : note}
      tools={<Segments choices={WINDOWS} value={window} onChange={(chosen) => setWindow(chosen)} />}
    >
      <Loaded live={live} what="the usage">
        {(history) => <Charts history={history} />}
      </Loaded>
    </Panel>
  );
}
