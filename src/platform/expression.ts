import type { Condition, Operation, Update, Value } from './table.ts';

/** An operation in DynamoDB's expression language. The embedded table measures it, to refuse what DynamoDB would. */
export interface Expressions {
  condition?: string;
  update?: string;
  names: Record<string, string>;
  values: Record<string, Value>;
}

/** An update in a transaction must name some attribute. No row has this one. */
const NO_ATTRIBUTE = '(none)';

/**
 * Placeholders are short and shared, since one ledger update can carry a clause for each of a hundred ports within 4
 * KB.
 */
class Placeholders<Meaning> {
  private readonly given = new Map<Meaning, string>();

  constructor(private readonly sigil: string) {}

  for(meaning: Meaning): string {
    const placeholder = this.given.get(meaning) ?? this.sigil + this.given.size.toString(36);
    this.given.set(meaning, placeholder);
    return placeholder;
  }

  meanings(): Record<string, Meaning> {
    return Object.fromEntries([...this.given].map(([meaning, placeholder]) => [placeholder, meaning]));
  }
}

/** The three kinds of action in an update, with `undefined` values turned into removals. */
export function actionsOf(update: Update) {
  const assigned = Object.entries(update.set ?? {});
  const unset = assigned.filter(([, value]) => value === undefined).map(([attribute]) => attribute);
  return {
    set: assigned.filter(([, value]) => value !== undefined),
    add: Object.entries(update.add ?? {}),
    remove: [...new Set([...unset, ...(update.remove ?? [])])],
  };
}

export function compile(operation: Operation): Expressions {
  const names = new Placeholders<string>('#');
  const values = new Placeholders<Value>(':');

  const clause = (condition: Condition): string => {
    const name = names.for(condition.attribute);
    switch (condition.is) {
      case 'absent':
        return `attribute_not_exists(${name})`;
      case 'present':
        return `attribute_exists(${name})`;
      case 'equals':
        return `${name} = ${values.for(condition.value)}`;
      case 'atMost':
        // A comparison with a missing attribute is false, so its negation holds.
        return `NOT ${name} > ${values.for(condition.value)}`;
    }
  };

  const actions = (update: Update): string => {
    const { set, add, remove } = actionsOf(update);
    const sections = Object.entries({
      SET: set.map(([attribute, value]) => `${names.for(attribute)} = ${values.for(value)}`),
      ADD: add.map(([attribute, amount]) => `${names.for(attribute)} ${values.for(amount)}`),
      REMOVE: remove.map((attribute) => names.for(attribute)),
    }).filter(([, parts]) => parts.length > 0);
    return (
      sections.map(([verb, parts]) => `${verb} ${parts.join(',')}`).join(' ') || `REMOVE ${names.for(NO_ATTRIBUTE)}`
    );
  };

  const condition = operation.conditions?.map(clause).join(' AND ') || undefined;
  const update = operation.kind === 'update' ? actions(operation) : undefined;
  return { condition, update, names: names.meanings(), values: values.meanings() };
}
