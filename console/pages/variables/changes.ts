/** How two sets of a variable's items differ. Only keys are ever named, since values are secret. */

export type Items = ReadonlyMap<string, string>;

export const differingKeys = (a: Items, b: Items): string[] =>
  [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key) !== b.get(key)).sort();

/** `added A; changed B, C`, or nothing if they are the same. */
export function wordChanges(before: Items, after: Items): string {
  const verbOf = (key: string) => (!before.has(key) ? 'added' : after.has(key) ? 'changed' : 'removed');
  const keys = differingKeys(before, after);
  return ['added', 'changed', 'removed']
    .map((verb) => ({ verb, own: keys.filter((key) => verbOf(key) === verb) }))
    .flatMap(({ verb, own }) => (own.length > 0 ? `${verb} ${own.join(', ')}` : []))
    .join('; ');
}

/** What `mine` changed of `base`, made again on `theirs`. */
export function rebased(base: Items, mine: Items, theirs: Items): Items {
  const merged = new Map(theirs);
  for (const key of differingKeys(base, mine)) {
    const value = mine.get(key);
    if (value === undefined) merged.delete(key);
    else merged.set(key, value);
  }
  return merged;
}
