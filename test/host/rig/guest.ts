import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Daemon } from '../../support/processes.ts';

/** The two ends of the link that run.sh makes. */
export const LINK = { test: '10.0.0.1', guest: '10.0.0.2' };
const COMMAND_PORT = 7000;
const KEEP_ALIVE_MS = 5000;
/** The processor is emulated, and may share a core with other suites. */
export const SLOW = { timeout: 400_000, interval: 500 };

const KERNEL_ARGUMENTS = [
  ...['root=/dev/nvme0n1', 'rw', 'console=ttyS0', 'quiet', 'net.ifnames=0'],
  // Docker would want AppArmor's programs, which Amazon Linux does without.
  'apparmor=0',
  // A busy machine can make the emulated timers look broken.
  ...['no_timer_check', 'tsc=reliable'],
  // QEMU translates code anew for each address that it is loaded at, and the rest only slow an emulator down.
  ...['norandmaps', 'nokaslr', 'mitigations=off', 'init_on_alloc=0', 'audit=0', 'cryptomgr.notests'],
];

/** Writes go to a temporary copy of the disk, which lasts through reboots for as long as QEMU runs. */
export function startQemu(image: string, directory: string): Daemon {
  const command = [
    ...['qemu-system-x86_64', '-accel', 'tcg', '-m', '2048', '-nodefaults', '-display', 'none', '-serial', 'stdio'],
    ...['-kernel', join(image, 'kernel'), '-append', KERNEL_ARGUMENTS.join(' ')],
    ...['-drive', `id=disk,if=none,format=raw,snapshot=on,file=${join(image, 'disk')}`],
    ...['-device', 'nvme,drive=disk,serial=vol00000000000000000', '-device', 'virtio-rng-pci'],
    ...['-netdev', 'tap,id=link,ifname=tap0,script=no,downscript=no', '-device', 'virtio-net-pci,netdev=link,romfile='],
    ...['-monitor', `unix:${join(directory, 'monitor')},server=on,wait=off`],
  ];
  return new Daemon(command, { cwd: directory }).start();
}

/** Gives QEMU's monitor one command, and waits for the prompt that follows it. */
export async function monitor(directory: string, command: string): Promise<void> {
  const socket = connect(join(directory, 'monitor'));
  socket.write(`${command}\n`);
  let heard = '';
  for await (const chunk of socket) {
    heard += chunk;
    if (heard.split('(qemu) ').length > 2) return;
  }
}

/** Runs a Bash script in the guest, as root and with `-e`. */
export async function attempt(script: string) {
  // A guest that goes down closes no connection. It resets one that is probed after its return.
  const keepAlive = { keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
  const signal = AbortSignal.timeout(SLOW.timeout);
  const socket = connect({ host: LINK.guest, port: COMMAND_PORT, signal, ...keepAlive });
  await once(socket, 'connect');
  const reply = await buffer(socket.end(script));
  const [head, code, size] = /^(\d+) (\d+)\n/.exec(reply.toString()) ?? [];
  if (!head) throw new Error(`the guest did not finish: ${script}`);
  const end = head.length + Number(size);
  return { code: Number(code), stdout: reply.toString('utf8', head.length, end), stderr: reply.toString('utf8', end) };
}

/** What a script prints, trimmed. Throws unless it succeeds. */
export async function shell(script: string): Promise<string> {
  const { code, stdout, stderr } = await attempt(script);
  if (code !== 0) throw new Error(`exit code ${code} in the guest from: ${script}\n${stdout}${stderr}`);
  return stdout.trim();
}

/** Waits until the guest answers in another boot than `previous`, and gives that boot's ID. */
export async function awaitBoot(previous?: string): Promise<string> {
  for (const deadline = Date.now() + SLOW.timeout; Date.now() < deadline; await sleep(SLOW.interval)) {
    const boot = await shell('cat /proc/sys/kernel/random/boot_id').catch(() => previous);
    if (boot !== previous) return boot;
  }
  throw new Error('the guest did not boot');
}
