import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { Client } from '../../client/client.ts';
import { ApiError, ConnectionError } from '../../client/errors.ts';
import type { Transport } from '../../client/transport.ts';
import { type Tls, withTls } from '../../front/transport.ts';
import { DEFAULT_ADDRESS } from '../declare.ts';
import { readText } from '../input.ts';
import { parseAddress, Session } from '../session.ts';

/**
 * The two ends of an import. Everywhere else `drover` takes Nomad's variables for its own. Here they are given only to
 * the cluster that `NOMAD_ADDR` names, so neither cluster's token or certificate can reach the other.
 */

export interface From {
  from: string;
  fromTokenFile?: string | undefined;
  fromCaCert?: string | undefined;
  fromClientCert?: string | undefined;
  fromClientKey?: string | undefined;
  fromTlsServerName?: string | undefined;
}

type Environment = Session['shell']['env'];

const originOf = (address: string | undefined) =>
  address && URL.canParse(address) ? new URL(address).origin : address;

/** Nomad's variables, if they are meant for this address. */
const nomadsFor = (env: Environment, address: string): Environment =>
  originOf(env.NOMAD_ADDR) === originOf(address) ? env : {};

async function tlsOf(session: Session, options: From, env: Environment): Promise<Tls> {
  const read = (path: string | undefined) => (path ? readText(session, path) : undefined);
  const caFile = options.fromCaCert ?? env.NOMAD_CACERT;
  const directory = caFile ? undefined : env.NOMAD_CAPATH;
  const inDirectory = directory
    ? (await readdir(directory, { withFileTypes: true })).filter((each) => !each.isDirectory())
    : [];
  const caFiles = caFile ? [caFile] : inDirectory.map(({ name }) => join(directory ?? '', name));
  const tls = {
    ca: caFiles.length > 0 ? await Promise.all(caFiles.map((path) => readText(session, path))) : undefined,
    cert: await read(options.fromClientCert ?? env.NOMAD_CLIENT_CERT),
    key: await read(options.fromClientKey ?? env.NOMAD_CLIENT_KEY),
  };
  if (!tls.cert !== !tls.key) throw new Error("Nomad's client certificate and its key must be given together");
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new Error(`Nomad's TLS files cannot be used: ${error instanceof Error ? error.message : error}`);
  }
  const servername = options.fromTlsServerName ?? env.NOMAD_TLS_SERVER_NAME;
  const skipsVerify = /^(1|t|true)$/i.test(env.NOMAD_SKIP_VERIFY ?? '');
  if (skipsVerify) session.terminal.warn("NOMAD_SKIP_VERIFY is set, so Nomad's certificate is not checked");
  return { ...tls, ...(servername && { servername }), ...(skipsVerify && { rejectUnauthorized: false }) };
}

/** All that is sent to Nomad passes here, so nothing but a GET can be, and no redirect takes a certificate elsewhere. */
export const readOnly =
  ({ origin }: URL, transport: Transport): Transport =>
  async (request) => {
    if (request.method !== 'GET') throw new Error('an import only reads from Nomad');
    if (request.url.origin !== origin) throw new Error(`${origin} redirects to it; give that address to --from`);
    return transport(request);
  };

async function nomadAt(session: Session, options: From): Promise<Client> {
  const address = parseAddress(options.from);
  const { env, signal } = session.shell;
  const own = nomadsFor(env, address.origin);
  const given = options.fromTokenFile
    ? await readText(session, options.fromTokenFile)
    : env.DROVER_FROM_TOKEN || own.NOMAD_TOKEN;
  const token = given?.trim() || undefined;
  if (token && !/^[!-~]+$/.test(token)) throw new Error("Nomad's token holds a character that no token has");
  return new Client({
    address,
    token,
    signal,
    transport: readOnly(address, withTls(await tlsOf(session, options, own))),
  });
}

/** A session whose cluster is the destination, with none of the variables that are meant for another. */
function destinationOf({ shell, options }: Session, from: URL): Session {
  const { env } = shell;
  const isNomads = originOf(env.NOMAD_ADDR) === from.origin;
  const address = options.address ?? (env.DROVER_ADDR || (!isNomads && env.NOMAD_ADDR) || DEFAULT_ADDRESS);
  if (originOf(address) === from.origin)
    throw new Error(`${from.origin} is both ends of the import. Name the Drover cluster with --address or DROVER_ADDR`);
  const token = env.DROVER_TOKEN || nomadsFor(env, address).NOMAD_TOKEN;
  const destination = new Session({ ...shell, env: { DROVER_ADDR: address, DROVER_TOKEN: token } });
  destination.configure({ token: options.token });
  return destination;
}

/** Asks with no token, by a path that neither system has. Only Drover refuses it in these words. */
async function isDrover({ connection }: Client): Promise<boolean> {
  try {
    await new Client({ ...connection, token: undefined }).text('/drover/v1/identify');
    return false;
  } catch (error) {
    if (!(error instanceof ApiError) || error.status >= 500 || error.status === 429) throw error;
    return /Drover has no route|the request carries no token/.test(error.body);
  }
}

/** Neither end is sent a token until it has shown itself to be what it is taken for. */
export async function connect(session: Session, options: From): Promise<{ nomad: Client; drover: Client }> {
  const nomad = await nomadAt(session, options);
  const drover = destinationOf(session, nomad.connection.address).client;
  if (!(await isDrover(drover)))
    throw new Error(
      `${drover.connection.address.origin} is not a Drover cluster. Name one with --address or DROVER_ADDR`,
    );
  if (await isDrover(nomad).catch(inNomadsName))
    throw new Error(
      `${nomad.connection.address.origin} is a Drover cluster. Copy from it with \`drover operator snapshot\``,
    );
  return { nomad, drover };
}

const ADVICE = {
  token:
    "\nGive Nomad's token in DROVER_FROM_TOKEN or --from-token-file. NOMAD_TOKEN is sent only to the address in NOMAD_ADDR.",
  tls: "\nSee --from-ca-cert and --from-client-cert. Nomad's own TLS variables serve only for the address in NOMAD_ADDR.",
};

/** The command's usual advice on addresses and tokens is about Drover's, and would mislead here. */
export function inNomadsName(error: unknown): never {
  if (!(error instanceof Error)) throw error;
  // Nomad answers 500 to a token that is not a UUID, having tried it as a signed one.
  const isOfToken = error instanceof ApiError && (error.status === 403 || /signed token/.test(error.body));
  const isOfTls = error instanceof ConnectionError && /cert|ssl|tls/i.test(`${error.code} ${error.message}`);
  const advice = isOfToken ? ADVICE.token : isOfTls ? ADVICE.tls : '';
  const message = error.message.replace('a Drover cluster', 'a Nomad cluster');
  throw new Error(`Reading Nomad failed: ${message}${advice}`, { cause: error });
}
