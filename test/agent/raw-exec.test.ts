import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Cgroups } from '../../src/agent/drivers/cgroups.ts';
import { rawExec } from '../../src/agent/drivers/raw-exec.ts';
import { setLogLimits } from '../../src/agent/host/directories.ts';
import { readLog } from '../../src/agent/host/log-files.ts';
import { isAlive, statusOf } from '../../src/agent/shim/processes.ts';
import { subreaper } from '../../src/agent/shim/subreaper.ts';
import { cgroupsOf } from '../support/kernel-traces.ts';
import { processesIn } from '../support/processes.ts';
import { driverBench, driverContract, SOON, waitForFile } from './driver-contract.ts';

vi.mock('../../src/agent/shim/subreaper.ts', { spy: true });

const subject = { factory: rawExec, plugin: { enabled: true }, config: ([command, ...args]) => ({ command, args }) };
const runFile = (spec, name) => join(spec.directories.state, `run-${spec.runId}`, name);
const numbers = (count) => `${Array.from({ length: count }, (_, index) => index + 1).join('\n')}\n`;

/** Makes the host one where the agent may make no cgroup, or has no subreaper either. */
function without(lacks) {
  if (lacks.includes('cgroups')) {
    const spy = vi.spyOn(Cgroups.prototype, 'areUsable').mockResolvedValue(false);
    onTestFinished(() => spy.mockRestore());
  }
  if (lacks.includes('subreaper')) vi.mocked(subreaper).mockReturnValueOnce([]);
}

/** Prints its process ID from a session and an environment of its own, and holds neither log open. */
const STRAY = `setsid env -i /bin/sh -c 'echo $$; exec /bin/sleep 600 >/dev/null 2>&1'`;

async function printedId(bench) {
  await bench.printed('\n');
  return Number.parseInt(await bench.output(), 10);
}

describe('raw_exec', () => {
  driverContract(subject);

  it("leaves alone a stranger's session that has taken over the ID of a task that ended while the agent was away", async () => {
    const bench = driverBench(subject);
    const { spec, run } = await bench.start('true');
    await run.exited;
    const earlier = new Date(Date.now() - 60_000);
    utimesSync(runFile(spec, 'exit'), earlier, earlier);
    // As a daemon does, the stranger leads a session, leaves a child in it, and exits.
    const stranger = spawn('/bin/sh', ['-c', 'sleep 600 & echo $!'], {
      detached: true,
      cwd: bench.directories.root,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    const [[child]] = await Promise.all([once(stranger.stdout, 'data'), once(stranger, 'exit')]);
    writeFileSync(
      runFile(spec, 'task'),
      readFileSync(runFile(spec, 'task'), 'utf8').replace(/^\d+/, String(stranger.pid)),
    );

    expect(await (await bench.driver.attach(spec)).exited).toEqual({ code: 0 });
    expect(processesIn(bench.directories.root)).toContain(Number(child));
  });

  it('closes a secrets/ that the released agent left open, and the running task can still read it', async () => {
    const bench = driverBench(subject);
    const { secrets } = bench.directories;
    const user = process.getuid() === 0 ? 'nobody' : undefined;
    const { run, spec } = await bench.start(`${waitForFile('go')}; cat secrets/key`, { user });
    run.detach();
    writeFileSync(join(secrets, 'key'), 'k');
    chownSync(secrets, process.getuid(), process.getgid());
    chmodSync(secrets, 0o777);
    const found = await bench.attach(spec);
    expect(statSync(secrets).mode & 0o777).toBe(0o700);
    bench.touch('go');
    await found.exited;
    expect(await bench.output()).toBe('k');
  });

  it('is off unless enabled', async () => {
    expect(await driverBench({ ...subject, plugin: {} }).driver.fingerprint()).toBeUndefined();
  });

  it('runs a file of the task, whatever its mode or name', async () => {
    const bench = driverBench(subject);
    writeFileSync(join(bench.directories.local, 'a=b'), '#!/bin/sh\necho "ran $1"');
    const { run } = await bench.start('', { config: { command: 'local/a=b', args: [7] } });
    await run.exited;
    expect(await bench.output()).toBe('ran 7\n');
  });

  it('withholds the variables that are denied, and shows none in a command line', async () => {
    const bench = driverBench({ ...subject, plugin: { enabled: true, denied_envvars: ['A_*_KEY'] } });
    const env = { A_B_KEY: 'denied', A_KEY: 'hush-hush' };
    await bench.start('echo "$A_B_KEY/$A_KEY"; exec sleep 600', { env });
    await bench.printed('/');
    expect(await bench.output()).toBe('/hush-hush\n');
    const lines = processesIn(bench.directories.root).map((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
    expect(lines.join()).toContain('sleep');
    expect(lines.join()).not.toContain('hush');
  });

  it('names a variable that is too long for the kernel, and takes one that just fits', async () => {
    const bench = driverBench(subject);
    await expect(bench.start('true', { env: { BIG: 'x'.repeat(140_000) } })).rejects.toThrow(/variable BIG is over/);
    await (await bench.start('echo ${#BIG}', { env: { BIG: 'x'.repeat(131_052) } })).run.exited;
    expect(await bench.output()).toBe('131052\n');
  });

  it('keeps a task to the cores that it has reserved', async () => {
    const bench = driverBench(subject);
    await (await bench.start('nproc', { resources: { cpu: 100, cores: [0], memory: 128 } })).run.exited;
    expect(await bench.output()).toBe('1\n');
  });

  it('runs as another user if the agent is root, and otherwise says that it cannot', async () => {
    const bench = driverBench(subject);
    const started = bench.start('id -un; echo ok >local/mine && cat local/mine', { user: 'nobody' });
    const result = await started.then(({ run }) => run.exited.then(() => bench.output()), String);
    expect(result).toMatch(process.getuid() === 0 ? /^nobody\nok\n$/ : /must run as root/);
    await expect(bench.start('true', { user: 'no-such-user' })).rejects.toThrow('no user "no-such-user"');
  });

  it("lets a task's own HOME stand, and lets its user open /dev/stdout and /dev/stderr", async () => {
    const bench = driverBench(subject);
    const user = process.getuid() === 0 ? 'nobody' : String(process.getuid());
    const script = 'echo $HOME >/dev/stdout; echo err >/dev/stderr';
    await (await bench.start(script, { user, env: { HOME: '/srv/home' } })).run.exited;
    expect([await bench.output(), await bench.output('stderr')]).toEqual(['/srv/home\n', 'err\n']);
  });

  it('lets a script beside the task open them too, and does not wait for what it leaves running', async () => {
    const bench = driverBench(subject);
    const { run } = await bench.start('exec sleep 600', { user: process.getuid() === 0 ? 'nobody' : undefined });
    const script = 'echo out >/dev/stdout; echo err >/dev/stderr; sleep 600 & exit 3';
    expect(await run.exec(['/bin/sh', '-c', script], 600_000)).toEqual({
      code: 3,
      output: 'out\nerr\n',
      timedOut: false,
    });
    const tidy = "trap '' TERM; kill 0; echo ok";
    expect(await run.exec(['/bin/sh', '-c', tidy], 600_000)).toEqual({ code: 0, output: 'ok\n', timedOut: false });
    expect(await run.exec(['/bin/sh', '-c', 'kill $$'], 600_000)).toEqual({ code: 143, output: '', timedOut: false });
  });
});

describe('the end of a run', () => {
  it('comes only when every process is gone, even one that left the session', async () => {
    const bench = driverBench(subject);
    const script = `sleep 600 & env -i sleep 600 & setsid sh -c ': >local/left; exec sleep 600' >/dev/null 2>&1 & ${waitForFile('left')}`;
    const { run } = await bench.start(script);
    expect(await run.exited).toEqual({ code: 0 });
    await expect.poll(() => processesIn(bench.directories.root), SOON).toEqual([]);
  });

  it.each(['nothing', 'cgroups', 'cgroups and a subreaper'])(
    'takes with it a child that has its own session and environment, on a host that lacks %s',
    async (lacks) => {
      without(lacks);
      const bench = driverBench(subject);
      const { run } = await bench.start(`${STRAY} & exec sleep 600`);
      const stray = await printedId(bench);
      await run.stop('SIGTERM', 600_000);
      await run.exited;
      expect(statusOf(stray)).toBeUndefined();
    },
  );

  it('has its peak of memory counted, however briefly it ran', async ({ skip }) => {
    const bench = driverBench(subject);
    const { attributes } = await bench.driver.fingerprint();
    skip(attributes['driver.raw_exec.cgroups'] === 'none', 'this user may make no cgroup');
    const { run } = await bench.start('dd if=/dev/zero of=/dev/null bs=20M count=1');
    await run.exited;
    expect(run.peakBytes() / 2 ** 20).toSatisfy((mib) => mib >= 20 && mib < 30);
  });

  it('takes with it the cgroups that the task has made in its own, and their processes', async ({ skip }) => {
    const bench = driverBench(subject);
    const { attributes } = await bench.driver.fingerprint();
    skip(attributes['driver.raw_exec.cgroups'] === 'none', 'this user may make no cgroup');
    const { run, spec } = await bench.start(`(${STRAY} &); ${waitForFile('go')}`);
    const stray = await printedId(bench);
    const own = cgroupsOf(dirname(bench.directories.root));
    expect(own).not.toEqual([]);
    for (const cgroup of own) {
      mkdirSync(join(cgroup, 'a/b'), { recursive: true });
      writeFileSync(join(cgroup, 'a/b/cgroup.procs'), String(stray));
    }
    bench.touch('go');
    await run.exited;
    expect(statusOf(stray)).toBeUndefined();
    await bench.driver.tearDown(spec.allocation);
    expect(own.filter(existsSync)).toEqual([]);
  });

  it.skipIf(subreaper().length === 0)('takes a daemon with it, though no cgroup and no agent saw it fork', async () => {
    without('cgroups');
    const bench = driverBench(subject);
    const { run, spec } = await bench.start(`(${STRAY} &); ${waitForFile('go')}`);
    run.detach();
    const stray = await printedId(bench);
    bench.touch('go');
    await expect.poll(() => existsSync(runFile(spec, 'done')), SOON).toBe(true);
    expect(await (await bench.attach(spec)).exited).toEqual({ code: 0 });
    expect(statusOf(stray)).toBeUndefined();
    await expect.poll(() => processesIn(bench.directories.root), SOON).toEqual([]);
  });

  it.each([
    ['started before the exit', '>/dev/null 2>&1', 0],
    ['started after the exit, and holds a log open', '', 60_000],
  ])('takes an unmarked child of the session, with no agent, cgroup or subreaper: %s', async (_, redirect, ageMs) => {
    without('cgroups and a subreaper');
    const bench = driverBench(subject);
    const child = `env -i /bin/sh -c 'echo $$; exec /bin/sleep 600 ${redirect}'`;
    const { run, spec } = await bench.start(`${waitForFile('away')}; ${child} & ${waitForFile('go')}`);
    run.detach();
    bench.touch('away');
    const orphan = await printedId(bench);
    bench.touch('go');
    await expect.poll(() => readFileSync(runFile(spec, 'exit'), 'utf8'), SOON).toMatch(/^0/);
    const exitedAt = new Date(Date.now() - ageMs);
    utimesSync(runFile(spec, 'exit'), exitedAt, exitedAt);
    expect(await (await bench.attach(spec)).exited).toEqual({ code: 0 });
    expect(statusOf(orphan)).toBeUndefined();
    await expect.poll(() => processesIn(bench.directories.root), SOON).toEqual([]);
  });

  it('comes of a signal that is sent the moment it has started', async () => {
    const { run } = await driverBench(subject).start('exec sleep 600');
    await run.stop('SIGTERM', 600_000);
    expect(await run.exited).toEqual({ code: 143, signal: 15 });
  });

  it('lets a child finish shutting down after its parent has died of the signal', async () => {
    const bench = driverBench(subject);
    const child = `trap 'sleep 0.2; echo flushed; exit' TERM; echo ready; while :; do sleep 0.02; done`;
    const { run } = await bench.start('sh -c "$1"; echo unreached', { args: [child] });
    await bench.printed('ready');
    await run.stop('SIGTERM', 30_000);
    expect(await run.exited).toEqual({ code: 143, signal: 15 });
    expect(await bench.output()).toBe('ready\nflushed\n');
  });

  it.each([
    ['a reboot', (line) => line.replace(/ \S+/, ' 00000000-0000-4000-8000-000000000000')],
    ['a reused process ID', (line) => line.replace(/(\) (?:\S+ ){19})\d+/, (_, before) => `${before}1`)],
  ])('is certain after %s, and the stranger is not signalled', async (_, forge) => {
    const bench = driverBench(subject);
    const { run, spec } = await bench.start(`echo ready; ${waitForFile('go')}; echo untouched`);
    await bench.printed('ready');
    run.detach();
    const earlier = bench.specOf('true');
    mkdirSync(runFile(earlier, ''));
    for (const name of ['lock', 'task'])
      writeFileSync(runFile(earlier, name), forge(readFileSync(runFile(spec, name), 'utf8')));
    const found = await bench.attach(earlier);
    await found.stop('SIGKILL', 0);
    expect(await found.exited).toMatchObject({ code: -1 });
    bench.touch('go');
    await bench.printed('untouched');
  });
});

describe('a run whose files are damaged', () => {
  const overwrite = (text) => (spec) => {
    for (const name of ['lock', 'task', 'exit']) writeFileSync(runFile(spec, name), text);
  };
  const DAMAGE = {
    emptied: overwrite(''),
    'filled with other bytes': overwrite('\0\0 7 x\n'.repeat(40)),
    'made to show an exit': overwrite('0      \n'),
    removed: (spec) => rmSync(runFile(spec, ''), { recursive: true }),
  };

  it.each(Object.keys(DAMAGE))('is found, signalled and stopped when they are %s', async (kind) => {
    without('cgroups');
    const bench = driverBench(subject);
    const script = `trap 'exit 3' TERM; ${STRAY} & while :; do sleep 0.02; done`;
    const { run, spec } = await bench.start(script);
    const stray = await printedId(bench);
    run.detach();
    DAMAGE[kind](spec);
    const found = await bench.attach(spec);
    expect([found.leader, found.hasExited()]).toEqual([run.leader, false]);
    await found.stop('SIGTERM', 600_000);
    expect(await found.exited).toEqual({ code: 3 });
    expect(statusOf(stray)).toBeUndefined();
  });

  it('is found and stopped when its shim has been killed too', async () => {
    without('cgroups');
    const bench = driverBench(subject);
    const { run, spec } = await bench.start('echo ready; exec sleep 600');
    await bench.printed('ready');
    run.detach();
    process.kill(-Number.parseInt(readFileSync(runFile(spec, 'lock'), 'utf8'), 10), 'SIGKILL');
    DAMAGE.emptied(spec);
    const found = await bench.attach(spec);
    await found.stop('SIGKILL', 50);
    await found.exited;
    expect(isAlive(run.leader)).toBe(false);
  });

  it('is cleared of what its ended task left behind', async () => {
    const bench = driverBench(subject);
    const { run, spec } = await bench.start(`sleep 600 & echo $!; ${waitForFile('go')}`);
    run.detach();
    const child = await printedId(bench);
    bench.touch('go');
    await expect.poll(() => readFileSync(runFile(spec, 'exit'), 'utf8'), SOON).toMatch(/^0/);
    DAMAGE.emptied(spec);
    expect(await (await bench.attach(spec)).exited).toMatchObject({ code: -1 });
    expect(statusOf(child)).toBeUndefined();
  });
});

describe('logs', () => {
  const logFiles = ({ logs }) =>
    readdirSync(logs.directory)
      .filter((name) => /^stdout\.\d+$/.test(name))
      .map((name) => readFileSync(join(logs.directory, name), 'latin1'));

  it.each([
    ['short lines', 'seq -f %0100.0f 4000', 404_000],
    ['lines with NULs, written in pieces', 'for i in $(seq 60); do head -c 4999 /dev/zero; echo; done', 300_000],
  ])('rotate between lines: %s', async (_, script, bytes) => {
    const bench = driverBench(subject);
    setLogLimits(bench.logs, 100_000, 50);
    await (await bench.start(script)).run.exited;
    const files = logFiles(bench).filter(Boolean);
    expect(files.map((text) => [text.at(-1), text.length <= 100_000])).toEqual(files.map(() => ['\n', true]));
    expect(files.join('').length).toBe(bytes);
  });

  it('cut a line that no file could hold, and lose none of it', async () => {
    const bench = driverBench(subject);
    setLogLimits(bench.logs, 100_000, 50);
    await (await bench.start('head -c 295000 /dev/zero')).run.exited;
    expect(logFiles(bench).map(({ length }) => length)).toEqual([100_000, 100_000, 95_000]);
  });

  it.each(['', 'x y\n'])('go on when their own records hold %j', async (text) => {
    const bench = driverBench(subject);
    setLogLimits(bench.logs, 100_000, 2);
    await (await bench.start('seq 50000')).run.exited;
    for (const name of ['limits', 'stdout.at']) writeFileSync(join(bench.logs.directory, name), text);
    await (await bench.start('echo last')).run.exited;
    expect((await bench.output()).slice(-11)).toBe('50000\nlast\n');
  });

  it('lose no line to rotation, with no agent there', async () => {
    const bench = driverBench(subject);
    setLogLimits(bench.logs, 100_000, 50);
    const { run, spec } = await bench.start(`${waitForFile('go')}; seq 100000`);
    run.detach();
    bench.touch('go');
    await expect.poll(() => existsSync(runFile(spec, 'done')), SOON).toBe(true);
    expect((await bench.output()) === numbers(100_000)).toBe(true);
  });

  it('keep max_files files of at most max_file_size, and offsets that count what was dropped', async () => {
    const bench = driverBench(subject);
    setLogLimits(bench.logs, 100_000, 2);
    await (await bench.start('seq 100000')).run.exited;
    const shared = join(bench.directories.shared, 'logs');
    const files = readdirSync(shared)
      .filter((name) => name.includes('stdout'))
      .map((name) => readFileSync(join(shared, name), 'utf8'));
    expect(files.map(({ length }) => length <= 100_000)).toEqual([true, true]);
    const { data, offset, size } = await readLog(bench.logs, 'stdout', { origin: 'start', offset: 0 }, 1 << 20);
    const whole = numbers(100_000);
    expect([size, data.toString() === whole.slice(offset), data.toString() === files.join('')]).toEqual([
      whole.length,
      true,
      true,
    ]);
  });

  it('are never written through a link that a task has planted', async () => {
    const bench = driverBench(subject);
    const victim = join(bench.directories.local, 'victim');
    writeFileSync(victim, 'intact');
    symlinkSync(victim, `${bench.logs.linkPrefix}.stdout.0`);
    await (await bench.start('echo hello')).run.exited;
    expect([readFileSync(victim, 'utf8'), await bench.output()]).toEqual(['intact', 'hello\n']);
  });

  it('are not shared in a directory that a task has put in the place of the shared one', async () => {
    const bench = driverBench(subject);
    const elsewhere = join(bench.directories.local, 'elsewhere');
    mkdirSync(elsewhere);
    rmSync(dirname(bench.logs.linkPrefix), { recursive: true });
    symlinkSync(elsewhere, dirname(bench.logs.linkPrefix));
    await (await bench.start('echo hello')).run.exited;
    expect([readdirSync(elsewhere), await bench.output()]).toEqual([[], 'hello\n']);
  });

  it('can be disabled without blocking the task', async () => {
    const bench = driverBench(subject);
    expect(await (await bench.start('seq 100000', { logs: undefined })).run.exited).toEqual({ code: 0 });
    expect(await bench.output()).toBe('');
  });
});
