import { route } from '../../../src/client/route.ts';
import { DrainExplanation } from '../../../src/wire/why.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Told } from '../../parts/finding.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Loaded, Notice } from '../../parts/states.tsx';

/** A forecast plans every job of the node, so it is made again only this often while the question is open. */
const FORECAST_INTERVAL_MS = 30_000;

/** What would not move if a node were drained now. */
export function Forecast({ id, keepSystem }: { id: string; keepSystem: boolean }) {
  const call = { ...ONCE, query: { ignore_system: keepSystem } };
  const { value, error } = useLive(
    `forecast ${keepSystem}`,
    (client) => client.read(route`/drover/v1/node/${id}/forecast`, DrainExplanation, call),
    FORECAST_INTERVAL_MS,
  );
  if (!value) return <p class="muted">{error ? 'Whether all of them can is not known.' : 'Checking that they can…'}</p>;
  if (value.Findings.length === 0) return <p class="muted">{value.Summary}</p>;
  return <Notice tone="warn">{value.Findings.map(({ Summary }) => Summary).join(' ')}</Notice>;
}

/** What the drain of a node waits for. */
export function Drain({ id }: { id: string }) {
  const live = useLive('drain', (client) => client.read(route`/drover/v1/node/${id}/why`, DrainExplanation, ONCE));
  return (
    <Panel title="Drain">
      <Loaded live={live} what="the explanation">
        {({ Summary, Findings }) =>
          Findings.length === 0 ? (
            <p class="padded">{Summary}</p>
          ) : (
            <ul class="findings">
              {Findings.map((finding, at) => (
                <Told key={at} finding={finding} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}
