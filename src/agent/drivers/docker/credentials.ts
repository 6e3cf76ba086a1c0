import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import type { DockerConfig } from '../../../model/drivers/docker.ts';
import { codeOf } from '../../log.ts';
import type { DockerSettings } from './settings.ts';

/** The name under which Docker keeps credentials for its own registry. */
const DEFAULT_REGISTRY = 'https://index.docker.io/v1/';
const HELPER_TIMEOUT_MS = 30_000;

export interface Credentials {
  username?: string;
  password?: string;
  identitytoken?: string;
  serveraddress: string;
}

const DockerFile = z.object({
  auths: z
    .record(z.string(), z.object({ auth: z.string().optional(), identitytoken: z.string().optional() }))
    .default({}),
  credHelpers: z.record(z.string(), z.string()).default({}),
  credsStore: z.string().optional(),
});
const HelperReply = z.object({ Username: z.string(), Secret: z.string() });

export function registryOf(image: string): string {
  const [first = '', ...rest] = image.split('/');
  const isHost = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  return isHost && !['docker.io', 'index.docker.io'].includes(first) ? first : DEFAULT_REGISTRY;
}

/**
 * A registry's credentials: the task's own, else the host's file's, else its helper's. Undefined for an anonymous pull.
 */
export async function credentialsFor(
  image: string,
  own: DockerConfig['auth'],
  host: DockerSettings['auth'],
): Promise<Credentials | undefined> {
  const registry = registryOf(image);
  if (own?.username || own?.password) {
    return { username: own.username, password: own.password, serveraddress: own.server_address || registry };
  }
  const filed = host.config ? await fromFile(host.config, registry) : undefined;
  return filed ?? (host.helper ? fromHelper(host.helper, registry) : undefined);
}

/** The parser's own message would quote the secrets that it stumbled on. */
function readSecret<T>(schema: z.ZodType<T>, json: string, what: string): T {
  try {
    return schema.parse(JSON.parse(json));
  } catch {
    throw new Error(`${what} is not in Docker's format`);
  }
}

async function fromFile(path: string, registry: string): Promise<Credentials | undefined> {
  const file = readSecret(DockerFile, await readFile(path, 'utf8'), path);
  const hostOf = (address: string) => address.replace(/^https?:\/\//, '').split('/')[0];
  const entryIn = <T>(table: Record<string, T>) =>
    Object.entries(table).find(([key]) => hostOf(key) === hostOf(registry))?.[1];
  const helper = entryIn(file.credHelpers);
  if (helper) return fromHelper(helper, registry);
  const { auth, identitytoken } = entryIn(file.auths) ?? {};
  if (!auth && !identitytoken) return file.credsStore ? fromHelper(file.credsStore, registry) : undefined;
  const [username, ...password] = Buffer.from(auth ?? '', 'base64')
    .toString()
    .split(':');
  return { username, password: password.join(':'), identitytoken, serveraddress: registry };
}

async function fromHelper(name: string, registry: string): Promise<Credentials | undefined> {
  const program = `docker-credential-${name}`;
  const reply = await new Promise<string | undefined>((resolve, reject) => {
    const child = execFile(program, ['get'], { timeout: HELPER_TIMEOUT_MS }, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (/credentials not found/i.test(stdout + stderr)) resolve(undefined);
      else if (codeOf(error) === 'ENOENT') reject(new Error(`this node has no ${program} program`));
      else reject(new Error(`${program} failed: ${(stderr || stdout).trim() || 'it said nothing'}`));
    });
    // A helper that exits without reading is judged by its exit.
    child.stdin?.on('error', () => {}).end(registry);
  });
  if (reply === undefined) return undefined;
  const { Username, Secret } = readSecret(HelperReply, reply, `the reply of ${program}`);
  const secret = Username === '<token>' ? { identitytoken: Secret } : { username: Username, password: Secret };
  return { ...secret, serveraddress: registry };
}
