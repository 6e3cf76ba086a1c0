import { expect, it } from 'vitest';
import { randomKey } from '../../../src/platform/cipher.ts';
import { freshRootKey } from './subjects.ts';

it('unwraps only what it has wrapped itself, under the same ID', async () => {
  const [rootKey, another, dataKey] = [await freshRootKey(), await freshRootKey(), Buffer.from(randomKey())];
  const wrapped = await rootKey.wrap('one', dataKey);
  expect(Buffer.from(wrapped.bytes).includes(dataKey)).toBe(false);
  expect(Buffer.from(await rootKey.unwrap('one', wrapped))).toEqual(dataKey);
  expect(await rootKey.unwrap('two', wrapped)).toBeUndefined();
  expect(await another.unwrap('one', wrapped)).toBeUndefined();
  expect((await another.wrap('one', dataKey)).rootKey).not.toBe(wrapped.rootKey);
});
