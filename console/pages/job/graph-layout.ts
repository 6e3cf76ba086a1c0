/** Where the boxes of a dependency graph go. Each is in the column after the last of those that it waits for. */

export const BOX = { width: 168, height: 56 };
const GAP = { x: 48, y: 12 };

export interface Step {
  key: string;
  after: readonly string[];
}

export type Placed<T> = T & { x: number; y: number };

/** `steps` must have no cycle, which a submission has seen to. */
export function layOut<T extends Step>(steps: readonly T[]) {
  const byKey = new Map(steps.map((step) => [step.key, step]));
  const placed = new Map<string, Placed<T>>();
  const free = new Map<number, number>();
  const place = (step: T): Placed<T> => {
    const known = placed.get(step.key);
    if (known) return known;
    const before = step.after.flatMap((key) => byKey.get(key) ?? []).map(place);
    const x = Math.max(0, ...before.map((each) => each.x + BOX.width + GAP.x));
    // A box is no higher than the first that it follows, so that a chain runs straight.
    const y = Math.max(free.get(x) ?? 0, before.length > 0 ? Math.min(...before.map((each) => each.y)) : 0);
    free.set(x, y + BOX.height + GAP.y);
    const box = { ...step, x, y };
    placed.set(step.key, box);
    return box;
  };
  const boxes = steps.map(place);
  const arrows = boxes.flatMap((to) =>
    to.after.flatMap((key) => {
      const from = placed.get(key);
      return from ? { from, to, path: pathBetween(from, to) } : [];
    }),
  );
  const extent = (side: 'x' | 'y') => Math.max(0, ...boxes.map((box) => box[side]));
  return { boxes, arrows, width: extent('x') + BOX.width, height: extent('y') + BOX.height + GAP.y };
}

/** An arrow that passes a column runs in the gap below its row, so that it does not seem to come from a box there. */
function pathBetween(from: Placed<Step>, to: Placed<Step>): string {
  const [x0, y0, x1, y1] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const bend = (x: number, a: number, b: number) => `C${x + GAP.x / 2} ${a} ${x + GAP.x / 2} ${b} ${x + GAP.x} ${b}`;
  const lane = from.y + BOX.height + GAP.y / 2;
  const line = x1 - x0 > GAP.x ? `${bend(x0, y0, lane)}H${x1 - GAP.x}${bend(x1 - GAP.x, lane, y1)}` : bend(x0, y0, y1);
  return `M${x0} ${y0}${line}m-6 -4l6 4l-6 4`;
}
