import type { Area, NamespaceCapability, Permissions } from '../model/acl.ts';
import type { JobRef } from '../model/head.ts';

/** Asks whether there could be a job for which a requirement is met. */
export const SOME_JOB = Symbol('some job');
type Job = string | typeof SOME_JOB | undefined;

/** What a route asks of its caller's token. */
export interface Requirement {
  /** The requirement in words, which complete "this needs…". */
  name: string;
  /**
   * Which namespace is judged before the route runs. `query`: the request's. `list`: the same, or with `*` any, and
   * the route leaves out what `may` refuses. `object`: any, and the route passes what it finds to `admit`.
   */
  scope: 'cluster' | 'query' | 'list' | 'object';
  /**
   * The route judges each thing by its job, with `may` or `admit`, so a token for named jobs is let in. Without this, such
   * a token reaches only a route whose path names a job, or whose scope is `object`.
   */
  byJob?: boolean;
  /** Without `job`, the requirement must be met for the whole namespace. */
  allows(permissions: Permissions, namespace: string | undefined, id: string, job?: Job): boolean;
}

export const NOTHING: Requirement = { name: 'nothing', scope: 'cluster', allows: () => true };
export const A_TOKEN: Requirement = { name: 'a token', scope: 'cluster', allows: () => true };
export const MANAGEMENT: Requirement = {
  name: 'a management token',
  scope: 'cluster',
  allows: (held) => held.management,
};

function holds(held: Permissions, namespace: string | undefined, job: Job, capability: NamespaceCapability): boolean {
  if (job === undefined) return held.inNamespace(namespace, capability);
  if (job === SOME_JOB || namespace === undefined) return held.onSomeJob(namespace, capability);
  return held.onJob({ namespace, jobId: job }, capability);
}

const byCapability =
  (scope: Requirement['scope']) =>
  (...anyOf: NamespaceCapability[]): Requirement => ({
    name: anyOf.join(' or '),
    scope,
    allows: (held, namespace, _, job) => anyOf.some((capability) => holds(held, namespace, job, capability)),
  });

export const inNamespace = byCapability('query');
export const toList = byCapability('list');
export const onObject = byCapability('object');

export const byJob = (requirement: Requirement): Requirement => ({ ...requirement, byJob: true });

/** A task reads the catalogue of its own namespace without a policy. */
export const toReadServices = (scope: 'query' | 'list'): Requirement => ({
  name: 'read-job',
  scope,
  byJob: true,
  allows: (held, namespace, _, job) => held.readsServices(namespace) || holds(held, namespace, job, 'read-job'),
});

export const LOGS = onObject('read-logs', 'read-fs');

/** Whether the caller may see replies that quote a task's output. */
export const mayReadLogs = ({ permissions }: { permissions: Permissions }, { namespace, jobId }: JobRef): boolean =>
  LOGS.allows(permissions, namespace, '', jobId);

export const inArea = (area: Area, capability: 'read' | 'write'): Requirement => ({
  name: `${area}:${capability}`,
  scope: 'cluster',
  allows: (held) => held.inArea(area, capability),
});
