import type { Client } from '../../../src/client/client.ts';
import { route } from '../../../src/client/route.ts';
import { Anything } from '../../../src/wire/fields.ts';
import type { Node } from '../../../src/wire/node.ts';
import { Action } from '../../parts/action.tsx';
import { Forecast } from './drain.tsx';

const MINUTE_NS = 60e9;
/** The API says "no deadline" with 0, and "at once" with a negative one. */
const DEADLINES = [
  ['After 1 hour', 60 * MINUTE_NS],
  ['After 10 minutes', 10 * MINUTE_NS],
  ['At once', -1],
  ['Never', 0],
] as const;

const NEW_DRAIN: { deadline: number; keepSystem: boolean } = { deadline: DEADLINES[0][1], keepSystem: false };

export function Controls({ node: { ID, Name, Drain, SchedulingEligibility } }: { node: Node }) {
  const put = (what: string, body: object, done: string) => async (client: Client) => {
    await client.write('PUT', route`/v1/node/${ID}/${what}`, Anything, { body });
    return done;
  };
  if (Drain) {
    return (
      <Action
        needs="drain"
        label="Cancel drain"
        question={`Cancel the drain of ${Name}?`}
        run={put('drain', { MarkEligible: true }, 'The drain is cancelled')}
      >
        The node takes new work again. What has moved does not come back.
      </Action>
    );
  }
  const Eligibility = SchedulingEligibility === 'eligible' ? 'ineligible' : 'eligible';
  return (
    <>
      <Action
        needs="set-eligibility"
        label={`Make ${Eligibility}`}
        question={`Make ${Name} ${Eligibility}?`}
        run={put('eligibility', { Eligibility }, `${Name} is ${Eligibility}`)}
      >
        {Eligibility === 'eligible'
          ? 'The node takes new work again.'
          : 'The node takes no new work. What runs there stays.'}
      </Action>
      <Action
        needs="drain"
        label="Drain"
        look="danger"
        question={`Drain ${Name}?`}
        fields={NEW_DRAIN}
        run={(client, { deadline, keepSystem }) =>
          put('drain', { DrainSpec: { Deadline: deadline, IgnoreSystemJobs: keepSystem } }, `Draining ${Name}`)(client)
        }
      >
        {({ deadline, keepSystem }, change) => (
          <>
            Its allocations move to other nodes, and it takes no new work.
            <Forecast id={ID} keepSystem={keepSystem} />
            <label>
              Stop what has not moved
              <select value={deadline} onChange={(event) => change({ deadline: Number(event.currentTarget.value) })}>
                {DEADLINES.map(([label, value]) => (
                  <option key={label} value={value}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
            <label class="inline">
              <input
                type="checkbox"
                checked={keepSystem}
                onChange={(event) => change({ keepSystem: event.currentTarget.checked })}
              />
              Leave system jobs running
            </label>
          </>
        )}
      </Action>
    </>
  );
}
