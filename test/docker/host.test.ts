import { existsSync, mkdirSync, readFileSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { rawExec } from '../../src/agent/drivers/raw-exec.ts';
import { allocationRoot, allocationState } from '../../src/agent/host/layout.ts';
import { removeTree } from '../../src/agent/host/remove-tree.ts';
import { driverBench, SOON } from '../agent/driver-contract.ts';
import { jobOf } from '../agent/fake-control-plane.ts';
import { realNode, shellTask } from '../agent/real-node.ts';
import { cgroupsOf, mountsBelow } from '../support/kernel-traces.ts';
import { killProcessesIn, run } from '../support/processes.ts';

/** What an agent does only as root: limits for `raw_exec`, and keeping tasks' files from other users. */

const TMPFS_MAGIC = 0x01021994;
const ONCE = 'restart {\nattempts = 0\n}';
const PASSWORD = 'template {\ndata = "hunter2"\ndestination = "secrets/password"\n}';
const SHOW = 'cat "$NOMAD_SECRETS_DIR/password" && echo x >"$NOMAD_SECRETS_DIR/own" && echo " ready"; exec sleep 600';
const rootNode = (client = {}) => realNode({ client: { ...client, options: { 'driver.allowlist': 'raw_exec,exec' } } });
const asNobody = (script) =>
  run(['setpriv', '--reuid=nobody', '--regid=65534', '--clear-groups', '/bin/sh', '-c', script], { cwd: '/' });

describe('a raw_exec task', () => {
  it('is killed when it outgrows its memory, and is told so', async () => {
    const node = await rootNode();
    const hog = shellTask('head -c 200M /dev/zero | tail -c 150M >/dev/null', 'resources { memory = 32 }');
    const allocId = node.plane.place(jobOf(`${ONCE}\n${hog}`, 'batch'));
    await node.reaches(allocId, 'failed');
    expect(node.plane.task(allocId).events).toContainEqual(
      expect.objectContaining({ exitCode: 137, outOfMemory: true }),
    );
    expect(cgroupsOf(node.dataDir)).toEqual([]);
  });

  it('leaves no cgroup when a full disk fails its start', async () => {
    const bench = driverBench({ factory: rawExec, plugin: { enabled: true }, config: () => ({ command: 'true' }) });
    const { state, root } = bench.directories;
    // The one page goes to the room that is set aside for the exit code.
    await run(['mount', '-t', 'tmpfs', '-o', 'size=4k', 'small', state]);
    await expect(bench.start('')).rejects.toThrow(/is the disk full/);
    await expect(bench.start('')).rejects.toThrow(/ENOSPC/);
    expect(cgroupsOf(join(root, '../..'))).toEqual([]);
  });

  it('has its share of the CPU in a cgroup, which a later agent removes with it', async () => {
    const node = await rootNode();
    const allocId = node.plane.place(jobOf(shellTask('echo ready; exec sleep 600', 'resources { cpu = 1024 }')));
    await node.printed(allocId, 'ready');
    const isV2 = node.plane.fingerprint.attributes['driver.raw_exec.cgroups'] === 'v2';
    const files = cgroupsOf(node.dataDir).map((path) => join(path, isV2 ? 'cpu.weight' : 'cpu.shares'));
    expect(readFileSync(files.find(existsSync), 'utf8')).toBe(isV2 ? '39\n' : '1024\n');
    await node.agent.stop();
    await node.start();
    node.plane.stop(allocId);
    await node.reaches(allocId, 'complete');
    expect(cgroupsOf(node.dataDir)).toEqual([]);
  });
});

describe("a task's files", () => {
  it.each([
    ['raw_exec', ''],
    ['raw_exec', 'user = "nobody"'],
    ['exec', ''],
  ])('are closed to other processes, with secrets in memory: %s %s', async (driver, user) => {
    const node = await rootNode();
    const allocId = node.plane.place(jobOf(shellTask(SHOW, `${user}\n${PASSWORD}`).replace('raw_exec', driver)));
    await node.printed(allocId, 'hunter2 ready');
    const root = allocationRoot(node.dataDir, allocId);
    const secrets = join(root, 't/secrets');
    expect([statfsSync(secrets).type, statSync(secrets).mode & 0o777]).toEqual([TMPFS_MAGIC, 0o700]);
    expect((await asNobody(`cd ${node.dataDir}/alloc`)).code).toBe(0);
    for (const script of [
      'cat @/t/secrets/password',
      'cat @/alloc/logs/t.stdout.0',
      ': >@/t/local/x',
      'ls @/alloc/data',
    ])
      expect((await asNobody(script.replace('@', root))).stderr).toContain('Permission denied');
  });

  it("are shared with the allocation's other users, all but the secrets", async () => {
    const node = await rootNode();
    const first = shellTask(
      `echo shared >"$NOMAD_ALLOC_DIR/data/note"; ${SHOW}`,
      `user = "daemon"\n${PASSWORD}`,
      'first',
    );
    const script = `until cat "$NOMAD_ALLOC_DIR/data/note" 2>/dev/null; do sleep 0.02; done; cat ../first/secrets/password 2>&1`;
    const allocId = node.plane.place(jobOf(`${first}\n${shellTask(`${script}; exec sleep 600`, 'user = "nobody"')}`));
    await node.printed(allocId, 'shared\ncat: ../first/secrets/password: Permission denied');
  });

  it('keep their secrets through a restart of the task, and are unmounted when it ends', async () => {
    const node = await rootNode({ gc_interval: '50ms', gc_max_allocs: 1 });
    const again = 'restart {\nattempts = 1\ndelay = "1ms"\n}';
    const script = 'cat secrets/kept && exit; echo kept >secrets/kept; exit 1';
    const allocId = node.plane.place(jobOf(`${again}\n${shellTask(script)}`, 'batch'));
    await node.reaches(allocId, 'complete');
    expect(await node.logs(allocId)).toBe('kept\n');
    expect(mountsBelow(node.dataDir)).toEqual([]);
  });

  it('are unmounted before they are collected, if that was missed', async () => {
    const node = await rootNode();
    const allocId = node.plane.place(jobOf(shellTask('echo ready; exec sleep 600')));
    await node.printed(allocId, 'ready');
    await node.agent.stop();
    expect(mountsBelow(node.dataDir)).toHaveLength(1);
    killProcessesIn(allocationRoot(node.dataDir, allocId));
    await removeTree(allocationRoot(node.dataDir, allocId));
    expect([mountsBelow(node.dataDir), existsSync(allocationRoot(node.dataDir, allocId))]).toEqual([[], false]);
  });

  it("are collected though a stranger's mount keeps a damaged allocation", async () => {
    const node = await rootNode({ gc_interval: '50ms', gc_max_allocs: 1 });
    const batch = async () => {
      const allocId = node.plane.place(jobOf(shellTask('true'), 'batch'));
      await node.reaches(allocId, 'complete');
      return allocId;
    };
    const damaged = await batch();
    await node.agent.stop();
    writeFileSync(join(allocationState(node.dataDir, damaged), 'record.json'), '{');
    const point = join(allocationRoot(node.dataDir, damaged), 'volume');
    mkdirSync(point);
    await run(['mount', '-t', 'tmpfs', 'stranger', point]);
    await node.start();
    const older = await batch();
    await batch();
    await expect.poll(() => existsSync(allocationRoot(node.dataDir, older)), SOON).toBe(false);
    expect(mountsBelow(allocationRoot(node.dataDir, damaged))).toEqual([point]);
  });
});
