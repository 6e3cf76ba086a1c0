import { expect, test } from 'vitest';
import { prepareJob } from '../../src/jobspec/prepare/prepare.ts';
import { requiresRestart } from '../../src/scheduler/update-kind.ts';
import { groupOf, jobOf } from '../control/fixtures.ts';

const CSI = { Type: 'csi', Source: 'db', AccessMode: 'single-node-writer', AttachmentMode: 'file-system' };
const prepare = (volume, group = {}, job = {}) =>
  prepareJob({ ID: 'a', TaskGroups: [groupOf({ Volumes: { data: { ...CSI, ...volume } }, ...group })], ...job });

test.each([
  [{ AccessMode: '' }, {}, {}, /AccessMode: .* needs one of single-node-writer/],
  [{ AccessMode: 'single-node-reader-only' }, {}, {}, /needs read_only = true/],
  [{ AttachmentMode: 'block-device' }, {}, {}, /block-device is not supported/],
  [{ Source: 'a b' }, {}, {}, /Source: must be a volume's ID/],
  [{ MountOptions: { FSType: 'zfs' } }, {}, {}, /"zfs" is not supported/],
  [{ MountOptions: { MountFlags: ['noatime,bind'] } }, {}, {}, /"bind" is not allowed/],
  [{ PerAlloc: true }, { Update: { Canary: 1 } }, {}, /cannot be used with canaries/],
  [{ PerAlloc: true }, {}, { Type: 'system' }, /cannot be used in a system job/],
  [{ Type: 'host', PerAlloc: true }, {}, {}, /per_alloc host volumes are not supported/],
  [{}, { Volumes: { a: CSI, b: CSI } }, {}, /volume block with the source/],
])('the volume %j is refused in %j %j', (volume, group, job, problem) => {
  expect(prepare(volume, group, job).problems).toEqual([expect.stringMatching(problem)]);
});

test('a canary that could never have the volume draws a warning', () => {
  expect(prepare({}, { Update: { Canary: 1 } }).warnings).toEqual([expect.stringMatching(/a canary cannot start/)]);
});

test("a host volume's modes, which earlier releases did not store, restart nothing", () => {
  const [before, after] = [{}, { AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }].map((modes) =>
    jobOf('a', { Volumes: { data: { Type: 'host', Source: 'data', ...modes } } }),
  );
  expect(requiresRestart(before, before.TaskGroups[0], after, after.TaskGroups[0])).toBe(false);
});
