import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ensureBuilt } from '../../scripts/bundles.ts';
import { admitOnly, owners } from '../../src/dev/callers.ts';
import { listen } from '../../src/dev/gateway.ts';
import { holdersOf, peerOf } from '../../src/dev/peer.ts';
import { silentLog } from '../../src/platform/embedded/platform.ts';
import { cleanEnvironment, DROVER } from '../support/cluster.ts';
import { Daemon, PATIENCE } from '../support/processes.ts';
import { scratchForTest } from '../support/scratch.ts';

const ME = process.geteuid();
const NOBODY = 65_534;

async function connection(host = '127.0.0.1') {
  const server = createServer({ allowHalfOpen: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = connect(server.address().port, host);
  const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
  onTestFinished(() => void [client.destroy(), accepted.destroy(), server.close()]);
  return { client, accepted };
}

describe('the other end of a connection', () => {
  it('is found with its user and its process', async () => {
    const peer = await peerOf((await connection()).accepted);
    expect([peer.uid, await holdersOf(peer)]).toEqual([ME, [process.pid]]);
  });

  it('is found when its socket is of IPv6', async ({ skip }) => {
    const { accepted } = await connection('::ffff:127.0.0.1').catch(() => skip('this machine has no IPv6'));
    expect(await peerOf(accepted)).toMatchObject({ uid: ME });
  });

  it('is nobody once it has closed, though the kernel then lists it as root', async () => {
    const { client, accepted } = await connection();
    await once(client.destroy(), 'close');
    expect([accepted.remotePort, await peerOf(accepted)]).toEqual([expect.any(Number), undefined]);
  });
});

it.each([
  [{}, []],
  [{ SUDO_UID: '1234' }, [1234]],
  [{ SUDO_UID: 'me' }, []],
])('the owners under %j are root, this user and %j', (env, more) => {
  expect(owners(env)).toEqual(new Set([0, ME, ...more]));
});

it.each([
  ['an owner', [ME], false, 200],
  ['a task of another user', [ME + 1], true, 200],
  ['a stranger', [ME + 1], false, 403],
])('%s is answered as is due', async (_, users, isTask, status) => {
  const route = vi.fn(async (_event, response) => void response.end());
  const admit = admitOnly(new Set(users), async (pid) => isTask && pid === process.pid);
  const { origin, close } = await listen({ port: 0, route, log: silentLog, admit });
  onTestFinished(close);
  const response = await fetch(origin, { method: 'PUT', body: '{}' });
  expect([response.status, route.mock.calls.length]).toEqual([status, status === 200 ? 1 : 0]);
  if (status === 403) expect(await response.text()).toMatch(new RegExp(`not user ${ME}\\..*--acl`));
});

it.runIf(ME === 0)('drover dev serves its own task and the user of sudo, and not their like outside', async () => {
  await ensureBuilt('cli');
  const directory = scratchForTest();
  chmodSync(directory, 0o755);
  const env = { ...cleanEnvironment(), SUDO_UID: '4321' };
  const daemon = new Daemon([...DROVER, 'dev', '--port', '0', '--data-dir', directory], {
    cwd: directory,
    env,
  }).start();
  onTestFinished(() => daemon.kill('SIGINT'));
  const address = await daemon.until(() => /ready at (\S+)/.exec(daemon.output)?.[1]);
  const ask = `exec 3<>/dev/tcp/127.0.0.1/${new URL(address).port}
    printf 'GET /v1/jobs HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3; head -n 1 <&3`;
  const askAs = (uid: number) => text(spawn('/bin/bash', ['-c', ask], { uid, cwd: '/' }).stdout);

  const heard = join(directory, 'heard');
  writeFileSync(heard, '');
  chmodSync(heard, 0o666);
  const Config = { command: '/bin/bash', args: ['-c', `${ask} >${heard}; exec sleep 600`] };
  const Job = {
    ID: 'own',
    TaskGroups: [{ Name: 'g', Tasks: [{ Name: 't', Driver: 'raw_exec', User: 'nobody', Config }] }],
  };
  await fetch(`${address}/v1/jobs`, { method: 'PUT', body: JSON.stringify({ Job }) });
  await expect.poll(() => readFileSync(heard, 'utf8'), PATIENCE).toContain('200 OK');
  expect(await askAs(NOBODY)).toContain('403');
  expect(await askAs(4321)).toContain('200 OK');
});
