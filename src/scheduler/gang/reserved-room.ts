import { type Amounts, combine, total } from '../../model/amounts.ts';
import { nodeExcerpt } from '../../model/excerpt.ts';
import type { Reservation } from '../../model/gang.ts';
import { upsert } from '../grouping.ts';
import type { Rule } from '../rules/rule.ts';
import type { Ask } from '../state.ts';

/** Whether an ask leaves alone what is reserved for gangs. What keeps a running service whole need not. */
export const yieldsToGangs = ({ job, previous, canary }: Ask): boolean =>
  job.Type === 'batch' || (job.Type === 'service' && !previous && !canary);

/** The room that is set aside from one job, for the gangs that are ahead of it. */
export class ReservedRoom {
  private readonly nodes = new Map<string, { holds: Amounts; gang: Reservation }>();
  private readonly rules = new Map<Reservation, Rule>();

  constructor(private readonly reservations: readonly Reservation[]) {
    for (const gang of reservations) {
      for (const { nodeId, holds } of gang.nodes)
        this.nodes.set(nodeId, { gang, holds: combine(holds, this.on(nodeId) ?? {}) });
    }
  }

  on(nodeId: string): Amounts | undefined {
    return this.nodes.get(nodeId)?.holds;
  }

  ofQuota(name: string): Amounts {
    return total(this.reservations.flatMap(({ quota }) => (quota?.name === name ? [quota.amounts] : [])));
  }

  /** The gang that has a part of a quota, as a job of this namespace may know it. */
  gangInQuota(name: string, namespace: string): string | undefined {
    return this.reservations.find((each) => each.quota?.name === name && each.namespace === namespace)?.jobId;
  }

  /** What stands against a job of this namespace, on a node that would have room but for a reservation. */
  ruleOn(nodeId: string, namespace: string): Rule | undefined {
    const gang = this.nodes.get(nodeId)?.gang;
    if (!gang) return undefined;
    // Whoever may read the waiting job sees the reason, so it names no job of another namespace.
    const jobId = gang.namespace === namespace ? gang.jobId : undefined;
    return upsert(this.rules, gang, () => ({
      id: { code: 'gang-reservation', subject: '' },
      kind: 'obstacle',
      perNode: true,
      passes: (node) => this.nodes.get(node.id)?.gang !== gang,
      explain: (nodes) => ({ code: 'gang-reservation', jobId, nodes: nodeExcerpt(nodes) }),
    }));
  }
}
