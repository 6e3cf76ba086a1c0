import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { KINDS } from '../../src/control/snapshot/kinds.ts';
import { LEFT_OUT } from '../../src/control/snapshot/left-out.ts';

/** A kind is declared by name to one of the store's three makers, or written beside its format. */
const DECLARED = /(?:(?:open|packed)Record|registry)(?:<[^(]*>)?\(\s*([^,\s]+),|kind: ('[a-z-]+'|[A-Z_]+),\s+format/g;

test('every kind of record is saved, or is named in src/control/snapshot/left-out.ts', () => {
  const store = join(ROOT, 'src/store');
  const sources = readdirSync(store, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts') && !/^core\/(record|registry)\.ts$/.test(name))
    .map((name) => readFileSync(join(store, name), 'utf8'));
  const constant = (name) => new RegExp(`const ${name} = '(.*)'`).exec(sources.join())?.[1] ?? name;
  const declared = [...sources.join().matchAll(DECLARED)]
    .map(([, given, written]) => given ?? written)
    .map((name) => (name.startsWith("'") ? name.slice(1, -1) : constant(name)));
  const accounted = [...KINDS.flatMap(({ records }) => records), ...Object.values(LEFT_OUT).flat()];
  expect(accounted.sort()).toEqual([...new Set(declared)].sort());
});
