import {
  chmodSync,
  closeSync,
  fsync,
  linkSync,
  mkdirSync,
  openSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { readdir, readFile, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import type { StateStore } from '../deps.ts';
import { codeOf, messageOf } from '../log.ts';
import { AllocationRecord, NodeRecord } from '../records.ts';
import { keptRuns } from '../shim/family.ts';
import { isAlive, ownIdentity, readText } from '../shim/processes.ts';
import { allocationRoot, allocationState, RUN_PREFIX } from './layout.ts';
import { removeTree } from './remove-tree.ts';

const Lock = z.object({ pid: z.int(), boot: z.string(), started: z.string() });

/** Only calls that wait for the disk leave this thread: the trip costs more than any of the others. */
async function flush(path: string, text?: string): Promise<void> {
  const descriptor = openSync(path, text === undefined ? 'r' : 'w', 0o600);
  try {
    if (text !== undefined) writeFileSync(descriptor, text);
    await promisify(fsync)(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Replaces a file in one step, so that a crash or a full disk leaves the old record whole. */
async function replace(path: string, record: unknown): Promise<void> {
  await flush(`${path}.new`, JSON.stringify(record));
  await rename(`${path}.new`, path);
  await flush(dirname(path));
}

async function load<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  try {
    return schema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    const isMalformed = error instanceof SyntaxError || error instanceof z.ZodError;
    throw new Error(`cannot read ${path}: ${isMalformed ? 'it is damaged, or from a newer agent' : messageOf(error)}`);
  }
}

function lockHolder(path: string): number | undefined {
  try {
    const holder = Lock.parse(JSON.parse(readText(path)));
    return isAlive(holder) ? holder.pid : undefined;
  } catch {
    return undefined;
  }
}

export class StateFiles implements StateStore {
  readonly dataDir: string;
  private readonly client: string;

  /** Takes the data directory for this process, making it if need be. */
  constructor(path: string) {
    mkdirSync(join(path, 'alloc'), { recursive: true });
    this.dataDir = realpathSync(path);
    this.client = join(this.dataDir, 'client');
    mkdirSync(join(this.client, 'alloc'), { recursive: true, mode: 0o700 });
    // A task can enter its own allocation's directory, and cannot list the others.
    chmodSync(join(this.dataDir, 'alloc'), 0o711);
    this.lock();
  }

  unlock(): void {
    rmSync(join(this.client, 'lock'), { force: true });
  }

  async loadNode(): Promise<NodeRecord | undefined> {
    return load(join(this.client, 'node.json'), NodeRecord).catch((error) => {
      throw new Error(
        `${messageOf(error)}. It holds this node's identity; tasks are untouched. Restore it, or remove it to stop them and join as a new node`,
      );
    });
  }

  saveNode(record: NodeRecord): Promise<void> {
    return replace(join(this.client, 'node.json'), record);
  }

  async loadAllocations(): ReturnType<StateStore['loadAllocations']> {
    const records: AllocationRecord[] = [];
    const damaged = [];
    const directory = join(this.client, 'alloc');
    // A task may be running though all of its files here are gone.
    const running = new Set((await keptRuns(directory)).map((path) => path.split('/')[0] ?? ''));
    const hasRuns = async (allocId: string) => running.has(allocId) || this.hasRuns(allocId);
    for (const allocId of new Set([...(await readdir(directory)), ...running])) {
      if (!z.uuid().safeParse(allocId).success) continue;
      try {
        const record = await load(this.recordPath(allocId), AllocationRecord);
        if (record) records.push(record);
        else if (await hasRuns(allocId)) throw new Error(`${this.recordPath(allocId)} is missing`);
        else await this.removeAllocation(allocId);
      } catch (error) {
        damaged.push({ allocId, problem: messageOf(error), isIdle: !(await hasRuns(allocId).catch(() => true)) });
      }
    }
    return { records, damaged };
  }

  async saveAllocation(record: AllocationRecord): Promise<void> {
    const path = this.recordPath(record.assignment.allocId);
    mkdirSync(dirname(path), { recursive: true });
    await replace(path, record);
  }

  async removeAllocation(allocId: string): Promise<void> {
    await removeTree(allocationRoot(this.dataDir, allocId));
    await rm(join(allocationState(this.dataDir, allocId), 'tasks'), { recursive: true, force: true });
    await rm(allocationState(this.dataDir, allocId), { recursive: true, force: true });
  }

  private recordPath(allocId: string): string {
    return join(allocationState(this.dataDir, allocId), 'record.json');
  }

  private async hasRuns(allocId: string): Promise<boolean> {
    const names = await readdir(allocationState(this.dataDir, allocId), { recursive: true });
    return names.some((name) => name.split('/')[2]?.startsWith(RUN_PREFIX));
  }

  /** Takes the lock. It is made by a link, so that it appears whole or not at all. */
  private lock(): void {
    const path = join(this.client, 'lock');
    const partial = `${path}.${process.pid}`;
    const holder = lockHolder(path);
    if (holder !== undefined) throw new Error(`another agent (process ${holder}) is using ${this.dataDir}`);
    rmSync(path, { force: true });
    try {
      writeFileSync(partial, JSON.stringify(ownIdentity()));
      linkSync(partial, path);
    } catch (error) {
      // On a full disk, an agent without a lock is better than tasks without an agent.
      if (codeOf(error) !== 'ENOSPC') throw new Error(`cannot lock ${this.dataDir}: ${messageOf(error)}`);
    } finally {
      rmSync(partial, { force: true });
    }
  }
}
