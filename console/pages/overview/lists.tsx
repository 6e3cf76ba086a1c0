import type { JobRow, NodeRow } from '../../../src/wire/overview.ts';
import { number, percent } from '../../format.ts';
import { JobName } from '../../parts/job-name.tsx';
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
  <span class="named">
    <span class="swatch" style={hueOf(job)} />
    <JobName id={job.ID} namespace={job.Namespace} />
  </span>
);

const runningOf = ({ Running, Desired }: JobRow) => (Desired > 0 ? `${number(Running)} / ${number(Desired)}` : '');

const URGENCY = ['bad', 'warn', 'busy'];
const urgency = (job: JobRow): number => URGENCY.indexOf(toneOf(wordOf(job)));

/** Reasons wrap, so their list cannot draw only what is in view, and is cut short instead. */
const MAX_REASONS = 100;

export const Waiting = ({ jobs }: { jobs: JobRow[] }) => (
  <ul class="reasons scroller short">
    {jobs
      .toSorted((a, b) => urgency(a) - urgency(b))
      .slice(0, MAX_REASONS)
      .map((job) => (
        <li key={jobLink(job)}>
          {nameOf(job)}
          <Status word={wordOf(job)} />
          <span class="muted">{runningOf(job)}</span>
          <p>{job.Finding?.Summary}</p>
        </li>
      ))}
    {jobs.length > MAX_REASONS && <li class="muted">The list of jobs has {number(jobs.length - MAX_REASONS)} more.</li>}
  </ul>
);

export const JobList = ({ jobs, matches }: { jobs: JobRow[]; matches: Matches }) => (
  <Table
    columns={[
      { title: 'Job', cell: nameOf },
      { title: 'Type', width: 112, minor: true, cell: ({ Type }) => Type },
      { title: 'Status', width: 116, cell: (job) => <Status word={wordOf(job)} /> },
      { title: 'Running', width: 116, numeric: true, minor: true, cell: runningOf },
    ]}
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
  width: 96,
  minor: true,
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
      { title: 'Datacenter', width: 96, minor: true, cell: ({ Datacenter }) => Datacenter },
      { title: 'Status', width: 110, cell: ({ State }) => <Status word={State} /> },
      usage('CPU', 'CPU'),
      { ...usage('Memory', 'MemoryMB'), width: 110 },
    ]}
    rows={nodes.filter((node) => nodeMatches(node, matches))}
    keyOf={({ ID }) => ID}
    empty={<Empty title="No node matches" />}
  />
);
