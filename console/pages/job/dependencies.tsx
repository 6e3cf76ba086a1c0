import { route } from '../../../src/client/route.ts';
import { Dependencies, Retried } from '../../../src/wire/dependencies.ts';
import type { Job } from '../../../src/wire/job.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { quantity } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { to } from '../../places.ts';
import { BOX, layOut } from './graph-layout.ts';

/** The jobs that a job waits for, and then its groups. A group that waits for no other waits for all of those jobs. */
function stepsOf({ Jobs, Groups, Held }: Dependencies, namespace: string) {
  const jobs = Jobs.map(({ ID, State }) => ({
    key: `job ${ID}`,
    name: ID,
    state: State,
    after: [],
    link: State === 'missing' || State === 'hidden' ? undefined : to.job({ id: ID, namespace }),
  }));
  const groups = Groups.map(({ Name, After, State }) => ({
    key: `group ${Name}`,
    name: Name,
    state: State || (Held ? 'held' : ''),
    after: After.length > 0 ? After.map((name) => `group ${name}`) : jobs.map(({ key }) => key),
    link: undefined,
  }));
  return [...jobs, ...groups];
}

function Graph({ dependencies, namespace }: { dependencies: Dependencies; namespace: string }) {
  const { boxes, arrows, width, height } = layOut(stepsOf(dependencies, namespace));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <div class="graph" tabIndex={0}>
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          {arrows.map(({ from, to, path }) => (
            <path key={`${from.key}\n${to.key}`} d={path} />
          ))}
        </svg>
        <ul>
          {boxes.map(({ key, name, state, after, link, x, y }) => (
            <li
              key={key}
              aria-label={after.length > 0 ? `${key}, after ${after.join(', ')}` : key}
              style={{ left: `${x}px`, top: `${y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` }}
            >
              <strong title={name}>{link ? <a href={link}>{name}</a> : name}</strong>
              <span class="muted">{key.split(' ', 1)}</span>
              {state && <Status word={state} />}
            </li>
          ))}
        </ul>
      </div>
    </div>
  );
}

export function DependencyGraph({ job: { ID, Namespace, StatusDescription } }: { job: Job }) {
  const live = useLive('dependencies', (client) =>
    client.in(Namespace).read(route`/drover/v1/job/${ID}/dependencies`, Dependencies, ONCE),
  );
  return (
    <Panel title="Dependencies" note={StatusDescription}>
      <Loaded live={live} what="the dependencies">
        {(dependencies) => <Graph dependencies={dependencies} namespace={Namespace} />}
      </Loaded>
    </Panel>
  );
}

export const Retry = ({ job: { ID, Namespace } }: { job: Job }) => (
  <Action
    needs="retry"
    label="Retry"
    question={`Retry what failed in "${ID}"?`}
    run={async (client) => {
      const { Allocations } = await client.in(Namespace).write('PUT', route`/drover/v1/job/${ID}/retry`, Retried);
      return `Retrying ${quantity(Allocations, 'allocation')}`;
    }}
  >
    Groups that depended on it follow. What has succeeded is not run again.
  </Action>
);
