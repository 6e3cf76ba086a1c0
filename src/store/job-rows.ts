import type { Allocation } from '../model/allocation.ts';
import { Deployment } from '../model/deployment.ts';
import { type Head, type JobRef, Version } from '../model/head.ts';
import type { Prompt } from '../model/prompt.ts';
import type { Span } from '../model/span.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { allocationRecord } from './allocations.ts';
import { get, HalfVisible, queryAll } from './core/access.ts';
import { listByAge } from './core/by-age.ts';
import { jobPartition, sortable } from './core/keys.ts';
import { findById, listById, listedById } from './core/listing.ts';
import { ofKind, openRecord, packedRecord } from './core/record.ts';
import { headRecord } from './heads.ts';
import { promptRecord } from './prompts.ts';
import { reportsAmong } from './reports.ts';
import type { VersionRef } from './specs.ts';
import { deploymentFromFormat1 } from './upgrades/format-1.ts';

/** Everything in a job's partition, of every incarnation. */
export interface JobRows {
  head: Head;
  /** The job's versions, oldest first. */
  versions: Version[];
  allocations: Allocation[];
  /** The job's deployments, oldest first. */
  deployments: Deployment[];
  prompts: Prompt[];
  /** How many times agents have reported on the job. */
  reports: number;
}

const versionRecord = openRecord('version', Version);
export const deploymentRecord = packedRecord('deployment', Deployment, [deploymentFromFormat1]);

const versionKey = (job: JobRef, { incarnation, version }: VersionRef): Key => ({
  pk: jobPartition(job),
  sk: `version#${incarnation}#${sortable(version)}`,
});
const deploymentKey = (deployment: Deployment): Key => ({
  pk: jobPartition(deployment),
  sk: `deployment#${deployment.id}`,
});

export const getVersion = (platform: Platform, job: JobRef, version: VersionRef) =>
  get(platform, versionRecord, versionKey(job, version));

/** The versions of a job's present incarnation, oldest first, without reading its allocations. */
export async function readVersionRows(platform: Platform, head: Head): Promise<Version[]> {
  const range = { prefix: `version#${head.incarnation}#` };
  return ofKind(versionRecord, await queryAll(platform, { partition: jobPartition(head), range }));
}

/** Writes a version, which `fence` stamps. A new version needs no stamp, as the head names it. */
export const putVersion = (job: JobRef, version: Version, fence?: number): Operation => ({
  kind: 'put',
  item: versionRecord.item(versionKey(job, version), version, { fence }),
});
export const deleteVersion = (job: JobRef, version: Version): Operation => ({
  kind: 'delete',
  key: versionKey(job, version),
});

export const putDeployment = (deployment: Deployment, fence: number): Operation => ({
  kind: 'put',
  item: deploymentRecord.item(deploymentKey(deployment), deployment, {
    ...listedById(deploymentRecord.kind, deployment.id, deployment.createIndex),
    fence,
  }),
});
export const deleteDeployment = (deployment: Deployment): Operation => ({
  kind: 'delete',
  key: deploymentKey(deployment),
});

/** Finds a deployment, with the counts of the job's last pass. `withProgress` brings them up to date. */
export const findDeployment = (platform: Platform, id: string) => findById(platform, deploymentRecord, id);
export const listDeployments = (platform: Platform, span?: Span) => listById(platform, deploymentRecord, span);
export const listDeploymentsByAge = (platform: Platform, span: Span) => listByAge(platform, deploymentRecord, span);

/** The deployment of a job's current version, without reading its allocations. */
export async function getCurrentDeployment(platform: Platform, head: Head): Promise<Deployment | undefined> {
  const items = await queryAll(platform, { partition: jobPartition(head), range: { prefix: 'deployment#' } });
  const isCurrent = (each: Deployment) => each.incarnation === head.incarnation && each.version === head.version;
  return ofKind(deploymentRecord, items).find(isCurrent);
}

/**
 * Reads a job's partition once. With `whole`, it throws `HalfVisible` unless it saw all of the last commit, which is
 * what a writer needs. Rows newer than the head do no harm, since a write built on them fails at the fence.
 */
export async function readJobRows(platform: Platform, job: JobRef, whole = false): Promise<JobRows | undefined> {
  const items = await queryAll(platform, { partition: jobPartition(job) });
  const [head] = ofKind(headRecord, items);
  if (!head) return undefined;
  const versions = ofKind(versionRecord, items);
  if (whole) {
    const stamped = items.filter((item) => item.kind !== headRecord.kind && item.fence === head.stamped.fence);
    const current = versions.some((each) => each.incarnation === head.incarnation && each.version === head.version);
    if (stamped.length < head.stamped.rows || !(current || head.purged)) {
      throw new HalfVisible(`the last commit of job ${job.jobId} is not all visible`);
    }
  }
  return {
    head,
    versions,
    allocations: ofKind(allocationRecord, items),
    deployments: ofKind(deploymentRecord, items).sort((a, b) => a.createIndex - b.createIndex),
    prompts: ofKind(promptRecord, items),
    reports: reportsAmong(items),
  };
}
