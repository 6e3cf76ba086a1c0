import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { makeTaskDirectories, setLogLimits } from '../../src/agent/host/directories.ts';
import { logTarget, taskDirectories } from '../../src/agent/host/layout.ts';
import { readLog } from '../../src/agent/host/log-files.ts';
import { scratchForTest } from '../support/scratch.ts';

export const SOON = { timeout: 20_000, interval: 20 };

export function temporaryDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'drover-agent-')));
  chmodSync(directory, 0o755);
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/**
 * One task of one driver, cleaned up when the test ends. `subject` is `{ factory, plugin, config }`: the driver, its
 * plugin settings, and a function from a command line to the task config that runs it.
 */
export function driverBench(subject) {
  const dataDir = scratchForTest();
  const ownerId = randomUUID();
  const allocId = randomUUID();
  const create = () => subject.factory({ config: subject.plugin, options: {}, dataDir, ownerId, log() {}, warn() {} });
  const driver = create();
  const directories = taskDirectories(dataDir, allocId, 'main');
  const logs = logTarget(directories);
  const group = { Name: 'group', Networks: [], Tasks: [] };
  const allocation = { allocId, namespace: 'default', jobId: 'contract', group, ports: [] };
  const runs = [];
  makeTaskDirectories(directories);
  setLogLimits(logs, 1 << 20, 100);
  onTestFinished(async () => {
    for (const { spec, run } of runs) {
      run.detach();
      const found = await create().attach(spec);
      await found?.stop('SIGKILL', 0);
      await found?.exited;
      await found?.destroy();
    }
    await driver.tearDown?.(allocation);
  });

  const specOf = (script, { args = [], env = {}, ...rest } = {}) => ({
    runId: randomUUID(),
    allocation,
    task: 'main',
    config: subject.config(['/bin/sh', '-c', script, 'sh', ...args]),
    env: { PATH: '/usr/bin:/bin', LOCAL: driver.filesystem === 'own' ? '/local' : directories.local, ...env },
    user: undefined,
    directories,
    mounts: [],
    resources: { cpu: 100, cores: [], memory: 128, memoryMax: undefined },
    logs,
    ...rest,
  });
  const output = async (stream = 'stdout') =>
    (await readLog(logs, stream, { origin: 'start', offset: 0 }, 1 << 26)).data.toString();
  return {
    driver,
    directories,
    logs,
    specOf,
    output,
    printed: (text) => expect.poll(output, SOON).toContain(text),
    touch: (name) => writeFileSync(join(directories.local, name), ''),
    async start(script, options?) {
      const spec = specOf(script, options);
      await driver.fingerprint();
      await driver.setUp?.(allocation);
      const run = await driver.start(spec, { signal: new AbortController().signal, note() {} });
      runs.push({ spec, run });
      return { spec, run };
    },
    /** As a restarted agent would. */
    async attach(spec) {
      const run = await create().attach(spec);
      if (run) runs.push({ spec, run });
      return run;
    },
  };
}

const IDLE = 'while :; do sleep 0.05; done';
export const waitForFile = (name) => `until [ -e "$LOCAL/${name}" ]; do sleep 0.02; done`;

/** What every driver must do. Call it inside a `describe`. */
export function driverContract(subject) {
  it('is healthy', async () => {
    expect(await driverBench(subject).driver.fingerprint()).toMatchObject({ healthy: true });
  });

  it('reports the exit code, and has both logs complete by then', async () => {
    const bench = driverBench(subject);
    const { run } = await bench.start('echo out; echo err >&2; exit 7');
    expect(await run.exited).toMatchObject({ code: 7 });
    expect([await bench.output(), await bench.output('stderr')]).toEqual(['out\n', 'err\n']);
    expect(readFileSync(`${bench.logs.linkPrefix}.stdout.0`, 'utf8')).toBe('out\n');
  });

  it('passes arguments and variables as data', async () => {
    const bench = driverBench(subject);
    const odd = `a b '"$(echo no) \\n \${HOME} * #\nnext`;
    const { run } = await bench.start('printf "[%s]" "$@" "$ODD"', { args: [odd, '', '-x'], env: { ODD: odd } });
    await run.exited;
    expect(await bench.output()).toBe(`[${odd}][][-x][${odd}]`);
  });

  it('runs a task again in its directory, and appends to its log', async () => {
    const bench = driverBench(subject);
    for (const word of ['one', 'two']) {
      const { run } = await bench.start(`echo ${word} >>"$LOCAL/seen"; cat "$LOCAL/seen"`);
      await run.exited;
      await run.destroy();
    }
    expect(await bench.output()).toBe('one\none\ntwo\n');
  });

  it('delivers a signal, and stops a task with the signal asked for', async () => {
    const bench = driverBench(subject);
    const { run } = await bench.start(`trap 'echo hup' HUP; trap 'echo bye; exit 3' INT; echo ready; ${IDLE}`);
    await bench.printed('ready');
    await run.signal('SIGHUP');
    await bench.printed('hup');
    await run.stop('SIGINT', 30_000);
    expect(await run.exited).toMatchObject({ code: 3 });
    expect(await bench.output()).toBe('ready\nhup\nbye\n');
  });

  it('kills a task that outstays its timeout', async () => {
    const bench = driverBench(subject);
    const { run } = await bench.start(`trap '' TERM; echo ready; ${IDLE}`);
    await bench.printed('ready');
    await run.stop('SIGTERM', 100);
    expect(await run.exited).toMatchObject({ code: 137 });
  });

  it('finds a running task again, with nothing lost from its log', async () => {
    const bench = driverBench(subject);
    const script = `echo before; ${waitForFile('away')}; echo away; : >"$LOCAL/said"; ${waitForFile('back')}; echo back; exit 4`;
    const { run, spec } = await bench.start(script);
    await bench.printed('before');
    run.detach();
    bench.touch('away');
    await expect.poll(() => existsSync(join(bench.directories.local, 'said')), SOON).toBe(true);
    const again = await bench.attach(spec);
    bench.touch('back');
    expect(await again.exited).toMatchObject({ code: 4 });
    expect(await bench.output()).toBe('before\naway\nback\n');
  });

  it('knows the exit code of a task that ended while nobody watched', async () => {
    const bench = driverBench(subject);
    const { run, spec } = await bench.start(`${waitForFile('go')}; : >"$LOCAL/said"; exit 42`);
    run.detach();
    bench.touch('go');
    await expect.poll(() => existsSync(join(bench.directories.local, 'said')), SOON).toBe(true);
    expect(await (await bench.attach(spec)).exited).toMatchObject({ code: 42 });
  });

  it('finds nothing of a run that never started', async () => {
    const bench = driverBench(subject);
    expect(await bench.attach(bench.specOf('true'))).toBeUndefined();
  });

  it('runs a command beside the task, within a time limit, and measures the task', async () => {
    const bench = driverBench(subject);
    const { run } = await bench.start(`echo here >"$LOCAL/mark"; echo ready; ${IDLE}`);
    await bench.printed('ready');
    expect(await run.exec(['/bin/sh', '-c', 'cat "$LOCAL/mark"; exit 2'], 20_000)).toEqual({
      code: 2,
      output: 'here\n',
      timedOut: false,
    });
    expect(await run.exec(['/bin/sh', '-c', 'sleep 30'], 100)).toMatchObject({ timedOut: true });
    const { memoryBytes, rssBytes, systemSeconds } = await run.stats();
    expect(memoryBytes).toBeGreaterThan(0);
    expect(Math.min(rssBytes, systemSeconds)).toBeGreaterThanOrEqual(0);
  });

  it('refuses a config key that it does not know', async () => {
    const bench = driverBench(subject);
    const config = { ...subject.config(['/bin/true']), colour: 'red' };
    await expect(bench.start('', { config })).rejects.toThrow(/colour/);
  });
}
