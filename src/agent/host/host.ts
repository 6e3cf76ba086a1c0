import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { lstat, readdir, rename, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { Fingerprint } from '../../model/fingerprint.ts';
import type { Host } from '../deps.ts';
import type { TaskDirectories } from '../drivers/driver.ts';
import type { ConnectionGuard } from '../metadata-bar/connections.ts';
import type { Settings } from '../settings/settings.ts';
import { keptRuns } from '../shim/family.ts';
import { openInside, writeInside } from './confine.ts';
import { makeTaskDirectories, setLogLimits } from './directories.ts';
import { allocationRoot, logTarget, RUN_PREFIX, taskDirectories } from './layout.ts';
import { readLog } from './log-files.ts';
import { measureHost } from './measure.ts';
import { isTaken, probe } from './probes.ts';
import { unmountSecrets } from './secrets.ts';
import { taskFiles } from './task-files.ts';

const MIB = 1024 * 1024;
/** The variables that tasks inherit. It lists what is harmless, since no list of secrets could be complete. */
const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_[A-Z]+)$/;

export function inheritable(env: NodeJS.ProcessEnv, { options }: Settings['client']): Record<string, string> {
  const listed = (option: string, name: string) => options[option]?.split(',').some((each) => each.trim() === name);
  const passes = (name: string) =>
    (INHERITED.test(name) || listed('env.allowlist', name)) && !listed('env.denylist', name);
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value && passes(name) ? [[name, value]] : [])),
  );
}

function markedRuns({ state }: TaskDirectories): string[] {
  mkdirSync(state, { recursive: true });
  return readdirSync(state).flatMap((name) => (name.startsWith(RUN_PREFIX) ? name.slice(RUN_PREFIX.length) : []));
}

/** The ended allocation's tasks may have left links where its directories were. */
async function moveContents(root: string, from: string, to: string): Promise<void> {
  if (!(await lstat(from).catch(() => undefined))?.isDirectory()) return;
  const source = await openInside(root, from);
  try {
    // Names stay bytes, since they need not be UTF-8.
    const at = (directory: string, name: Buffer) => Buffer.concat([Buffer.from(`${directory}/`), name]);
    for (const name of await readdir(source.pinned, 'buffer')) await rename(at(source.pinned, name), at(to, name));
  } finally {
    await source.handle.close();
  }
}

export function localHost(
  settings: Settings,
  dataDir: string,
  fingerprint: () => Fingerprint,
  connections: ConnectionGuard,
): Host {
  const { client } = settings;
  return {
    environment: inheritable(process.env, client),
    fingerprint: async () => fingerprint(),
    directories: (allocId, task) => taskDirectories(dataDir, allocId, task),
    files: taskFiles,
    isTaken,
    measure: () => measureHost(dataDir),
    probe: (request) => probe(request, connections),

    async prepare(directories, { MaxFileSizeMB, MaxFiles }) {
      makeTaskDirectories(directories);
      setLogLimits(logTarget(directories), MaxFileSizeMB * MIB, MaxFiles);
    },

    writePayload: ({ root, local }, file, payload) =>
      writeInside(root, join(local, file), Buffer.from(payload, 'base64')),

    async inherit(from, to) {
      await moveContents(from.root, join(from.shared, 'data'), join(to.shared, 'data'));
      await moveContents(from.root, from.local, to.local);
    },

    // What cannot be unmounted now is unmounted, or reported, when the allocation is collected.
    discardSecrets: (allocId) => unmountSecrets(allocationRoot(dataDir, allocId)).catch(() => undefined),

    async markRun(directories, runId) {
      const path = (id: string) => join(directories.state, RUN_PREFIX + id);
      for (const old of markedRuns(directories)) rmSync(path(old), { recursive: true, force: true });
      if (runId) mkdirSync(path(runId));
    },

    markedRun: async (directories) =>
      markedRuns(directories)[0] ?? (await keptRuns(directories.state))[0]?.slice(RUN_PREFIX.length),

    async stderrTail(directories, maxBytes) {
      const { data } = await readLog(logTarget(directories), 'stderr', { origin: 'end', offset: maxBytes }, maxBytes);
      return data.toString();
    },

    async isDiskFull() {
      const { blocks, bfree, bavail, files, ffree } = await statfs(dataDir);
      const used = blocks - bfree;
      return (
        (100 * used) / (used + bavail) > client.gc_disk_usage_threshold ||
        100 * (1 - ffree / files) > client.gc_inode_usage_threshold
      );
    },
  };
}
