import { statfs } from 'node:fs/promises';
import os from 'node:os';
import type { HostReading } from '../deps.ts';
import { readText } from '../shim/processes.ts';

/** `os.cpus()` gives the same, but also opens a file for each core to learn its speed. */
function coreTimes(): HostReading['cores'] {
  return [...readText('/proc/stat').matchAll(/^cpu\d+ (.*)$/gm)].map(([, line = '']) => {
    const [user = 0, nice = 0, system = 0, idle = 0, waiting = 0, irq = 0, softIrq = 0] = line.split(' ').map(Number);
    return { user: user + nice, system: system + irq + softIrq, idle: idle + waiting };
  });
}

/** Reads the host, and the disk that holds its data directory. */
export async function measureHost(dataDir: string): Promise<HostReading> {
  const { blocks, bfree, bavail, bsize, files, ffree } = await statfs(dataDir);
  const freeKib = /^MemFree:\s+(\d+)/m.exec(readText('/proc/meminfo'))?.[1];
  return {
    uptimeSeconds: os.uptime(),
    cores: coreTimes(),
    memoryTotal: os.totalmem(),
    memoryAvailable: os.freemem(),
    memoryFree: freeKib ? Number(freeKib) * 1024 : os.freemem(),
    diskSize: blocks * bsize,
    diskUsed: (blocks - bfree) * bsize,
    diskAvailable: bavail * bsize,
    inodesPercent: files > 0 ? 100 * (1 - ffree / files) : 0,
  };
}
