import type { JobRow, NodeRow } from '../../../src/wire/overview.ts';
import { number, percent } from '../../format.ts';
import { Usage } from '../../parts/layout.tsx';
import { Empty } from '../../parts/states.tsx';
import { jobWord, Status, toneOf } from '../../parts/status.tsx';
import { type Column, Table } from '../../parts/table.tsx';
import { to } from '../../places.ts';
import { hueOf } from './colour.ts';

export type Matches = (...texts: string[]) => boolean;

export const jobLink = ({ ID, Namespace }: JobRow): string => to.job({ id: ID, namespace: Namespace });

const wordOf = ({ Finding, Status }: JobRow): string => jobWord(Status, Finding?.Kind);

export const jobMatches = (job: JobRow, matches: Matches) => matches(job.ID, job.Namespace, job.Type, wordOf(job));
export const nodeMatches = (node: NodeRow, matches: Matches) =>
  matches(node.Name, node.NodePool, node.Datacenter, node.State);

const nameOf = (job: JobRow) => (
  <>
    <span class="swatch" style={hueOf(job)} />
    <a href={jobLink(job)} title={job.ID}>
      {job.ID}
    </a>
    {job.Namespace !== 'default' && <span class="muted"> in {job.Namespace}</span>}
  </>
);

const STATUS: Column<JobRow> = { title: 'Status', width: 120, cell: (job) => <Status word={wordOf(job)} /> };
const RUNNING: Column<JobRow> = {
  title: 'Running',
  width: 116,
  numeric: true,
  cell: ({ Running, Desired }) => (Desired > 0 ? `${number(Running)} / ${number(Desired)}` : ''),
};

const URGENCY = ['bad', 'warn', 'busy'];
const urgency = (job: JobRow): number => URGENCY.indexOf(toneOf(wordOf(job)));

export const Waiting = ({ jobs }: { jobs: JobRow[] }) => (
  <div class="short">
    <Table
      columns={[
        { title: 'Job', width: 220, cell: nameOf },
        STATUS,
        { ...RUNNING, numeric: false },
        { title: 'Reason', cell: ({ Finding }) => <span title={Finding?.Summary}>{Finding?.Summary}</span> },
      ]}
      rows={jobs.toSorted((a, b) => urgency(a) - urgency(b))}
      keyOf={jobLink}
      empty={null}
    />
  </div>
);

export const JobList = ({ jobs, matches }: { jobs: JobRow[]; matches: Matches }) => (
  <Table
    columns={[{ title: 'Job', cell: nameOf }, { title: 'Type', width: 120, cell: ({ Type }) => Type }, STATUS, RUNNING]}
    rows={jobs.filter((job) => jobMatches(job, matches))}
    keyOf={jobLink}
    empty={
      jobs.length > 0 ? (
        <Empty title="No job matches" />
      ) : (
        <Empty title="No jobs yet">
          <a href={to.run}>Run one here</a>, or with <code>drover job run FILE</code>.
        </Empty>
      )
    }
  />
);

const usage = (title: string, field: 'CPU' | 'MemoryMB'): Column<NodeRow> => ({
  title,
  width: 116,
  cell: ({ Used, Capacity }) => (
    <span class="usage">
      <Usage used={Used[field]} of={Capacity[field]} />
      {percent(Used[field], Capacity[field])}
    </span>
  ),
});

export const NodeList = ({ nodes, matches }: { nodes: NodeRow[]; matches: Matches }) => (
  <Table
    columns={[
      { title: 'Node', cell: ({ ID, Name }) => <a href={to.node(ID)}>{Name}</a> },
      { title: 'Datacenter', cell: ({ Datacenter }) => Datacenter },
      { title: 'Status', width: 110, cell: ({ State }) => <Status word={State} /> },
      usage('CPU', 'CPU'),
      { ...usage('Memory', 'MemoryMB'), width: 130 },
    ]}
    rows={nodes.filter((node) => nodeMatches(node, matches))}
    keyOf={({ ID }) => ID}
    empty={<Empty title="No node matches" />}
  />
);
