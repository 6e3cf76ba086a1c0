import type { Permissions } from '../../model/acl.ts';
import type { Allocation } from '../../model/allocation.ts';
import type { Deployment, GroupRollout } from '../../model/deployment.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import type { Failure } from '../../model/placement-failure.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import type { Details } from '../../store/details.ts';
import type { BindingStatus } from '../discovery/bindings/status.ts';
import type { JobView } from '../jobs/job-view.ts';

/** One thing that stands between a group and healthy. */
export interface Finding {
  kind: string;
  /** A sentence that can stand alone, since the first one heads the answer. */
  summary: string;
  details?: string[];
  fix?: string;
  allocId?: string;
  nodeId?: string;
  /** The launch that the finding is about. */
  jobId?: string;
}

/** An allocation with its events and checks. */
export type Sampled = Details & { allocation: Allocation };

/** What is known of one group. */
export interface Evidence {
  platform: Platform;
  permissions: Permissions;
  /** The answer leaves the cluster, so a finder that reads a host's words by itself must keep them back. */
  isDiscreet: boolean;
  /** The answer is one of many, or a part of another, so a finder reads little. */
  isGlance: boolean;
  now: number;
  view: JobView;
  group: TaskGroup;
  allocations: Allocation[];
  /** The allocations that hold a place now, or failed in one and have no successor. */
  current: Allocation[];
  /** A sample of those that are of the job's present version, with the most suspect first. */
  sample: Sampled[];
  /** The same of earlier versions. */
  outdated: Sampled[];
  /** Those that a full disk has brought down. They are in neither sample, since the job is not at fault. */
  shortOfDisk: Sampled[];
  /** The nodes of the live allocations. A glance has only the silent ones, and those of allocations that look unwell. */
  nodes: ReadonlyMap<string, Node>;
  /** The namespace's target groups, and the zones. A glance goes without. */
  bindings: readonly BindingStatus[];
  desired: number;
  running: number;
  /** The deployment of the job's current version. */
  deployment?: Deployment;
  rollout?: GroupRollout;
  /** The deployment that failed with this group unfinished: the current version's, or the one that it rolled back. */
  failed?: Deployment;
  /** Allocations of `failed` that never became healthy, and hold no place for the current version. */
  culprits: Sampled[];
  /** The group's placement failure, as the last pass stored it. */
  failure?: Failure;
  /** What the planner cannot place now. A glance goes without. */
  unplaced?: Unplaced;
  /** Whether a dry run of the changed job leaves nothing of this group waiting. False once the trials are spent. */
  fits(changed: Job): Promise<boolean>;
  /** The end of a task's stdout. Empty once the answer's quotes are spent. */
  stdoutOf(allocId: string, task: string): Promise<string>;
  /** The finding that would head the answer about a job that this one launched. */
  chiefOf(launch: JobView): Promise<Finding | undefined>;
}

export type Finder = (evidence: Evidence) => Finding[] | Promise<Finding[]>;
