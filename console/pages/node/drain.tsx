import { route } from '../../../src/client/route.ts';
import { DrainExplanation } from '../../../src/wire/why.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Told } from '../../parts/finding.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';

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
