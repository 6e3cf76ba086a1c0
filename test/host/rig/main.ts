import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureBuilt } from '../../../scripts/bundles.ts';
import { type Dev, startDev } from '../../../src/dev/start.ts';
import { guestDisks } from './disks.ts';
import { renderFleet } from './fleet.ts';
import { startGateway } from './gateway.ts';
import { awaitBoot, startQemu } from './guest.ts';
import { LONG_LEASE_MS, ORIGIN } from './names.ts';
import { provision } from './provision.ts';

/** Starts a control plane and a fleet's host, and runs Vitest against them, or with `--shell` a shell. */

const [image, ...args] = process.argv.slice(2);
const directory = mkdtempSync(join(tmpdir(), 'drover-test-'));
process.on('exit', () => rmSync(directory, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const tell = (news: string) => console.log(`${news} after ${Math.round(process.uptime())} s`);

const qemu = startQemu(image, directory);
let code = 1;
let dev: Dev | undefined;
try {
  await ensureBuilt('cli', 'functions', 'agent');
  const { userData, rolePools } = renderFleet(join(directory, 'cdk'));
  dev = await startDev({
    port: 0,
    dataDir: join(directory, 'control-plane'),
    acl: true,
    leaseMs: LONG_LEASE_MS,
    volumeMedia: guestDisks(directory),
  });
  dev.platform.settings.rolePools = rolePools;
  await startGateway(dev);
  await awaitBoot();
  tell('The guest has booted');
  await provision(userData);
  tell('The user data has run');

  const { managementToken } = await dev.platform.settings.secrets();
  const env = { ...process.env, DROVER_TEST_RIG: directory, DROVER_ADDR: ORIGIN, DROVER_TOKEN: managementToken };
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/host/vitest.config.ts', ...args];
  const [program, ...rest] = args[0] === '--shell' ? ['bash'] : [process.execPath, ...vitest];
  [code] = await once(spawn(program, rest, { env, stdio: 'inherit' }), 'exit');
} catch (error) {
  console.error(error);
}
if (code !== 0) console.error(`--- the guest's console\n${qemu.output}`);
await Promise.all([qemu.kill(), dev?.stop()]);
process.exit(code ?? 1);
