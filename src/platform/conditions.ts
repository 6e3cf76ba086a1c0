import type { Condition, Item, Value } from './table.ts';

/** Reads an item's own attributes only, so that `constructor` is a name like any other. */
export const attributeOf = (item: Item | undefined, attribute: string): Value =>
  item && Object.hasOwn(item, attribute) ? item[attribute] : undefined;

function holds(condition: Condition, item: Item | undefined): boolean {
  const value = attributeOf(item, condition.attribute);
  switch (condition.is) {
    case 'absent':
      return value === undefined;
    case 'present':
      return value !== undefined;
    case 'equals':
      return value === condition.value;
    case 'atMost':
      return !(typeof value === 'number' && value > condition.value);
  }
}

export const firstBroken = (conditions: readonly Condition[] = [], item: Item | undefined): Condition | undefined =>
  conditions.find((condition) => !holds(condition, item));
