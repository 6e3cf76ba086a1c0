import type { Job, TaskGroup } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import type { Reason, RuleId } from '../../model/placement-failure.ts';

/** A test that a node must pass, whatever runs on it. */
export interface Rule {
  id: RuleId;
  /**
   * - `constraint`: the job's own demand, which holds for running allocations too.
   * - `capability`: what the node's agent must know. A running allocation stays, but takes no update in place.
   * - `equipment`: a node without it is simply not one for this job, so a system job passes over it.
   * - `obstacle`: the node's doing, so even a system job reports it.
   */
  kind: 'constraint' | 'capability' | 'equipment' | 'obstacle';
  /** Whether like nodes can differ. */
  perNode?: boolean;
  passes(node: Node): boolean;
  /** Why these nodes failed the rule. */
  explain(nodes: readonly Node[]): Reason;
}

export type RuleSource = (job: Job, group: TaskGroup) => Rule[];
