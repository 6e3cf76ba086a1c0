import { useState } from 'preact/hooks';
import { Variable } from '../../../src/wire/cluster.ts';
import { AllowedHere, ANY_NAMESPACE, readAllowed } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { EVERYWHERE } from '../../api/session.ts';
import { matcher, number } from '../../format.ts';
import { Guarded } from '../../parts/action.tsx';
import { Named } from '../../parts/job-name.tsx';
import { Filter, Heading, Panel, When } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { go, to } from '../../places.ts';

const addressOf = ({ Path, Namespace }: Variable) => to.variable({ id: Path, namespace: Namespace });

const COLUMNS: Column<Variable>[] = [
  { title: 'Path', cell: (row) => <Named id={row.Path} namespace={row.Namespace} href={addressOf(row)} /> },
  { title: 'Created', width: 110, numeric: true, minor: true, cell: ({ CreateTime }) => <When time={CreateTime} /> },
  { title: 'Changed', width: 110, numeric: true, cell: ({ ModifyTime }) => <When time={ModifyTime} /> },
];

export function VariablesPage() {
  const live = useLive('variables', (client) => client.list('/v1/vars', Variable, EVERYWHERE));
  const allowed = useLive('allowed', (client) => readAllowed(client, ANY_NAMESPACE)).value;
  const [filter, setFilter] = useState('');
  const matches = matcher(filter);
  return (
    <>
      <Heading kind="" name="Variables">
        {allowed && (
          <AllowedHere.Provider value={allowed}>
            <Guarded needs="create-variable" label="New variable" look="primary" onClick={() => go(to.newVariable)} />
          </AllowedHere.Provider>
        )}
      </Heading>
      <Panel
        title="Paths"
        note={live.value && number(live.value.value.length)}
        tools={<Filter label="Filter variables" value={filter} onChange={setFilter} />}
      >
        <Loaded live={live} what="the variables">
          {({ value: all }) => (
            <Table
              columns={COLUMNS}
              rows={all.filter(({ Path, Namespace }) => matches(Path, Namespace))}
              keyOf={addressOf}
              empty={
                all.length > 0 ? (
                  <Empty title="No variable matches" />
                ) : (
                  <Empty title="No variables that this token may list">
                    A variable holds a job's settings and secrets, encrypted. The tasks of job <code>web</code> may read{' '}
                    <code>nomad/jobs/web</code> with no policy.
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
