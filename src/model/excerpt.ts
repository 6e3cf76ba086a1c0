const MAX_SHOWN = 3;

/** A few of many names, and how many were left out. It keeps a record small however large the fleet is. */
export type Excerpt = { first: string[]; more: number };

/** The names are sorted, so that the same facts give the same record. */
export function excerptOf(names: Iterable<string>): Excerpt {
  const all = [...new Set(names)].sort();
  return { first: all.slice(0, MAX_SHOWN), more: Math.max(0, all.length - MAX_SHOWN) };
}

export const nodeExcerpt = (nodes: readonly { fingerprint: { name: string } }[]): Excerpt =>
  excerptOf(nodes.map((node) => node.fingerprint.name));
