import type { Allocation } from '../../../model/allocation.ts';
import { isActive } from '../../../model/deployment.ts';
import type { Evaluation } from '../../../model/evaluation.ts';
import type { Head } from '../../../model/head.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { Operation } from '../../../platform/table.ts';
import type { PlanResult } from '../../../scheduler/plan.ts';
import type { Fleet, JobState, NodeLoad, PassContext } from '../../../scheduler/state.ts';
import type { Committer } from './committer.ts';
/** What the steps that end a pass can see. */
export interface Closing {
  platform: Platform;
  committer: Committer;
  /** The job as its last plan found it. */
  state: JobState;
  outcome: PlanResult;
  /** The allocations that the plan has collected. */
  forgotten: ReadonlySet<Allocation['id']>;
  /** The evaluations that prompted the pass, as it found them. */
  awaited: readonly Evaluation[];
  /** How many of agents' reports the pass has seen. */
  reports: number;
  context: PassContext;
  /** The nodes of the job's allocations. */
  nodes: ReadonlyMap<string, NodeLoad>;
  /** The fleet as the plan saw it. */
  fleet: Fleet;
  /** Whether the job may preempt others. */
  preempts: boolean;
  /** The head as the steps before this one have left it. */
  head: Head;
}

/** One step's part of the pass's last commit. */
export interface Contribution {
  patch?: Partial<Head>;
  /** Operations that commit in the same transaction as the head. */
  operations?: Operation[];
  /** When this step next needs a pass, if nothing else prompts one. */
  wakeAt?: number;
}

export type ClosingStep = (closing: Closing) => Contribution | Promise<Contribution>;

/** The deployment that the pass's evaluations name: one that is going on, was just made, or is rolling back. */
export function deploymentIdOf({ outcome: { deployment }, context, head }: Closing): string | undefined {
  // A held version has no deployment, and whoever submitted it must not take an earlier one's for its own.
  if (!deployment || head.hold) return undefined;
  const matters = isActive(deployment) || deployment.createIndex >= context.index || deployment.revertTo !== undefined;
  return matters ? deployment.id : undefined;
}

/** The job, as an incident names it. */
export const subjectOf = ({ namespace, jobId, parent }: Head) => ({ namespace, jobId, parentId: parent?.jobId });
