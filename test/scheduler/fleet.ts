import { holdsOf, isEnded } from '../../src/model/allocation.ts';
import { total } from '../../src/model/amounts.ts';
import { DEFAULT_SCHEDULER_CONFIG } from '../../src/model/scheduler-config.ts';
import { plan } from '../../src/scheduler/plan.ts';
import { reconcile } from '../../src/scheduler/reconcile/job.ts';
import { seeded } from '../../src/scheduler/seeded.ts';
import { fingerprintOf } from '../control/fixtures.ts';

export const nodeOf = (id, { eligible = true, ...options } = {}) => ({
  id,
  fingerprint: fingerprintOf(id, options),
  dynamicMeta: [],
  status: 'ready',
  statusAt: 0,
  eligible,
  events: [],
  revision: 1,
});

/** One job and its nodes as plain values, with no store: a plan's steps are simply applied. */
export class Paper {
  allocations = new Map();
  specs = new Map();
  #plans = 0;

  /** `busy` is what other jobs hold, by node. */
  constructor(nodes, busy, seed) {
    Object.assign(this, { nodes, busy, seed });
  }

  usage(node) {
    const here = [...this.allocations.values()].filter((each) => each.nodeId === node.id && !isEnded(each));
    return total([this.busy[node.id] ?? {}, ...here.map(holdsOf)]);
  }

  submit(job) {
    this.specs.set(this.specs.size, job);
  }

  /** Applies at most `limit` steps, as a pass that is cut short would. */
  pass(limit = Number.POSITIVE_INFINITY) {
    const version = this.specs.size - 1;
    const job = this.specs.get(version);
    const head = {
      namespace: 'default',
      jobId: job.ID,
      incarnation: 'i',
      version,
      type: job.Type,
      priority: job.Priority,
    };
    const state = {
      head,
      job,
      specs: this.specs,
      versions: [],
      allocations: [...this.allocations.values()],
      deployments: [],
      causes: [],
    };
    const loads = new Map(this.nodes.map((node) => [node.id, { node, usage: this.usage(node) }]));
    const index = ++this.#plans;
    let ids = 0;
    const context = { now: index, index, evalId: 'e', newId: () => `${index}-${ids++}` };
    const fleet = {
      loads,
      claims: new Map(),
      released: new Set(),
      config: DEFAULT_SCHEDULER_CONFIG,
      chance: seeded(`${this.seed}/${index}`),
    };
    const planning = plan(state, reconcile(state, loads, context), fleet, context);
    const steps = [];
    let next = planning.next();
    for (; !next.done && steps.length < limit; next = planning.next()) {
      const { allocation, after, superseded } = next.value;
      for (const each of [allocation, after, superseded?.after]) if (each) this.allocations.set(each.id, each);
      steps.push(next.value);
    }
    return { steps, unplaced: next.value?.unplaced };
  }

  /** Agents do as they are told. Returns whether that changed anything. */
  obey() {
    const behind = [...this.allocations.values()].filter(
      (each) => !isEnded(each) && (each.desired !== 'run' || !each.report),
    );
    for (const each of behind) {
      const [status, ending] = each.desired === 'run' ? ['running', {}] : ['complete', { endedAt: this.#plans }];
      this.allocations.set(each.id, { ...each, ...ending, report: { status, interrupted: true, tasks: [], index: 0 } });
    }
    return behind.length > 0;
  }
}
