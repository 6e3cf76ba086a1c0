import { Allocation, FileEntry, isLive } from '../wire/allocation.ts';
import type { Client, Query } from './client.ts';
import { unlessMissing } from './errors.ts';
import { type Chunk, readFrames } from './frames.ts';
import { RETRY } from './retry.ts';
import { route } from './route.ts';
/** A log or a file, which may still be growing. */
export interface Source {
  /** Reads from an offset to the present end. */
  from(offset: number): AsyncIterable<Chunk>;
  /** Reads at most this many of the last bytes. */
  last(bytes: number): AsyncIterable<Chunk>;
  /** Reads from an offset, for as long as the server keeps the reply open. */
  follow(offset: number): AsyncIterable<Chunk>;
  /** Whether nothing more will be written. */
  ended(): Promise<boolean>;
}

/** Whether the allocation, or the one task, will write nothing more. */
async function isFinished(client: Client, id: string, task?: string): Promise<boolean> {
  const now = await client.read(route`/v1/allocation/${id}`, Allocation, { retry: RETRY.patient }).catch(unlessMissing);
  if (!now || !(isLive(now) || now.ClientStatus === 'unknown')) return true;
  return task !== undefined && now.TaskStates.get(task)?.State === 'dead';
}

export const statFile = (client: Client, id: string, path: string) =>
  client.get(route`/v1/client/fs/stat/${id}`, FileEntry, { query: { path } });

export function logSource(client: Client, id: string, task: string, type: string): Source {
  const open = (query: Query) => readFrames(client.stream(route`/v1/client/fs/logs/${id}`, { task, type, ...query }));
  return {
    from: (offset) => open({ origin: 'start', offset, follow: false }),
    last: (bytes) => open({ origin: 'end', offset: bytes, follow: false }),
    follow: (offset) => open({ origin: 'start', offset, follow: true }),
    ended: () => isFinished(client, id, task),
  };
}

export function fileSource(client: Client, id: string, path: string): Source {
  async function* from(start: number) {
    let offset = start;
    for await (const data of client.stream(route`/v1/client/fs/readat/${id}`, { path, offset, limit: -1 })) {
      offset += data.length;
      yield { data, offset };
    }
  }
  return {
    from,
    async *last(count) {
      yield* from(Math.max((await statFile(client, id, path)).value.Size - count, 0));
    },
    follow: (offset) => readFrames(client.stream(route`/v1/client/fs/stream/${id}`, { path, origin: 'start', offset })),
    ended: () => isFinished(client, id),
  };
}
