import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { runName } from '../../src/agent/drivers/docker/containers.ts';
import { SOON, waitForFile } from '../agent/driver-contract.ts';
import { benchFor, dockerSubject, IDLE } from './bench.ts';
import { IMAGE, privateEngine } from './engine.ts';

const engine = privateEngine({ liveRestore: true });
const bench = () => benchFor(dockerSubject(engine));
const running = async (spec) => (await engine.inspect(runName(spec))).State.Running;

it('waits through an outage, with the log whole, and carries out a kill that fell due during it', async () => {
  const [talker, stubborn] = [bench(), bench()];
  const script = `echo before; ${waitForFile('away')}; echo during; : >/local/said; ${waitForFile('back')}; echo after; exit 5`;
  const { run, spec } = await talker.startWith(script);
  const doomed = await stubborn.startWith(`trap '' TERM; ${IDLE}`);
  await talker.printed('before');
  await stubborn.printed('ready');
  await doomed.run.stop('SIGTERM', 500);
  await engine.daemon.kill('SIGTERM');

  talker.touch('away');
  await expect.poll(() => existsSync(join(talker.directories.local, 'said')), SOON).toBe(true);
  expect(await talker.driver.fingerprint()).toMatchObject({
    healthy: false,
    description: expect.stringContaining('does not answer'),
  });
  await expect(talker.attach(spec)).rejects.toThrow('does not answer');
  await expect(talker.driver.tearDown(talker.allocation)).rejects.toThrow('does not answer');
  expect(run.hasExited()).toBe(false);

  await engine.start();
  expect(await doomed.run.exited).toMatchObject({ code: 137 });
  talker.touch('back');
  expect(await run.exited).toMatchObject({ code: 5 });
  expect(await talker.output()).toBe('before\nduring\nafter\n');
});

it('ends only the run whose container has been removed', async () => {
  const [victim, neighbour] = [bench(), bench()];
  const { run, spec } = await victim.startWith(IDLE);
  const other = await neighbour.startWith(IDLE);
  await engine.remove(runName(spec));
  expect([137, -1]).toContain((await run.exited).code);
  expect(await victim.attach(spec)).toBeUndefined();
  await run.destroy();
  expect(await running(other.spec)).toBe(true);
});

it("sweeps its own strays, and neither another node's containers nor a user's", async () => {
  const [mine, theirs] = [bench(), bench()];
  const own = await mine.startWith(IDLE);
  const foreign = await theirs.startWith(IDLE);
  const { Labels } = (await engine.inspect(runName(own.spec))).Config;
  await engine.api.call('POST', '/containers/create', {
    query: { name: 'by-hand' },
    body: { Image: IMAGE, Cmd: ['true'], Labels },
  });
  await mine.driver.sweep(() => true);
  expect(await running(own.spec)).toBe(true);
  await mine.driver.sweep(() => false);
  expect((await engine.containers()).flatMap(({ Names }) => Names).sort()).toEqual([
    '/by-hand',
    `/${runName(foreign.spec)}`,
  ]);
});

it('removes a container that was made and never started, so that it never will be', async () => {
  const { specOf, attach } = bench();
  const spec = specOf('true');
  await engine.api.call('POST', '/containers/create', {
    query: { name: runName(spec) },
    body: { Image: IMAGE, Cmd: ['true'] },
  });
  expect(await attach(spec)).toBeUndefined();
  await expect(engine.inspect(runName(spec))).rejects.toThrow('No such container');
});

it("removes a forgotten run's container before the task's next", async () => {
  const { startWith, allocation } = bench();
  (await startWith(IDLE)).run.detach();
  const { spec } = await startWith(IDLE);
  const left = await engine.containers(`drover.alloc_id=${allocation.allocId}`);
  expect(left.flatMap(({ Names }) => Names)).toEqual([`/${runName(spec)}`]);
});
