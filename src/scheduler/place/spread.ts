import type { Spread } from '../../model/job.ts';
import type { Node } from '../../model/node.ts';
import type { Tally } from '../allocation-counts.ts';
import { groupBy, upsert } from '../grouping.ts';
import { resolve } from '../node-facts.ts';
import type { NodeLoad } from '../state.ts';
import { NodeSampler } from './node-sampler.ts';

const OTHERS = '*';

/** One `spread` block. It scores nodes, and offers those of the values that most need another allocation. */
export class Spreading {
  private readonly loads: Map<string | undefined, NodeLoad[]>;
  private readonly samplers = new Map<string, NodeSampler>();
  /** The values that may still have room, by how many allocations each has. */
  private readonly levels = new Map<number, Set<string>>();
  private readonly desired: Map<string, number>;

  constructor(
    readonly spread: Spread,
    count: number,
    loads: readonly NodeLoad[],
    private readonly tally: Tally,
    private readonly chance: () => number,
  ) {
    this.loads = groupBy(loads, ({ node }) => resolve(spread.Attribute, node));
    // Each worker starts at another value, or all would aim at the same nodes.
    const values = [...this.loads.keys()].filter((value) => value !== undefined);
    const start = Math.floor(chance() * values.length);
    for (const value of [...values.slice(start), ...values.slice(0, start)]) this.enter(value, tally.of(value));
    tally.listeners.push((value, from, to) => {
      if (this.leave(value, from)) this.enter(value, to);
    });

    this.desired = new Map(spread.SpreadTarget.map(({ Value, Percent }) => [Value, (count * Percent) / 100]));
    const unassigned = 100 - spread.SpreadTarget.reduce((sum, target) => sum + target.Percent, 0);
    if (this.desired.size > 0 && !this.desired.has(OTHERS)) this.desired.set(OTHERS, (count * unassigned) / 100);
  }

  /** A node's score for this spread, from -1 to 1. */
  score(node: Node): number {
    const value = resolve(this.spread.Attribute, node);
    return value === undefined ? -1 : this.need(value);
  }

  /** Visits nodes of the neediest values, until `wanted` have fitted. */
  offer(wanted: number, visit: Parameters<NodeSampler['walk']>[1]): void {
    let found = 0;
    for (const tier of this.tiers()) {
      const each = Math.ceil(wanted / tier.size);
      for (const value of tier) {
        const sampler = upsert(this.samplers, value, () => new NodeSampler(this.loads.get(value) ?? [], this.chance));
        found += sampler.walk(each, visit);
        if (sampler.size === 0) this.leave(value, this.tally.of(value));
        if (found >= wanted) return;
      }
      if (found > 0) return;
    }
  }

  /** The gap between the neediest value and the next is over 1, which no other score can outweigh. */
  private need(value: string): number {
    if (this.desired.size === 0) {
      const excess = this.tally.of(value) - Math.min(...this.levels.keys());
      return excess <= 0 ? 1 : -excess / (excess + 1);
    }
    const named = this.desired.has(value);
    const desired = this.desired.get(named ? value : OTHERS) ?? 0;
    if (desired === 0) return -1;
    const missing = (desired - (named ? this.tally.of(value) : this.unnamedCount()) - 0.5) / desired;
    return missing >= 0 ? 0.5 + missing / 2 : Math.max(-1, missing / 2 - 0.5);
  }

  private unnamedCount(): number {
    return [...this.desired.keys()].reduce((rest, value) => rest - this.tally.of(value), this.tally.total);
  }

  /** Sets of equally needy values, the neediest first. */
  private *tiers(): Generator<ReadonlySet<string>> {
    const levels = () => [...this.levels].sort(([a], [b]) => a - b).map(([, values]) => values);
    const named = [...this.desired.keys()].filter((value) => this.loads.has(value) && this.need(value) > 0);
    for (const value of named.sort((a, b) => this.need(b) - this.need(a))) yield new Set([value]);
    yield* levels();
  }

  private enter(value: string, level: number): void {
    upsert(this.levels, level, () => new Set()).add(value);
  }

  private leave(value: string, level: number): boolean {
    const values = this.levels.get(level);
    const wasThere = values?.delete(value) ?? false;
    if (values?.size === 0) this.levels.delete(level);
    return wasThere;
  }
}
