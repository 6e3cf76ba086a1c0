import type { AllocationStub } from '../../wire/allocation.ts';
import type { Deployment } from '../../wire/deployment.ts';
import type { Evaluation } from '../../wire/evaluation.ts';
import type { JobStub } from '../../wire/job.ts';
import type { NodeStub } from '../../wire/node.ts';
import { ago, time } from '../output/format.ts';
import { type Column, table } from '../output/layout.ts';
import { type Block, type Span, status } from '../output/text.ts';
import type { Session } from '../session.ts';

export function namespaceColumn(session: Session): Column<{ Namespace: string }> {
  return session.namespace === '*' && ['Namespace', (row) => row.Namespace];
}

export function newestFirst<T extends { CreateIndex: number }>(rows: T[]): T[] {
  return rows.toSorted((a, b) => b.CreateIndex - a.CreateIndex);
}

export function jobStatus(job: { Status: string; Stop: boolean }): Span {
  return job.Stop ? `${job.Status} (stopped)` : status(job.Status);
}

function jobType(job: JobStub): string {
  if (job.ParameterizedJob && !job.ParentID) return `${job.Type}/parameterized`;
  return job.Periodic ? `${job.Type}/periodic` : job.Type;
}

export function jobTable(session: Session, jobs: JobStub[]): Block {
  const columns: Column<JobStub>[] = [
    ['ID', (job) => job.ID],
    namespaceColumn(session),
    ['Type', jobType],
    ['Priority', (job) => job.Priority],
    ['Status', jobStatus],
    ['Submit Date', (job) => time(job.SubmitTime)],
  ];
  return table(jobs, columns, 'No jobs');
}

type ListedAllocation = AllocationStub & { Job?: { Version: number } | undefined };

export function allocationTable(session: Session, allocations: ListedAllocation[], about: 'job' | 'node'): Block {
  const when = session.options.verbose ? time : ago;
  const columns: Column<ListedAllocation>[] = [
    ['ID', (allocation) => session.id(allocation.ID)],
    about === 'job' ? ['Node ID', (allocation) => session.id(allocation.NodeID)] : ['Job ID', ({ JobID }) => JobID],
    ['Task Group', (allocation) => allocation.TaskGroup],
    ['Version', (allocation) => allocation.JobVersion ?? allocation.Job?.Version ?? ''],
    ['Desired', (allocation) => allocation.DesiredStatus],
    ['Status', (allocation) => status(allocation.ClientStatus)],
    ['Created', (allocation) => when(allocation.CreateTime)],
    ['Modified', (allocation) => when(allocation.ModifyTime)],
  ];
  return table(newestFirst(allocations), columns, 'No allocations');
}

export function evaluationTable(session: Session, evaluations: Evaluation[]): Block {
  const columns: Column<Evaluation>[] = [
    ['ID', (evaluation) => session.id(evaluation.ID)],
    ['Priority', (evaluation) => evaluation.Priority],
    ['Triggered By', (evaluation) => evaluation.TriggeredBy],
    ['Job ID', (evaluation) => evaluation.JobID],
    namespaceColumn(session),
    ['Status', (evaluation) => status(evaluation.Status)],
    ['Placement Failures', (evaluation) => evaluation.FailedTGAllocs.size > 0],
    ['Created', (evaluation) => ago(evaluation.CreateTime)],
  ];
  return table(newestFirst(evaluations), columns, 'No evaluations');
}

export function deploymentTable(session: Session, deployments: Deployment[]): Block {
  const columns: Column<Deployment>[] = [
    ['ID', (deployment) => session.id(deployment.ID)],
    ['Job ID', (deployment) => deployment.JobID],
    namespaceColumn(session),
    ['Job Version', (deployment) => deployment.JobVersion],
    ['Status', (deployment) => status(deployment.Status)],
    ['Description', (deployment) => deployment.StatusDescription],
  ];
  return table(deployments, columns, 'No deployments');
}

export function nodeTable(session: Session, nodes: NodeStub[]): Block {
  const columns: Column<NodeStub>[] = [
    ['ID', (node) => session.id(node.ID)],
    ['Node Pool', (node) => node.NodePool],
    ['DC', (node) => node.Datacenter],
    ['Name', (node) => node.Name],
    ['Class', (node) => node.NodeClass],
    session.options.verbose && ['Address', (node) => node.Address],
    session.options.verbose && ['Version', (node) => node.Version],
    ['Drain', (node) => node.Drain],
    ['Eligibility', (node) => status(node.SchedulingEligibility)],
    ['Status', (node) => status(node.Status)],
    nodes.some((node) => node.StatusDescription) && ['Description', (node) => node.StatusDescription],
  ];
  return table(nodes, columns, 'No nodes');
}
