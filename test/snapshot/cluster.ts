import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { onTestFinished } from 'vitest';
import { apiForTest, invoke } from '../api/api.ts';
import { drover } from '../cli/drover.ts';
import { makeScratch } from '../support/scratch.ts';

/** A control plane in memory, with a root key of its own, behind an address that `drover` can call. */
export async function clusterForTest({ acl = true, nodes = 1, ...ofWorld } = {}) {
  const api = await apiForTest({ acl, ...ofWorld });
  const agents = await api.world.addNodes(nodes);
  const seen = [];
  /** `before` runs ahead of each request, and may answer it with a status. */
  const hooks = { before: undefined };
  const server = createServer(async (request, response) => {
    const [line, body] = [`${request.method} ${request.url}`, await buffer(request)];
    const refusal = await hooks.before?.(line);
    const headers = { ...request.headers, 'accept-encoding': 'identity' };
    const { status, text } = refusal
      ? { status: refusal, text: 'cut' }
      : await invoke(api.platform, line, body, { headers });
    seen.push({ line, headers, sent: body.length, received: Buffer.byteLength(JSON.stringify(text)) });
    response.writeHead(status).end(text);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const address = `http://127.0.0.1:${server.address().port}`;
  const token = acl ? api.secrets.managementToken : undefined;
  async function run(command, options = {}) {
    const result = await drover(command, {
      ...options,
      env: { DROVER_ADDR: address, DROVER_TOKEN: token, ...options.env },
    });
    await api.world.settle();
    return result;
  }
  const running = () => agents.flatMap((agent) => agent.running);
  return { ...api, address, token, seen, hooks, drover: run, running };
}

/** A place for a snapshot, and a key for it. A passphrase would cost each test a second. */
export async function fileForTest() {
  const scratch = makeScratch();
  onTestFinished(scratch.remove);
  const [path, keyFile] = ['backup.snap', 'key.txt'].map((name) => join(scratch.directory, name));
  const identity = await generateIdentity();
  const recipient = await identityToRecipient(identity);
  writeFileSync(keyFile, `\uFEFF# public key: ${recipient}\r\n${identity}\r\n`);
  const save = (cluster, flags = '', options = {}) =>
    cluster.drover(`operator snapshot save ${flags} --recipient ${recipient} ${path}`.split(/ +/), options);
  const attempt = (cluster, flags = '', options = {}) =>
    cluster.drover(`operator snapshot restore ${flags} --identity ${keyFile} ${path}`.split(/ +/), options);
  return {
    directory: scratch.directory,
    path,
    identity,
    recipient,
    save,
    attempt,
    inspect: (flags = '') => drover(`operator snapshot inspect ${flags} --identity ${keyFile} ${path}`.split(/ +/)),
    restore: async (cluster, flags = '', options = {}) =>
      outcomeOf(await attempt(cluster, `--yes --json ${flags}`, options)),
  };
}

/** A load's steps by name, each as its action and notes. Those that found nothing to do are left out. */
export function outcomeOf({ code, stdout, stderr }) {
  if (!stdout) throw new Error(`exit ${code}: ${stderr}`);
  const steps = JSON.parse(stdout).Steps.filter(({ Action }) => Action !== 'keep');
  const lines = steps.map(({ Kind, Name, Action, Notes }) => [`${Kind} ${Name}`, [Action, ...Notes].join(': ')]);
  return { code, steps: Object.fromEntries(lines) };
}
