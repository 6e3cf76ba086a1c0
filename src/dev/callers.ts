import type { Socket } from 'node:net';
import { type Admit, GatewayError } from './gateway.ts';
import { canTellPeers, holdersOf, peerOf } from './peer.ts';

const ROOT = 0;
const REMEDY = 'To let others in, start it with --acl and give them tokens';

/** The user of this process, root, and whoever ran `sudo`. */
export function owners({ SUDO_UID = '' } = process.env): Set<number> {
  return new Set([ROOT, process.geteuid?.() ?? ROOT, ...(/^\d+$/.test(SUDO_UID) ? [Number(SUDO_UID)] : [])]);
}

/** Without tokens, any caller can run commands as the owner. So only these users and the cluster's tasks are served. */
export function admitOnly(users: ReadonlySet<number>, isTask: (pid: number) => Promise<boolean>): Admit {
  if (!canTellPeers()) {
    throw new Error('this system has no /proc/net/tcp, so drover dev cannot tell who calls it; start it with --acl');
  }
  const admitted = new WeakSet<Socket>();

  async function check(socket: Socket): Promise<void> {
    const peer = await peerOf(socket);
    if (!peer) throw new GatewayError(403, `drover dev cannot tell which user of this machine is calling. ${REMEDY}`);
    if (users.has(peer.uid)) return;
    for (const pid of await holdersOf(peer)) if (await isTask(pid)) return;
    throw new GatewayError(
      403,
      `drover dev serves only its owner, root and its tasks, not user ${peer.uid}. ${REMEDY}`,
    );
  }

  return async (socket) => {
    if (!admitted.has(socket)) await check(socket);
    admitted.add(socket);
  };
}
