import { join } from 'node:path';
import { expect, it } from 'vitest';
import { DIST } from '../../scripts/bundles.ts';
import { eventually } from '../e2e/scenario.ts';
import { cleanEnvironment } from '../support/cluster.ts';
import { Daemon, run } from '../support/processes.ts';
import { scratchForTest } from '../support/scratch.ts';
import { RELEASE } from './release.ts';

it("opens the data directory of the release's `drover dev`, with its node, its job, its logs and its variable", async () => {
  const options = { cwd: scratchForTest(), env: cleanEnvironment() };
  async function start(dist: string) {
    const command = [process.execPath, join(dist, 'drover.js')];
    const dev = new Daemon([...command, 'dev', '--port', '0', '--data-dir', 'data'], options).start();
    const address = await dev.until(() => /ready at (\S+)/.exec(dev.output)?.[1]);
    const drover = async (...args: string[]) =>
      (await run([...command, ...args, '--address', address], options)).stdout;
    const read = async (path: string) => (await fetch(address + path)).json();
    return { dev, drover, read };
  }

  const old = await start(join(RELEASE, 'dist'));
  await old.drover('job', 'run', join(RELEASE, 'examples/hello.nomad.hcl'));
  const [[node], [allocation]] = [await old.read('/v1/nodes'), await old.read('/v1/job/hello/allocations')];
  await old.drover('var', 'put', 'db', 'password=kept');
  await old.dev.kill('SIGINT');

  const now = await start(DIST);
  expect(await now.read('/v1/nodes')).toMatchObject([{ ID: node.ID, Status: 'ready' }]);
  expect(await now.drover('alloc', 'logs', allocation.ID)).toContain('Listening on');
  await eventually(async () => expect(await now.read('/v1/service/hello')).toHaveLength(3));
  expect(await now.read('/v1/job/hello')).toMatchObject({ Version: 0 });
  expect((await now.read('/v1/var/db')).Items).toEqual({ password: 'kept' });
  expect(await now.dev.kill('SIGINT')).toBe(0);
});
