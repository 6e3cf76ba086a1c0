/**
 * Records what Nomad does in one trial, which is what nomad-access.test.ts expects. Start a new
 * `nomad agent -dev -acl-enabled` on loopback, and run `npx tsx test/api/oracle/record.ts http://127.0.0.1:4646 TRIAL`.
 */
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryCapabilities } from './capabilities.ts';
import { ok } from './cluster.ts';
import { tryNamespaces } from './namespaces.ts';
import { SHARED_ROUTES } from './routes.ts';

const TRIALS = { capabilities: (cluster) => tryCapabilities(cluster, SHARED_ROUTES), namespaces: tryNamespaces };
const [address, trial] = process.argv.slice(2);
if (!TRIALS[trial]) throw new Error(`Give a new Nomad agent's address, and ${Object.keys(TRIALS).join(' or ')}`);
let management = '';

async function send(line, body?, token = management) {
  const [method, path] = line.split(' ');
  const reply = await fetch(address + path, {
    method,
    headers: { 'x-nomad-token': token },
    body: JSON.stringify(body),
  });
  return { status: reply.status, text: await reply.text() };
}

const write = (name, value) => writeFileSync(new URL(name, import.meta.url), `${JSON.stringify(value, null, 2)}\n`);
const cluster = { send, settle: () => sleep(200) };
management = (await ok(cluster, 'PUT /v1/acl/bootstrap')).SecretID;
write(`${trial}.json`, await TRIALS[trial](cluster));
