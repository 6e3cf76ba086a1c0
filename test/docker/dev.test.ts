import { chmodSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { ensureBuilt } from '../../scripts/bundles.ts';
import { operatorOf } from '../cli/drover.ts';
import { cleanEnvironment, DROVER } from '../support/cluster.ts';
import { Daemon, run } from '../support/processes.ts';
import { scratchForTest } from '../support/scratch.ts';
import { IMAGE, privateEngine } from './engine.ts';

const engine = privateEngine();

it('drover dev serves its containers and sandboxes as whichever user they run, and not that user outside', async () => {
  await ensureBuilt('cli');
  const directory = scratchForTest();
  chmodSync(directory, 0o755);
  const env = { ...cleanEnvironment(), DOCKER_HOST: engine.endpoint };
  const daemon = new Daemon([...DROVER, 'dev', '--port', '0', '--data-dir', directory], {
    cwd: directory,
    env,
  }).start();
  onTestFinished(() => daemon.kill('SIGINT'));
  const address = await daemon.until(() => /ready at (\S+)/.exec(daemon.output)?.[1]);
  const drover = operatorOf(() => ({ address }));
  const wget = ['wget', '-O', '-', `${address}/v1/regions`];

  const tasks = {
    docker: { image: IMAGE, network_mode: 'host', command: 'wget', args: wget.slice(1) },
    exec: { command: 'busybox', args: wget },
  };
  for (const [Driver, Config] of Object.entries(tasks)) {
    const Tasks = [{ Name: 't', Driver, User: Driver === 'docker' ? '65534' : 'nobody', Config }];
    const Job = { ID: Driver, Type: 'batch', TaskGroups: [{ Name: 'g', Tasks }] };
    await drover.run('job run --detach -', { input: JSON.stringify({ Job }) });
    await drover.until(`alloc logs --job ${Driver}`, '"global"');
  }
  const outside = await run(['setpriv', '--reuid', '65534', 'busybox', ...wget], { cwd: '/' });
  expect(outside.stderr).toContain('403');
});
