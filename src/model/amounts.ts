/**
 * Quantities by resource: `cpu` (MHz), `memory` and `disk` (MiB), `claims`, and `port:N` and `core:N`, which have a
 * capacity of one. A missing resource is zero.
 */
export type Amounts = Readonly<Record<string, number>>;

export const portResource = (port: number): string => `port:${port}`;
export const coreResource = (core: number): string => `core:${core}`;
export const heldPorts = (usage: Amounts): number[] =>
  Object.keys(usage).flatMap((resource) => /^port:(\d+)$/.exec(resource)?.slice(1).map(Number) ?? []);

export const isExclusive = (resource: string): boolean => resource.includes(':');

export function combine(base: Amounts, other: Amounts, sign: 1 | -1 = 1): Amounts {
  const result = { ...base };
  for (const resource in other) {
    const amount = (result[resource] ?? 0) + sign * (other[resource] ?? 0);
    if (amount === 0) delete result[resource];
    else result[resource] = amount;
  }
  return result;
}

export function total(all: Iterable<Amounts>): Amounts {
  const result: Record<string, number> = {};
  for (const amounts of all) {
    for (const resource in amounts) result[resource] = (result[resource] ?? 0) + (amounts[resource] ?? 0);
  }
  return result;
}
