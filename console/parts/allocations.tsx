import { useMemo, useState } from 'preact/hooks';
import { hasEnded } from '../../src/wire/allocation.ts';
import type { AllocationRow } from '../../src/wire/overview.ts';
import { byName, matcher, mhz, mib, number } from '../format.ts';
import { to } from '../places.ts';
import { AllocationLink, JobName } from './job-name.tsx';
import { Filter, Panel, When } from './layout.tsx';
import { Empty } from './states.tsx';
import { allocationWord, Status } from './status.tsx';
import { type Column, Table } from './table.tsx';

const statusOf = ({ Stopping, Status, Restarts }: AllocationRow): string =>
  Stopping ? 'stopping' : allocationWord(Status, Restarts);

function healthOf({ Canary, Healthy, Status }: AllocationRow): string {
  const verdict = Healthy === undefined || (Healthy && hasEnded(Status)) ? '' : Healthy ? 'healthy' : 'unhealthy';
  return [verdict, Canary && 'canary'].filter(Boolean).join(' ');
}

const ELSEWHERE: Record<'job' | 'node', Column<AllocationRow>> = {
  job: { title: 'Node', cell: (row) => <a href={to.node(row.NodeID)}>{row.NodeName}</a> },
  node: { title: 'Job', width: 220, cell: (row) => <JobName id={row.JobID} namespace={row.Namespace} /> },
};

const columnsOn = (page: 'job' | 'node'): Column<AllocationRow>[] => [
  { title: 'ID', width: 104, cell: ({ ID }) => <AllocationLink id={ID} /> },
  { title: 'Status', width: 110, cell: (row) => <Status word={statusOf(row)} /> },
  ELSEWHERE[page],
  { title: 'Group', cell: ({ Group, Index }) => `${Group}[${Index}]` },
  { title: 'Health', width: 136, cell: healthOf },
  { title: 'Ports', cell: ({ Ports }) => Ports.map(({ Label, Value }) => `${Label} ${Value}`).join(', ') },
  { title: 'Version', width: 76, numeric: true, cell: ({ Version }) => Version },
  { title: 'Restarts', width: 80, numeric: true, cell: ({ Restarts }) => Restarts },
  { title: 'CPU', width: 92, numeric: true, cell: ({ CPU }) => mhz(CPU) },
  { title: 'Memory', width: 92, numeric: true, cell: ({ MemoryMB }) => mib(MemoryMB) },
  { title: 'Created', width: 96, numeric: true, cell: ({ CreatedAt }) => <When time={CreatedAt} /> },
];

/** Those that run come first, in order, and then those that have ended, newest first. */
function inOrder(a: AllocationRow, b: AllocationRow): number {
  const [aEnded, bEnded] = [hasEnded(a.Status), hasEnded(b.Status)];
  if (aEnded || bEnded) return Number(aEnded) - Number(bEnded) || b.CreatedAt - a.CreatedAt;
  const apart = (x: string, y: string) => (x === y ? 0 : byName(x, y));
  return (
    apart(a.JobID, b.JobID) ||
    apart(a.Group, b.Group) ||
    a.Index - b.Index ||
    b.Version - a.Version ||
    apart(a.NodeName, b.NodeName)
  );
}

export function Allocations({ rows, page }: { rows: AllocationRow[]; page: 'job' | 'node' }) {
  const [filter, setFilter] = useState('');
  const sorted = useMemo(() => rows.toSorted(inOrder), [rows]);
  const matches = matcher(filter);
  const shown = sorted.filter((row) =>
    matches(row.ID, row.JobID, row.Namespace, row.NodeName, `${row.Group}[${row.Index}]`, statusOf(row)),
  );
  return (
    <Panel
      title="Allocations"
      note={filter ? `${number(shown.length)} of ${number(rows.length)}` : number(rows.length)}
      tools={<Filter label="Filter allocations" value={filter} onChange={setFilter} />}
    >
      <Table
        columns={columnsOn(page)}
        rows={shown}
        keyOf={({ ID }) => ID}
        empty={<Empty title={filter ? 'No allocation matches' : 'No allocations'} />}
      />
    </Panel>
  );
}
