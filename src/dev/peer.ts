import { existsSync, readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';
import { openedAs } from '../agent/shim/processes.ts';
import { scan } from '../agent/shim/scan.ts';

/** Who is at the other end of a loopback connection, as Linux's tables of sockets tell it. */

/** A client with an IPv6 socket reaches an IPv4 address by its mapped form, and is listed in the second table. */
const TABLES = [
  { path: '/proc/net/tcp', prefix: [] },
  { path: '/proc/net/tcp6', prefix: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff] },
] as const;
/** A table is read a page at a time, so a row can be skipped when others close meanwhile. */
const MAX_READS = 4;

export interface Peer {
  uid: number;
  inode: string;
}

type Ends = Pick<Socket, 'localAddress' | 'localPort' | 'remoteAddress' | 'remotePort'>;

export const canTellPeers = (): boolean => existsSync(TABLES[0].path);

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function printed(prefix: readonly number[], address: string, port: number): string {
  const bytes = Buffer.from([...prefix, ...address.split('.').map(Number)]);
  if (endianness() === 'LE') bytes.swap32();
  return `${bytes.toString('hex')}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
}

function peerIn(table: string, ends: string): Peer | undefined {
  for (const [row] of table.matchAll(new RegExp(`${ends} .*`, 'g'))) {
    const [uid, , inode] = row.split(/\s+/).slice(6);
    // A socket that has been closed lingers with no inode, and is listed as root's whoever made it.
    if (inode && inode !== '0') return { uid: Number(uid), inode };
  }
  return undefined;
}

/** The client's socket of a connection over IPv4. Undefined if it is closed, or is not on this machine. */
export async function peerOf({ localAddress, localPort, remoteAddress, remotePort }: Ends): Promise<Peer | undefined> {
  if (!localAddress || !localPort || !remoteAddress || !remotePort) return undefined;
  for (let read = 0; read < MAX_READS; read++) {
    for (const { path, prefix } of TABLES) {
      const ends = `${printed(prefix, remoteAddress, remotePort)} ${printed(prefix, localAddress, localPort)}`;
      const peer = peerIn(await readFile(path, 'latin1').catch(() => ''), ends);
      if (peer) return peer;
    }
  }
  return undefined;
}

function descriptorsOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/fd`).map(Number);
  } catch {
    return [];
  }
}

/** The processes that have a socket open. Only root sees those of other users. */
export async function holdersOf({ inode }: Peer): Promise<number[]> {
  const holds = (pid: number) => descriptorsOf(pid).some((each) => openedAs(pid, each) === `socket:[${inode}]`);
  return (await scan()).all.map(({ pid }) => pid).filter(holds);
}
