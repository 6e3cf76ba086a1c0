import { useMemo } from 'preact/hooks';
import type { JobRow, MappedAllocation, NodeRow } from '../../../src/wire/overview.ts';
import { mhz, mib, percent, quantity } from '../../format.ts';
import { Empty } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { useWindow } from '../../parts/window.ts';
import { to } from '../../places.ts';
import { hueOf } from './colour.ts';
import { jobLink, jobMatches, type Matches, nodeMatches } from './lists.tsx';
import { treemap } from './treemap.ts';

/** In pixels. `inset` is what a tile's gap, border and padding take of its width. */
const TILE = { minWidth: 208, height: 128, inset: 26, floor: 68 };
const MARGIN = 16;
const LABEL = { width: 34, height: 17 };
/** More than this are too small to point at, so a job's are then drawn as one. */
const MAX_BLOCKS = 48;
/** Keeps a tiny allocation visible on a large node. */
const LEAST_SHARE = 0.008;

type Residents = Map<JobRow, MappedAllocation[]>;

interface Block {
  weight: number;
  job?: JobRow;
  href: string;
  title: string;
  status?: string;
}

function blocksOf(node: NodeRow, residents: Residents): Block[] {
  const share = (memory: number) => Math.max(LEAST_SHARE, memory / Math.max(1, node.Capacity.MemoryMB));
  const memoryOf = (all: MappedAllocation[]) => all.reduce((sum, { MemoryMB }) => sum + MemoryMB, 0);
  const crowded = [...residents.values()].flat().length > MAX_BLOCKS;
  const largest = [...residents].sort(([, a], [, b]) => memoryOf(b) - memoryOf(a)).slice(0, MAX_BLOCKS);
  const blocks = largest.flatMap(([job, all]): Block[] =>
    crowded
      ? [
          {
            job,
            weight: share(memoryOf(all)),
            href: jobLink(job),
            title: `${job.ID}: ${quantity(all.length, 'allocation')}`,
          },
        ]
      : all.map(({ ID, Group, Index, Status: status, CPU, MemoryMB }) => ({
          ...{ job, status, weight: share(MemoryMB), href: to.allocation(ID) },
          title: `${job.ID}.${Group}[${Index}]\n${status}, ${mhz(CPU)}, ${mib(MemoryMB)}`,
        })),
  );
  // What the token may not read, and what is past the bound, still takes room.
  const rest = node.Used.MemoryMB - memoryOf(largest.flatMap(([, all]) => all));
  return rest > 0
    ? [...blocks, { weight: share(rest), href: to.node(node.ID), title: `Other work: ${mib(rest)}` }]
    : blocks;
}

function drawTile(node: NodeRow, residents: Residents, width: number, lit: (job?: JobRow) => boolean) {
  const blocks = blocksOf(node, residents);
  const used = Math.min(
    1,
    blocks.reduce((sum, { weight }) => sum + weight, 0),
  );
  const laid = treemap(blocks, { left: 0, top: 0, width: width * used, height: TILE.floor });
  return (
    <div class={`tile ${node.State}`}>
      <div class="line">
        <a href={to.node(node.ID)}>{node.Name}</a>
        {node.State === 'ready' ? (
          <span class="muted">{node.NodePool !== 'default' && node.NodePool}</span>
        ) : (
          <Status word={node.State} />
        )}
      </div>
      <div class="floor" style={{ height: `${TILE.floor}px` }}>
        {laid.map(({ item: { job, href, title, status = '' }, box }) => (
          <a
            key={href}
            class={`block ${job ? status : 'other'} ${lit(job) ? '' : 'dim'}`}
            href={href}
            title={title}
            aria-label={title}
            tabIndex={-1}
            style={{
              ...(job && hueOf(job)),
              ...Object.fromEntries(Object.entries(box).map(([side, pixels]) => [side, `${pixels}px`])),
            }}
          >
            {box.width >= LABEL.width && box.height >= LABEL.height && job?.ID}
          </a>
        ))}
      </div>
      <div class="line muted">
        <span>
          {mib(node.Used.MemoryMB)} of {mib(node.Capacity.MemoryMB)}
        </span>
        <span>CPU {percent(node.Used.CPU, node.Capacity.CPU)}</span>
      </div>
    </div>
  );
}

/** Scrolling draws only the tiles that come into view. */
function Tile(props: { node: NodeRow; residents?: Residents; width: number; matches: Matches }) {
  const { node, residents, width, matches } = props;
  const lit = (job?: JobRow) => nodeMatches(node, matches) || (job !== undefined && jobMatches(job, matches));
  return useMemo(() => drawTile(node, residents ?? new Map(), width, lit), [node, residents, width, matches]);
}

function residentsByNode(jobs: JobRow[]): Map<string, Residents> {
  const byNode = new Map<string, Residents>();
  for (const job of jobs) {
    for (const allocation of job.Allocations) {
      const residents: Residents = byNode.get(allocation.NodeID) ?? new Map();
      const ofJob = residents.get(job) ?? [];
      ofJob.push(allocation);
      byNode.set(allocation.NodeID, residents.set(job, ofJob));
    }
  }
  return byNode;
}

export function ClusterMap({ nodes, jobs, matches }: { nodes: NodeRow[]; jobs: JobRow[]; matches: Matches }) {
  const { width, boxProps, rangeOf } = useWindow(TILE.height);
  const byNode = useMemo(() => residentsByNode(jobs), [jobs]);
  const shown = useMemo(() => {
    const hostsMatch = ({ ID }: NodeRow) => [...(byNode.get(ID)?.keys() ?? [])].some((job) => jobMatches(job, matches));
    return nodes.filter((node) => nodeMatches(node, matches) || hostsMatch(node));
  }, [nodes, byNode, matches]);
  const columns = Math.max(1, Math.floor((width - MARGIN) / TILE.minWidth));
  const { first, end, above, below } = rangeOf(Math.ceil(shown.length / columns));
  const grid = {
    gridTemplateColumns: `repeat(${columns}, 1fr)`,
    gridAutoRows: `${TILE.height}px`,
    padding: `${above} 0 ${below}`,
  };
  return (
    <div class="scroller map" {...boxProps}>
      {nodes.length === 0 && (
        <Empty title="No node has joined yet">
          Start one with <code>drover agent --config FILE</code>, or raise the size of the fleet.
        </Empty>
      )}
      {nodes.length > 0 && shown.length === 0 && <Empty title="Nothing on the map matches" />}
      <div class="tiles" style={grid}>
        {shown.slice(first * columns, end * columns).map((node) => (
          <Tile
            key={node.ID}
            node={node}
            residents={byNode.get(node.ID)}
            width={Math.max(0, (width - MARGIN) / columns - TILE.inset)}
            matches={matches}
          />
        ))}
      </div>
    </div>
  );
}
