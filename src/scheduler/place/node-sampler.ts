import type { NodeLoad } from '../state.ts';

/**
 * Nodes in an order set by chance, walked from where the last walk ended. It shuffles only as far as it is walked, and
 * drops the nodes that are full, so a placement costs the same in a large fleet as in a small one.
 */
export class NodeSampler {
  private cursor = 0;
  private shuffled = 0;

  constructor(
    private readonly loads: NodeLoad[],
    private readonly chance: () => number,
  ) {}

  get size(): number {
    return this.loads.length;
  }

  /** Visits until `wanted` nodes have answered `fits`, or all have been seen. */
  walk(wanted: number, visit: (load: NodeLoad) => 'fits' | 'passed' | 'full'): number {
    const { loads } = this;
    let found = 0;
    for (let left = loads.length; left > 0 && found < wanted; left--) {
      if (this.cursor >= loads.length) this.cursor = 0;
      if (this.cursor >= this.shuffled) {
        this.swap(this.cursor, this.cursor + Math.floor(this.chance() * (loads.length - this.cursor)));
        this.shuffled = this.cursor + 1;
      }
      const load = loads[this.cursor];
      const answer = load ? visit(load) : 'full';
      if (answer === 'full') loads.splice(this.cursor, 1);
      else this.cursor++;
      if (answer === 'fits') found++;
    }
    return found;
  }

  private swap(a: number, b: number): void {
    const [first, second] = [this.loads[a], this.loads[b]];
    if (first && second) [this.loads[a], this.loads[b]] = [second, first];
  }
}
