import type { JobRow, NodeRow } from '../../../src/wire/overview.ts';
import { mhz, mib, number } from '../../format.ts';
import { Bar, Figure, Gauge } from '../../parts/layout.tsx';
import { toneOf } from '../../parts/status.tsx';

/** How many are in the state that is wanted, and what the others are in. */
function Tally({ label, states, wanted }: { label: string; states: string[]; wanted: string }) {
  const counts = new Map([[wanted, 0]]);
  for (const state of states) counts.set(state, (counts.get(state) ?? 0) + 1);
  const tones = new Map<string, number>();
  for (const [state, count] of counts) tones.set(toneOf(state), (tones.get(toneOf(state)) ?? 0) + count);
  const others = [...counts].slice(1).map(([state, count]) => `${number(count)} ${state}`);
  return (
    <Figure label={label} value={number(counts.get(wanted) ?? 0)} note={[wanted, ...others].join(' · ')}>
      <Bar of={states.length} parts={[...tones]} />
    </Figure>
  );
}

export function NodeFigures({ nodes }: { nodes: NodeRow[] }) {
  // A node that is down offers no capacity.
  const up = nodes.filter(({ State }) => State !== 'down');
  const sum = (amount: (node: NodeRow) => number) => up.reduce((total, node) => total + amount(node), 0);
  return (
    <>
      <Gauge label="CPU" unit={mhz} used={sum(({ Used }) => Used.CPU)} of={sum(({ Capacity }) => Capacity.CPU)} />
      <Gauge
        label="Memory"
        unit={mib}
        used={sum(({ Used }) => Used.MemoryMB)}
        of={sum(({ Capacity }) => Capacity.MemoryMB)}
      />
      <Tally label="Fleet" wanted="ready" states={nodes.map(({ State }) => State)} />
    </>
  );
}

export const AllocationFigure = ({ jobs }: { jobs: JobRow[] }) => (
  <Tally
    label="Allocations"
    wanted="running"
    states={jobs.flatMap((job) => job.Allocations.map(({ Status }) => Status))}
  />
);
