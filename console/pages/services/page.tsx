import * as z from 'zod/mini';
import { route } from '../../../src/client/route.ts';
import { Binding } from '../../../src/wire/binding.ts';
import { ServiceDetail } from '../../../src/wire/overview.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { byName, number, quantity } from '../../format.ts';
import { AllocationLink, JobName } from '../../parts/job-name.tsx';
import { Heading, Panel, Prose } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { type Ref, to } from '../../places.ts';
import { serviceWord } from './list.tsx';

type Instance = ServiceDetail['Instances'][number];

/** A binding's pass comes once a minute, and its reply has no revision to spare the reads. */
const BINDINGS_INTERVAL_MS = 15_000;
const WORST_FIRST = ['failing', 'starting', 'passing'];

const COLUMNS: Column<Instance>[] = [
  {
    title: 'Address',
    width: 170,
    cell: ({ Address, Port }) => (
      <span class="mono">{`${Address.includes(':') ? `[${Address}]` : Address}:${Port}`}</span>
    ),
  },
  { title: 'Health', width: 100, cell: ({ Health }) => <Status word={Health} /> },
  { title: 'Allocation', width: 94, cell: ({ AllocID }) => <AllocationLink id={AllocID} /> },
  { title: 'Job', minor: true, cell: (row) => <JobName id={row.JobID} namespace={row.Namespace} bare /> },
  { title: 'Node', minor: true, cell: ({ NodeID, NodeName }) => <a href={to.node(NodeID)}>{NodeName}</a> },
  {
    title: 'Tags',
    minor: true,
    cell: ({ Tags, Canary }) => (
      <span class="muted">
        {Canary && <Status word="canary" />} {Tags.join(', ')}
      </span>
    ),
  },
];

const inOrder = (a: Instance, b: Instance) =>
  WORST_FIRST.indexOf(a.Health) - WORST_FIRST.indexOf(b.Health) || byName(a.NodeName, b.NodeName) || a.Port - b.Port;

interface RoutesProps {
  service: Ref;
  consumers: ServiceDetail['Consumers'];
}

/** One line for each task of a job, however many allocations it has. */
function Templates({ service, consumers }: RoutesProps) {
  const tasks = new Map<string, typeof consumers>();
  for (const each of consumers) {
    const key = JSON.stringify([each.Namespace, each.JobID, each.Task]);
    tasks.set(key, [...(tasks.get(key) ?? []), each]);
  }
  return [...tasks].map(([key, all]) => {
    const stuck = all.filter(({ Problem }) => Problem);
    const first = stuck[0] ?? all[0];
    return (
      first && (
        <li key={key}>
          <div class="line">
            <span>
              <a href={to.job({ id: first.JobID, namespace: first.Namespace })}>{first.JobID}</a>{' '}
              {first.Namespace !== service.namespace && <span class="tag">{first.Namespace}</span>}
              <span class="muted">
                a template of task {first.Task}, in {quantity(all.length, 'allocation')}
              </span>
            </span>
            {stuck.length > 0 && <Status word="failing" />}
          </div>
          {first.Problem && (
            <p>
              <AllocationLink id={first.AllocID} /> cannot take up changes: {first.Problem}
            </p>
          )}
        </li>
      )
    );
  });
}

const Bound = ({ binding: { Kind, Name, Targets, Problems } }: { binding: Binding }) => (
  <li>
    <div class="line">
      <span>
        <strong>{Name}</strong>{' '}
        <span class="muted">
          {Kind === 'zone'
            ? 'a name in DNS'
            : `a target group, with ${number(Targets.filter(({ Serving }) => Serving).length)} of ${quantity(Targets.length, 'target')} serving`}
        </span>
      </span>
      {Problems.some((problem) => problem.Kind !== 'note') && <Status word="failing" />}
    </div>
    {Problems.map(({ Summary, Remedy }) => (
      <p key={Summary}>
        {Summary} <Prose text={Remedy} />
      </p>
    ))}
  </li>
);

function Routes({ service, consumers }: RoutesProps) {
  const live = useLive(
    'bindings',
    (client) =>
      client.in(service.namespace).read(route`/drover/v1/service/${service.id}/bindings`, z.array(Binding), ONCE),
    BINDINGS_INTERVAL_MS,
  );
  return (
    <Panel title="Routed to by" note="A stopping instance waits for templates and target groups to let go of it">
      <ul class="checks">
        <Templates service={service} consumers={consumers} />
        {live.value?.map((binding) => (
          <Bound key={binding.Resource} binding={binding} />
        ))}
      </ul>
      <Loaded live={live} what="its target groups and names">
        {(bindings) =>
          bindings.length + consumers.length === 0 && (
            <Empty title="Nothing is known to route to it">
              A task is listed when its template reads <code>nomadService</code> and reloads by a signal or a script. So
              are the stack's target groups and zones.
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

export function ServicePage({ service }: { service: Ref }) {
  const live = useLive('service', (client) =>
    client.in(service.namespace).read(route`/drover/v1/overview/service/${service.id}`, ServiceDetail, ONCE),
  );
  return (
    <Loaded live={live} what={`service "${service.id}"`}>
      {({ Instances: all, Consumers }) => {
        const count = (health: string) => all.filter(({ Health }) => Health === health).length;
        const counts = { Instances: all.length, Passing: count('passing'), Starting: count('starting') };
        return (
          <>
            <Heading
              kind="Service"
              name={service.id}
              status={all.length > 0 ? serviceWord(counts) : undefined}
              facts={[['Namespace', service.namespace]]}
            />
            <Panel title="Instances" note={`${number(counts.Passing)} of ${number(all.length)} passing`}>
              <Table
                columns={COLUMNS}
                rows={all.toSorted(inOrder)}
                keyOf={({ ID }) => ID}
                empty={
                  <Empty title="It has no instances">
                    No running allocation registers this name. Those on a node that is down are left out.
                  </Empty>
                }
              />
            </Panel>
            <Routes service={service} consumers={Consumers} />
          </>
        );
      }}
    </Loaded>
  );
}
