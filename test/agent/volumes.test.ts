import { expect, test } from 'vitest';
import { VolumeError } from '../../src/agent/volume/mounter.ts';
import { mountFlagProblem, parseEfsId } from '../../src/model/volume-mount.ts';
import { MemoryMounter } from '../support/mounter.ts';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

const ID = 'vol-0123456789abcdef0';
const claimWith = (more = {}) => ({
  volumes: [{ name: 'data', source: 'db', provider: 'ebs', externalId: ID, ...more }],
});
const POSTSTOP = fakeTask('after', { RUNS: '1' }, 'lifecycle { hook = "poststop" }');

/** A node that sees the volume's device, and notes each step that changes something. */
async function withVolume({ formatted = true, tasks = fakeTask('t'), claim = {} } = {}) {
  const mounter = new MemoryMounter();
  mounter.host.devices.add(ID);
  if (formatted) mounter.formatted.add(ID);
  const steps = [];
  const trouble = {};
  mounter.before = async (step) => {
    await trouble[step]?.();
    if (step !== 'find' && step !== 'isBlank') steps.push(step);
  };
  const node = await simulatedNode([], { mounter });
  const id = await node.place(jobOf(tasks), claimWith(claim));
  async function tell(more) {
    node.plane.amend(id, claimWith(more));
    await pass(1);
  }
  return { node, mounter, steps, trouble, id, tell, report: () => node.report(id) };
}

const failing = (code, message) => () => Promise.reject(new VolumeError(code, message));
const hanging = () => new Promise(() => {});

test('nothing is touched or started before the grant, and the wait is explained', async () => {
  const { node, steps, tell, report } = await withVolume();
  await pass(600);
  expect(report()).toMatchObject({ status: 'pending', description: 'waiting for volume "db" to be attached' });
  expect([steps, node.driver.history]).toEqual([[], []]);
  await tell({ attached: true });
  expect(report()).toMatchObject({ status: 'running', volumes: [{ name: 'data', state: 'mounted' }] });
});

test('a new volume is mounted only once the control plane has stored that it is formatted', async () => {
  const { node, steps, tell, report } = await withVolume({
    formatted: false,
    claim: { attached: true, mayFormat: true },
  });
  await node.restart(5);
  await pass(60);
  expect(report()).toMatchObject({ status: 'pending', volumes: [{ state: 'formatted' }] });
  expect(steps).toEqual(['format']);
  await tell({ attached: true });
  expect([report().status, steps]).toEqual(['running', ['format', 'mount']]);
});

test('leave to format does not cover a device that holds something, or that cannot be read', async () => {
  const { steps, trouble, tell, report } = await withVolume();
  trouble.isBlank = failing('unreadable', 'EIO');
  await tell({ attached: true, mayFormat: true });
  expect(report().volumes).toEqual([{ name: 'data', state: 'failed', fault: { code: 'unreadable', message: 'EIO' } }]);
  trouble.isBlank = undefined;
  await pass(10);
  expect([report().volumes[0].state, steps]).toEqual(['formatted', []]);
});

test('a blank device without leave to format fails the allocation at once', async () => {
  const { steps, report } = await withVolume({ formatted: false, claim: { attached: true } });
  expect(report()).toMatchObject({ status: 'failed', description: 'Cannot mount volume "db": it has no file system' });
  expect(steps).not.toContain('format');
});

test('a format that was cut short is done again, though the device is no longer blank', async () => {
  const { node, mounter, steps, trouble, tell, report } = await withVolume({ formatted: false });
  trouble.format = () => mounter.formatted.add(ID) && hanging();
  await tell({ attached: true, mayFormat: true });
  expect(report().volumes[0].state).toBe('waiting');
  trouble.format = undefined;
  await node.restart(1);
  await pass(1);
  expect([report().volumes[0].state, steps]).toEqual(['formatted', ['format']]);
});

test('a volume is neither formatted nor mounted while the agent cannot write its state', async () => {
  const { node, steps, tell, report } = await withVolume({ formatted: false });
  node.faults.diskFull = true;
  await tell({ attached: true, mayFormat: true });
  expect([report().volumes[0].state, steps]).toEqual(['failed', []]);
});

test('a device that never shows fails the allocation in the end, so that it can be rescheduled', async () => {
  const { mounter, tell, report } = await withVolume();
  mounter.host.devices.clear();
  await tell({ attached: true });
  expect(report().volumes[0].state).toBe('waiting');
  await pass(20);
  expect(report()).toMatchObject({ status: 'pending', volumes: [{ fault: { code: 'no-device' } }] });
  await pass(180);
  expect(report().status).toBe('failed');
});

test('the end is not reported while the volume cannot be unmounted, also after a restart', async () => {
  const { node, mounter, trouble, id, report } = await withVolume({ claim: { attached: true } });
  trouble.unmount = failing('unmount', 'target is busy');
  node.plane.stop(id);
  await pass(3600);
  await node.restart(1);
  await pass(60);
  expect(report()).toMatchObject({ status: 'running', description: expect.stringMatching(/unmount.*target is busy/) });
  trouble.unmount = undefined;
  await pass(6);
  expect(report()).toMatchObject({ status: 'complete', volumes: [{ state: 'unmounted' }] });
  expect(mounter.host.mounted.size).toBe(0);
});

test('a stop waits for a mount that is under way, and undoes it', async () => {
  const { node, mounter, trouble, id, tell, report } = await withVolume();
  trouble.mount = () => new Promise((resolve) => setTimeout(resolve, 30_000));
  await tell({ attached: true });
  node.plane.stop(id);
  await pass(10);
  expect(report().status).toBe('pending');
  await pass(30);
  expect([report().status, mounter.mounts.size, node.driver.history]).toEqual(['complete', 0, []]);
});

test("an agent's restart leaves the mount alone, and a poststop task still has it", async () => {
  const { node, steps, id, report } = await withVolume({ tasks: fakeTask('t') + POSTSTOP, claim: { attached: true } });
  await node.restart(5);
  node.plane.stop(id);
  await pass(0.5);
  expect([node.plane.task(id, 'after').state, steps]).toEqual(['running', ['mount']]);
  await pass(2);
  expect([report().status, steps]).toEqual(['complete', ['mount', 'unmount']]);
});

test('after a reboot, only a fresh grant mounts the volume again', async () => {
  const { node, mounter, steps } = await withVolume({ claim: { attached: true } });
  node.network.mode = 'down';
  mounter.reboot();
  await node.restart(5);
  await pass(120);
  expect(steps).toEqual(['mount']);
  node.network.mode = 'up';
  await pass(60);
  expect(steps).toEqual(['mount', 'mount']);
});

test('a poststop task is not run, nor waited for, if its volume cannot come back', async () => {
  const { node, mounter, id, report } = await withVolume({
    tasks: fakeTask('t') + POSTSTOP,
    claim: { attached: true },
  });
  await node.agent.halt();
  mounter.reboot();
  mounter.host.devices.clear();
  node.plane.stop(id);
  await node.start();
  await pass(10);
  expect(report().status).toBe('failed');
  expect(node.plane.events(id, 'after')).not.toContain('Started');
});

test('a task does not start again over a mount that has gone', async () => {
  const { node, mounter, id, report } = await withVolume({
    tasks: fakeTask('t', { RUNS: '5' }),
    claim: { attached: true },
  });
  mounter.reboot();
  await pass(60);
  expect(report().status).toBe('failed');
  expect(node.plane.task(id).events.map(({ message }) => message)).toContain('volume "db" is no longer mounted');
});

test('a revoked volume has its tasks killed with no delay and no poststop', async () => {
  const tasks = fakeTask('t', { LINGERS: '600' }, 'shutdown_delay = "1m"\nkill_timeout = "30s"') + POSTSTOP;
  const { node, id, tell, report } = await withVolume({ tasks, claim: { attached: true } });
  await tell({ revoked: true });
  expect(report()).toMatchObject({ status: 'failed', description: expect.stringContaining('forced volume "db" away') });
  expect(node.driver.history).toContain('SIGKILL t');
  expect(node.plane.events(id, 'after')).not.toContain('Started');
});

test.each(['noatime', 'commit=30', 'noatime,nodiratime', 'ro', 'errors=remount-ro'])('%s is a mount flag', (flag) =>
  expect(mountFlagProblem(flag, 'ebs')).toBeUndefined(),
);

test.each(['bind', 'noatime,rbind', '--bind', 'a b', 'x\ny', '', 'helper=x', 'X-mount.subdir=/', 'suid', 'a="b,c"'])(
  '%j is refused as a mount flag',
  (flag) => expect(mountFlagProblem(flag, 'ebs')).toBeDefined(),
);

test("a job cannot aim an EFS mount at another's directory", () => {
  expect(mountFlagProblem('accesspoint=fsap-00000000', 'efs')).toMatch(/not allowed/);
  expect(parseEfsId('fs-00000000:/a/../..')).toBeUndefined();
  expect(parseEfsId('fs-00000000:a//b:fsap-00000000')).toEqual({
    fileSystemId: 'fs-00000000',
    path: '/a/b',
    accessPointId: 'fsap-00000000',
  });
});
