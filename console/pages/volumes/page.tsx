import { route } from '../../../src/client/route.ts';
import { shortId } from '../../../src/model/short-id.ts';
import { Volume } from '../../../src/wire/volume.ts';
import { useLive } from '../../api/live.ts';
import { isMissing, ONCE } from '../../api/session.ts';
import { Told } from '../../parts/finding.tsx';
import { AllocationLink, JobName } from '../../parts/job-name.tsx';
import { Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { Table } from '../../parts/table.tsx';
import { type Ref, to } from '../../places.ts';
import { providerOf, sizeOf, stateOf } from './list.tsx';

function Holders({ volume: { Holders: holders, Allocations, Namespace } }: { volume: Volume }) {
  const allocations = new Map(Allocations.map((each) => [each.ID, each]));
  return (
    <Panel title="Holders" note="Allocations that have it, or are in line for it">
      <Table
        columns={[
          { title: 'Allocation', width: 104, cell: ({ AllocID }) => <AllocationLink id={AllocID} /> },
          {
            title: 'Status',
            width: 110,
            cell({ AllocID, Lost }) {
              const word = Lost ? 'lost' : allocations.get(AllocID)?.ClientStatus;
              return word && <Status word={word} />;
            },
          },
          { title: 'Job', minor: true, cell: ({ JobID }) => <JobName id={JobID} namespace={Namespace} bare /> },
          {
            title: 'Node',
            cell: ({ AllocID, NodeID }) => (
              <a href={to.node(NodeID)}>{allocations.get(AllocID)?.NodeName || shortId(NodeID)}</a>
            ),
          },
          { title: 'Access', minor: true, cell: ({ ReadOnly }) => (ReadOnly ? 'reads' : 'reads and writes') },
        ]}
        rows={holders}
        keyOf={({ AllocID }) => AllocID}
        empty={
          <Empty title="Nothing holds it">
            Its data is kept. A group takes it with a <code>volume</code> block whose <code>source</code> is its ID.
          </Empty>
        }
      />
    </Panel>
  );
}

export function VolumePage({ volume: { id, namespace } }: { volume: Ref }) {
  const live = useLive('volume', (client) => client.in(namespace).read(route`/v1/volume/csi/${id}`, Volume, ONCE));
  if (isMissing(live.error)) {
    return (
      <Empty title={`Cannot find volume "${id}"`}>
        It may have been deleted or deregistered. <a href={to.volumes}>See all volumes</a>
      </Empty>
    );
  }
  return (
    <Loaded live={live} what={`volume "${id}"`}>
      {(volume) => (
        <>
          <Heading
            kind="Volume"
            name={volume.ID}
            status={stateOf(volume)}
            facts={[
              ['Namespace', volume.Namespace],
              [providerOf(volume), volume.ExternalID && <span class="mono">{volume.ExternalID}</span>],
              ['Zone', volume.Zone],
              ['Size', sizeOf(volume)],
              ['Access', [...new Set(volume.RequestedCapabilities.map(({ AccessMode }) => AccessMode))].join(', ')],
              ['File system', volume.Blank ? 'made at its first mount' : volume.MountOptions?.FSType],
              ['From snapshot', volume.SnapshotID],
              ['Parameters', [...volume.Parameters].map((pair) => pair.join(' ')).join(', ')],
            ]}
          />
          {volume.Waiting && (
            <Panel title="Waiting">
              <ul class="findings">
                <Told finding={{ Kind: 'volume', Details: [], ...volume.Waiting }} />
              </ul>
            </Panel>
          )}
          <Holders volume={volume} />
        </>
      )}
    </Loaded>
  );
}
