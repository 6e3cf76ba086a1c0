import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { allocationRoot } from '../../src/agent/host/layout.ts';
import { StateFiles } from '../../src/agent/host/state-files.ts';
import { scratchForTest } from '../support/scratch.ts';

test("collecting an allocation leaves a mount below it, and the user's files, alone", async () => {
  expect(process.env.DROVER_TEST_HOST_MOUNTS, 'run this with `npm run test:faults`').toMatch(/^mnt:/);
  expect(readlinkSync('/proc/self/ns/mnt')).not.toBe(process.env.DROVER_TEST_HOST_MOUNTS);
  const [directory, allocId] = [scratchForTest(), randomUUID()];
  const files = new StateFiles(join(directory, 'data'));
  const [volume, root] = [join(directory, 'volume'), allocationRoot(files.dataDir, allocId)];
  const point = join(root, 't/my volume');
  for (const path of [volume, point]) mkdirSync(path, { recursive: true });
  const precious = join(volume, 'precious');
  writeFileSync(precious, 'kept', { mode: 0o400 });

  execFileSync('mount', ['--bind', volume, point]);
  try {
    await expect(files.removeAllocation(allocId)).rejects.toThrow(`still mounted at ${point}`);
    expect([readFileSync(precious, 'utf8'), statSync(precious).mode & 0o777]).toEqual(['kept', 0o400]);
  } finally {
    execFileSync('umount', [point]);
  }
  await files.removeAllocation(allocId);
  expect([existsSync(root), existsSync(precious)]).toEqual([false, true]);
});
