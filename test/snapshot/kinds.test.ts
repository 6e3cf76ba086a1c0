import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { KINDS } from '../../src/control/snapshot/kinds.ts';
import { LEFT_OUT } from '../../src/control/snapshot/left-out.ts';

/** A kind is declared by name to one of the store's three makers, or written beside its format. */
const DECLARED = /(?:(?:open|packed)Record|registry)(?:<[^(]*>)?\(\s*([^,\s]+),|kind: '([a-z-]+)', format/g;

test('every kind of record is saved, or is named in src/control/snapshot/left-out.ts', () => {
  const store = join(ROOT, 'src/store');
  const sources = readdirSync(store, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts') && !/^core\/(record|registry)\.ts$/.test(name))
    .map((name) => readFileSync(join(store, name), 'utf8'));
  const declared = sources.flatMap((text) =>
    [...text.matchAll(DECLARED)].map(([, given, written]) => written ?? given.replaceAll("'", '')),
  );
  const accounted = [...KINDS.flatMap(({ records }) => records), ...Object.values(LEFT_OUT).flat()];
  expect(accounted.sort()).toEqual([...new Set(declared)].sort());
});
