import { useState } from 'preact/hooks';
import { VolumeStub } from '../../../src/wire/volume.ts';
import { useLive } from '../../api/live.ts';
import { EVERYWHERE } from '../../api/session.ts';
import { bytes, matcher, number, quantity } from '../../format.ts';
import { JobName, Named } from '../../parts/job-name.tsx';
import { Filter, Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { to } from '../../places.ts';

const addressOf = ({ ID, Namespace }: VolumeStub) => to.volume({ id: ID, namespace: Namespace });
const nameOf = (row: VolumeStub) => <Named id={row.ID} namespace={row.Namespace} href={addressOf(row)} />;

export const stateOf = ({ State }: VolumeStub): string => State.replace('-', ' ');
/** `EBS`, of `ebs.csi.aws.com`. */
export const providerOf = ({ Provider }: VolumeStub): string => Provider.replace(/\..*/, '').toUpperCase();
export const sizeOf = ({ Capacity }: VolumeStub): string => (Capacity > 0 ? bytes(Capacity) : 'elastic');

function holdersOf({ Holders, Namespace }: VolumeStub) {
  const jobs = [...new Set(Holders.map(({ JobID }) => JobID))];
  return jobs.length === 1 ? <JobName id={jobs.join()} namespace={Namespace} bare /> : jobs.join(', ');
}

const COLUMNS: Column<VolumeStub>[] = [
  { title: 'Volume', cell: nameOf },
  { title: 'State', width: 110, cell: (row) => <Status word={stateOf(row)} /> },
  { title: 'Held by', cell: holdersOf },
  { title: 'Kind', width: 70, minor: true, cell: providerOf },
  { title: 'Zone', width: 130, minor: true, cell: ({ Zone }) => Zone || 'any' },
  { title: 'Size', width: 96, minor: true, numeric: true, cell: sizeOf },
];

export function VolumesPage() {
  const call = { ...EVERYWHERE, query: { ...EVERYWHERE.query, type: 'csi' } };
  const live = useLive('volumes', async (client) => (await client.list('/v1/volumes', VolumeStub, call)).value);
  const [filter, setFilter] = useState('');
  const matches = matcher(filter);
  const waiting = live.value?.filter(({ Waiting }) => Waiting) ?? [];
  const isShown = (row: VolumeStub) =>
    matches(row.ID, row.Namespace, row.Zone, stateOf(row), ...row.Holders.map(({ JobID }) => JobID));
  return (
    <>
      <Heading kind="" name="Volumes" />
      {waiting.length > 0 && (
        <Panel title="Waiting" note={quantity(waiting.length, 'volume')}>
          <ul class="reasons scroller short">
            {waiting.map((row) => (
              <li key={addressOf(row)}>
                {nameOf(row)}
                <Status word={stateOf(row)} />
                <span class="muted">{row.Zone}</span>
                <p>{row.Waiting?.Summary}</p>
              </li>
            ))}
          </ul>
        </Panel>
      )}
      <Panel
        title="All volumes"
        note={live.value && number(live.value.length)}
        tools={<Filter label="Filter volumes" value={filter} onChange={setFilter} />}
      >
        <Loaded live={live} what="the volumes">
          {(all) => (
            <Table
              columns={COLUMNS}
              rows={all.filter(isShown)}
              keyOf={addressOf}
              empty={
                all.length > 0 ? (
                  <Empty title="No volume matches" />
                ) : (
                  <Empty title="No volumes yet">
                    A volume keeps a job's data when its host is replaced. <code>drover volume create FILE</code> makes
                    one on EBS or EFS.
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
