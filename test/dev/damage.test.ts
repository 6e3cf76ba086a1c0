import { rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { openDataDirectory } from '../../src/dev/data-directory.ts';
import { scratchForTest } from '../support/scratch.ts';

async function usedDirectory() {
  const directory = scratchForTest();
  const { store } = await openDataDirectory(directory);
  await store.commit(() => Array.from({ length: 200 }, (_, at) => ({ key: `k${at}`, value: Buffer.alloc(1000, at) })));
  await store.close();
  return { directory, file: join(directory, 'store', 'data.mdb') };
}

it.each([
  ['cut in half', (file) => truncateSync(file, statSync(file).size / 2)],
  ['cut inside its header', (file) => truncateSync(file, 100)],
  ['overwritten', (file) => writeFileSync(file, Buffer.alloc(statSync(file).size))],
  ['emptied', (file) => truncateSync(file, 0)],
  ['deleted', (file) => rmSync(file)],
])('refuses a store that was %s, names it, and leaves it as it is', async (_, damage) => {
  const { directory, file } = await usedDirectory();
  damage(file);
  const size = () => statSync(file, { throwIfNoEntry: false })?.size;
  const before = size();
  await expect(openDataDirectory(directory)).rejects.toThrow(`the store ${file} cannot be used`);
  expect(size()).toBe(before);
});

it('opens a whole store again', async () => {
  const { store } = await openDataDirectory((await usedDirectory()).directory);
  expect([store.get('k7')?.[0], store.get('check')]).toEqual([7, undefined]);
  await store.close();
});
