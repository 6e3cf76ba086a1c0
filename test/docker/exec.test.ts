import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Cgroups } from '../../src/agent/drivers/cgroups.ts';
import { cpuWeight } from '../../src/agent/drivers/cpu-shares.ts';
import { PermanentError } from '../../src/agent/drivers/driver.ts';
import { exec } from '../../src/agent/drivers/exec/exec.ts';
import { driverContract, SOON, temporaryDirectory } from '../agent/driver-contract.ts';
import { treeOf } from '../artifact/bench.ts';
import { run as runProgram } from '../support/processes.ts';
import { benchFor, IDLE } from './bench.ts';

const subject = { factory: exec, plugin: {}, config: ([command, ...args]) => ({ command, args }) };
const bench = (plugin = {}) => benchFor({ ...subject, plugin });
const volume = (hostPath, taskPath, readOnly = false) => ({ hostPath, taskPath, readOnly, propagation: 'private' });
const countOf = async (command) => Number((await runProgram(['pgrep', '-cfx', command])).stdout);

describe('the exec driver', () => driverContract(subject));

describe('an exec task on a bridge', () => {
  /** Covers /etc in this suite's mount namespace. */
  function smallEtc() {
    const kept = ['/etc/passwd', '/etc/group'].map((path) => [path, readFileSync(path)]);
    execFileSync('mount', ['-t', 'tmpfs', '-o', 'mode=755', 'tmpfs', '/etc']);
    onTestFinished(() => void execFileSync('umount', ['-l', '/etc']));
    for (const [path, bytes] of kept) writeFileSync(path, bytes);
    symlinkSync('passwd', '/etc/alias');
    mkdirSync('/etc/drover');
    writeFileSync('/etc/drover/join-token', '');
  }
  const replace = (path, text) => {
    writeFileSync(`${path}.new`, text);
    renameSync(`${path}.new`, path);
  };

  it.each([
    ['a file', '/etc/resolv.conf', true],
    ["a link to systemd's, as on Amazon Linux", '/run/systemd/resolve/resolv.conf', true],
    ['a link that leads nowhere yet', '/run/NetworkManager/resolv.conf', false],
  ])("keeps its group's names when the host rewrites its own, where resolv.conf is %s", async (_, real, exists) => {
    smallEtc();
    mkdirSync(join(real, '..'), { recursive: true });
    if (real !== '/etc/resolv.conf') symlinkSync(`..${real}`, '/etc/resolv.conf');
    if (exists) replace(real, 'host');
    replace('/etc/hosts', 'host');
    const [hosts, resolvConf] = ['hosts', 'resolver'].map((name) => join(temporaryDirectory(), name));
    writeFileSync(hosts, 'own hosts\n');
    writeFileSync(resolvConf, 'own resolver\n');
    const bridge = { namespace: `/proc/${process.pid}/ns/net`, hostname: 'group', hosts, resolvConf };

    const { startWith, printed, touch, output } = bench();
    const script = `echo ready; until [ -e /local/go ]; do sleep 0.05; done
      cat /etc/hosts /etc/resolv.conf; head -c 4 /etc/alias; ls /etc/drover; touch /etc/new || echo`;
    const { run } = await startWith(script, {}, { bridge });
    await printed('ready');
    for (const path of [real, '/etc/hosts']) replace(path, 'rewritten');
    touch('go');
    await run.exited;
    await expect.poll(output, SOON).toBe('ready\nown hosts\nown resolver\nroot\n');
  });
});

describe('an exec task', () => {
  it('runs as nobody, in its own PID, IPC and mount namespaces', async () => {
    const kinds = ['pid', 'ipc', 'mnt'];
    const script = `id -un; echo $$; ${kinds.map((kind) => `readlink /proc/self/ns/${kind}`).join('; ')}`;
    const [user, pid, ...namespaces] = (await bench().outputOf(script)).trim().split('\n');
    expect([user, pid, namespaces.length]).toEqual(['nobody', '2', 3]);
    for (const kind of kinds) expect(namespaces).not.toContain(readlinkSync(`/proc/self/ns/${kind}`));
  });

  it("sees its own directories and the host's programs, and nothing of the agent's", async () => {
    const { outputOf, directories } = bench();
    const script = `ls ${directories.state} ${directories.root} /var /home /proc/1/root/ 2>/dev/null
      for place in / /local /secrets /alloc/data /tmp /dev/shm /usr /etc; do touch $place/new 2>/dev/null && echo $place; done`;
    expect((await outputOf(script)).split('\n')).toEqual([
      '/',
      '/local',
      '/secrets',
      '/alloc/data',
      '/tmp',
      '/dev/shm',
      '',
    ]);
    expect(readdirSync(join(directories.shared, 'data'))).toEqual(['new']);
  });

  it("does not see a data directory that lies among the host's programs", async () => {
    const dataDir = '/usr/share/doc';
    const { outputOf } = benchFor({ ...subject, factory: (setup) => exec({ ...setup, dataDir }) });
    expect(readdirSync(dataDir)).not.toEqual([]);
    expect(await outputOf(`ls ${dataDir}`)).toBe('');
  });

  it('has only net_bind_service unless the node allows more, and can gain nothing', async () => {
    const script = 'grep -E "CapEff|CapBnd|NoNewPrivs" /proc/self/status | cut -f2 | xargs';
    expect(await bench().outputOf(script)).toBe('0000000000000400 0000000000000400 1\n');
    const config = { cap_add: ['CAP_NET_RAW'], cap_drop: ['all'] };
    expect(await bench({ allow_caps: ['net_raw'] }).outputOf(script, config)).toBe(
      '0000000000002000 0000000000002000 1\n',
    );
    await expect(bench().outputOf(script, config)).rejects.toThrow('allow_caps');
  });

  it('runs as another user, but never as root', async () => {
    expect(await bench().outputOf('id -un', {}, { user: 'daemon' })).toBe('daemon\n');
    await expect(bench().outputOf('true', {}, { user: '0' })).rejects.toThrow(PermanentError);
  });

  it('is killed when it runs out of memory, and that is reported', async () => {
    const resources = { cpu: 100, cores: [], memory: 16, memoryMax: undefined };
    const { run } = await bench().startWith('exec dd if=/dev/zero of=/dev/null bs=200M count=1', {}, { resources });
    expect(await run.exited).toMatchObject({ code: 137, outOfMemory: true });
  });

  it('is in cgroups that carry its limits, and that go with it', async () => {
    const resources = { cpu: 500, cores: [], memory: 64, memoryMax: 96 };
    const { startWith, printed, output } = bench();
    const { run } = await startWith(`cat /proc/self/cgroup; ${IDLE}`, {}, { resources });
    await printed('ready');
    const [path] = /\/drover\/\S+/.exec(await output());
    const v2 = existsSync('/sys/fs/cgroup/cgroup.controllers');
    const limits = v2
      ? { 'memory.max': 96 << 20, 'memory.low': 64 << 20, 'cpu.weight': cpuWeight(500) }
      : { 'memory.limit_in_bytes': 96 << 20, 'cpu.shares': 500 };
    const fileOf = (name) => join('/sys/fs/cgroup', v2 ? '' : name.split('.')[0], path, name);
    const expected = Object.entries({ ...limits, 'pids.max': 16_384 });
    expect(expected.map(([name]) => [name, Number(readFileSync(fileOf(name), 'utf8'))])).toEqual(expected);
    await run.stop('SIGKILL', 0);
    await run.exited;
    await run.destroy();
    expect(expected.filter(([name]) => existsSync(fileOf(name)))).toEqual([]);
  });

  it('is not started on a link in place of its directory', async () => {
    const { outputOf, directories } = bench();
    rmSync(directories.shared, { recursive: true });
    symlinkSync(temporaryDirectory(), directories.shared);
    await expect(outputOf('true')).rejects.toThrow('"alloc" is no longer a directory');
  });

  it('is held to its cores', async () => {
    const resources = { cpu: 1000, cores: [0], memory: 64, memoryMax: undefined };
    expect(await bench().outputOf('grep Cpus_allowed_list /proc/self/status', {}, { resources })).toBe(
      'Cpus_allowed_list:\t0\n',
    );
  });

  it('leaves no process behind, however well it hides', async () => {
    const { startWith, printed } = bench();
    const { run } = await startWith(`env -i setsid sleep 4321 & ${IDLE}`);
    await printed('ready');
    await expect.poll(() => countOf('sleep 4321'), SOON).toBe(1);
    await run.stop('SIGTERM', 5000);
    expect(await run.exited).toMatchObject({ code: 143 });
    expect(await countOf('sleep 4321')).toBe(0);
  });

  it('is killed by a sweep once its allocation is forgotten', async () => {
    const { startWith, driver } = bench();
    const { run } = await startWith(IDLE);
    await driver.sweep(() => true);
    expect(run.hasExited()).toBe(false);
    await driver.sweep(() => false);
    expect(await run.exited).toMatchObject({ code: 137 });
  });

  it('has a command run beside it as its own user, in its own view', async () => {
    const { run } = await bench().startWith(IDLE, { work_dir: '/local' });
    expect(
      (await run.exec(['/bin/sh', '-c', 'id -un; pwd; ls /var 2>/dev/null; cat /proc/2/comm'], 20_000)).output,
    ).toBe('nobody\n/local\nsh\n');
  });

  it('finds its command in local/, and makes it runnable', async () => {
    const { outputOf, directories } = bench();
    writeFileSync(join(directories.local, 'tool'), '#!/bin/sh\necho "$0"\n');
    expect(await outputOf('', { command: 'tool' })).toBe('/local/tool\n');
    await expect(outputOf('', { command: 'absent' })).rejects.toThrow('"absent" was not found');
  });

  it('does not have a file of the host made runnable through a link', async () => {
    const { outputOf, directories } = bench();
    const outside = join(temporaryDirectory(), 'private');
    writeFileSync(outside, 'echo secret', { mode: 0o600 });
    symlinkSync(outside, join(directories.local, 'tool'));
    expect(await outputOf('', { command: 'tool' })).toContain('No such file');
    expect(statSync(outside).mode & 0o777).toBe(0o600);
  });

  it('gets its volumes, read-only where asked', async () => {
    const [writable, fixed] = [temporaryDirectory(), temporaryDirectory()];
    for (const each of [writable, fixed]) chmodSync(each, 0o777);
    const mounts = [volume(writable, '/srv/data'), volume(fixed, '/fixed', true)];
    expect(await bench().outputOf('echo hi >/srv/data/a; touch /fixed/b', {}, { mounts })).toContain(
      'Read-only file system',
    );
    expect(readFileSync(join(writable, 'a'), 'utf8')).toBe('hi\n');
  });

  it.each(['/usr/bin', '/', '/etc', '/alloc/data', '/local/link/new'])(
    'cannot mount a volume on %s',
    async (taskPath) => {
      const { outputOf, directories } = bench();
      const outside = temporaryDirectory();
      symlinkSync(outside, join(directories.local, 'link'));
      await expect(outputOf('true', {}, { mounts: [volume(temporaryDirectory(), taskPath)] })).rejects.toThrow(
        PermanentError,
      );
      expect(readdirSync(outside)).toEqual([]);
    },
  );

  it("is refused when the host's directories would hide a file of its own", async () => {
    const { outputOf, directories } = bench();
    mkdirSync(join(directories.task, 'etc'));
    writeFileSync(join(directories.task, 'etc', 'app.conf'), '');
    await expect(outputOf('true')).rejects.toThrow('"etc/app.conf"');
  });

  it('has no network in a group whose mode is none', async () => {
    const { outputOf, allocation } = bench();
    allocation.group.Networks = [{ Mode: 'none' }];
    expect(await outputOf('readlink /proc/self/ns/net')).toMatch(
      new RegExp(`^net:\\[(?!${statSync('/proc/self/ns/net').ino})`),
    );
  });
});

it("cgroup v2's files are written and read, in a directory that stands in for the kernel's", () => {
  const root = temporaryDirectory();
  writeFileSync(join(root, 'cgroup.controllers'), 'cpuset cpu io memory pids\n');
  const cgroup = new Cgroups('node', root).of({ allocation: { allocId: 'alloc' }, runId: 'run' });
  cgroup.create({ cpu: 1024, cores: [1, 2], memory: 64, memoryMax: undefined });
  const own = join(root, 'drover/node/alloc.run');
  expect(treeOf(own)).toEqual({
    'memory.max': String(64 << 20),
    'cpu.weight': '39',
    'cpuset.cpus': '1,2',
    'pids.max': '16384',
  });
  const figures = {
    'memory.events': 'oom 3\noom_kill 1\n',
    'memory.current': '5000\n',
    'memory.stat': 'anon 3000\nfile 1007\nactive_file 7\ninactive_file 1000\n',
    'memory.swap.current': '9\n',
    'cpu.stat': 'usage_usec 1500000\nuser_usec 1000000\nsystem_usec 500000\n',
  };
  for (const [name, text] of Object.entries(figures)) writeFileSync(join(own, name), text);
  expect([cgroup.ranOutOfMemory(), cgroup.stats()]).toEqual([
    true,
    { cpuSeconds: 1.5, systemSeconds: 0.5, memoryBytes: 4000, rssBytes: 3000, cacheBytes: 1007, swapBytes: 9 },
  ]);
});

it("cgroup v1's soft limit is written, though a recent kernel discards it", () => {
  const root = temporaryDirectory();
  for (const controller of ['memory', 'cpu']) {
    mkdirSync(join(root, controller));
    writeFileSync(join(root, controller, 'cgroup.procs'), '');
  }
  const cgroup = new Cgroups('node', root).of({ allocation: { allocId: 'alloc' }, runId: 'run' });
  cgroup.create({ cpu: 100, cores: [], memory: 64, memoryMax: 96 });
  expect(treeOf(join(root, 'memory/drover/node/alloc.run'))).toEqual({
    'memory.limit_in_bytes': String(96 << 20),
    'memory.soft_limit_in_bytes': String(64 << 20),
  });
});
