import { useState } from 'preact/hooks';
import { ServiceRow } from '../../../src/wire/overview.ts';
import { useLive } from '../../api/live.ts';
import { EVERYWHERE } from '../../api/session.ts';
import { matcher, number } from '../../format.ts';
import { JobName, Named } from '../../parts/job-name.tsx';
import { Bar, Filter, Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { to } from '../../places.ts';

export function serviceWord({ Instances, Passing, Starting }: Pick<ServiceRow, 'Instances' | 'Passing' | 'Starting'>) {
  if (Passing + Starting < Instances) return Passing > 0 ? 'degraded' : 'failing';
  return Passing > 0 ? 'healthy' : 'starting';
}

const addressOf = ({ Name, Namespace }: ServiceRow) => to.service({ id: Name, namespace: Namespace });

const COLUMNS: Column<ServiceRow>[] = [
  { title: 'Service', cell: (row) => <Named id={row.Name} namespace={row.Namespace} href={addressOf(row)} /> },
  { title: 'Health', width: 110, cell: (row) => <Status word={serviceWord(row)} /> },
  { title: 'Passing', width: 90, numeric: true, cell: (row) => `${number(row.Passing)} / ${number(row.Instances)}` },
  {
    title: 'Instances',
    width: 150,
    minor: true,
    cell: ({ Instances, Passing, Starting }) => (
      <Bar
        of={Instances}
        parts={[
          ['good', Passing],
          ['busy', Starting],
          ['bad', Instances - Passing - Starting],
        ]}
      />
    ),
  },
  {
    title: 'Job',
    minor: true,
    cell: ({ Jobs: [id = '', ...more], Namespace }) =>
      more.length > 0 ? [id, ...more].join(', ') : <JobName id={id} namespace={Namespace} bare />,
  },
  { title: 'Tags', minor: true, cell: ({ Tags }) => <span class="muted">{Tags.join(', ')}</span> },
];

export function ServicesPage() {
  const live = useLive('services', (client) => client.list('/drover/v1/overview/services', ServiceRow, EVERYWHERE));
  const [filter, setFilter] = useState('');
  const matches = matcher(filter);
  return (
    <>
      <Heading kind="" name="Services" />
      <Panel
        title="Catalogue"
        note={live.value && number(live.value.value.length)}
        tools={<Filter label="Filter services" value={filter} onChange={setFilter} />}
      >
        <Loaded live={live} what="the services">
          {({ value: all }) => (
            <Table
              columns={COLUMNS}
              rows={all.filter((row) => matches(row.Name, row.Namespace, serviceWord(row), ...row.Jobs, ...row.Tags))}
              keyOf={addressOf}
              empty={
                all.length > 0 ? (
                  <Empty title="No service matches" />
                ) : (
                  <Empty title="No services yet">
                    A job's <code>service</code> block lists each of its running allocations here, for other jobs to
                    find.
                  </Empty>
                )
              }
            />
          )}
        </Loaded>
      </Panel>
    </>
  );
}
