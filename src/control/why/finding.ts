import type { Permissions } from '../../model/acl.ts';
import type { Allocation } from '../../model/allocation.ts';
import type { Deployment, GroupRollout } from '../../model/deployment.ts';
import type { Job, TaskGroup } from '../../model/job.ts';
import type { Failure } from '../../model/placement-failure.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Unplaced } from '../../scheduler/place/failure.ts';
import type { Details } from '../../store/details.ts';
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
}

/** What is known of one group. */
export interface Evidence {
  platform: Platform;
  permissions: Permissions;
  now: number;
  view: JobView;
  group: TaskGroup;
  allocations: Allocation[];
  /** The allocations that hold a place now, or failed in one and have no successor. */
  current: Allocation[];
  /** Events and checks of a sample of the allocations, with the most suspect first. */
  sample: (Details & { allocation: Allocation })[];
  desired: number;
  running: number;
  /** The deployment of the job's current version. */
  deployment?: Deployment;
  rollout?: GroupRollout;
  /** The group's placement failure, as the last pass stored it. */
  failure?: Failure;
  /** What the planner cannot place now. A glance goes without. */
  unplaced?: Unplaced;
  /** Whether a dry run of the changed job leaves nothing of this group waiting. False once the trials are spent. */
  fits(changed: Job): Promise<boolean>;
}

export type Finder = (evidence: Evidence) => Finding[] | Promise<Finding[]>;
