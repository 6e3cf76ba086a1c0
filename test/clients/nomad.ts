import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cleanEnvironment } from '../support/cluster.ts';
import { Daemon } from '../support/processes.ts';
import { makeScratch } from '../support/scratch.ts';

export const NOMAD = process.env.NOMAD_BIN;

/** An agent that is not root does without cgroups. */
const UNPRIVILEGED = ['unshare', '--user', '--map-user=1000', '--map-group=1000'];

/** A real Nomad with ACLs and one node. The suite has a network of its own, so only its own files must choose different ports. */
export async function startNomad({ port = 4646 } = {}) {
  const scratch = makeScratch();
  const address = `http://127.0.0.1:${port}`;
  const ports = join(scratch.directory, 'ports.json');
  writeFileSync(ports, JSON.stringify({ ports: { http: port, rpc: port + 1, serf: port + 2 } }));
  const configs = ['../../bench/versus/quiet.hcl', 'nomad.hcl'].map((file) => join(import.meta.dirname, file));
  const flags = ['-dev', ...[...configs, ports].flatMap((path) => ['-config', path]), '-data-dir', scratch.directory];
  const agent = new Daemon([...UNPRIVILEGED, NOMAD, 'agent', ...flags], {
    cwd: scratch.directory,
    env: cleanEnvironment(),
  }).start();
  const stop = () => agent.kill().then(scratch.remove);
  const ask = (path, init) =>
    fetch(address + path, init)
      .then((reply) => reply.json())
      .catch(() => undefined);
  try {
    const { SecretID: token } = await agent.until(() => ask('/v1/acl/bootstrap', { method: 'PUT' }));
    const nodes = () => ask('/v1/nodes', { headers: { 'x-nomad-token': token } });
    await agent.until(async () => (await nodes())?.find(({ Status }) => Status === 'ready'));
    return { address, token, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
