import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readQuota } from '../../src/cli/quota-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'drover-quota-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** Reads a quota that has one `region_limit` block for each text. */
function readWith(...bodies: string[]) {
  const path = join(folder, 'quota.hcl');
  const blocks = bodies.map((body) => `region_limit {\n${body}\n}\n`).join('');
  writeFileSync(path, `name = "q"\nlimit {\nregion = "global"\n${blocks}}\n`);
  return readQuota({}, path);
}

test('blocks that agree are merged', async () => {
  const { Limits } = await readWith('cpu = 5\nmemory = 10', 'memory = 10\ncores = 1');
  expect(Limits).toEqual([{ Region: 'global', RegionLimit: { CPU: 5, MemoryMB: 10, Cores: 1 } }]);
});

test.each([
  [['memory = 10', 'memory = 20'], 'memory is given twice'],
  [['memory = 10\nmemory_mb = 20'], 'memory is given twice'],
  [['cpu = 1\nmemory = "2GB"'], 'memory must be a whole number of MiB'],
])('%j is refused by the name of its limit', async (bodies, cause) => {
  await expect(readWith(...bodies)).rejects.toThrow(cause);
});
