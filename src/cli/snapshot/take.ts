import manifest from '../../../package.json' with { type: 'json' };
import type { Client } from '../../client/client.ts';
import { type Entry, refOf, SnapshotPage } from '../../wire/snapshot.ts';
import { time } from '../output/format.ts';
import { headerOf, type Snapshot } from './file.ts';

/** Far more than a snapshot that fits a file has. The bound ends a server's cycle of page tokens. */
const MAX_PAGES = 10_000;

/** Reads a cluster page by page. Each entry is whole, and as it was at some moment of the reading. */
export async function takeSnapshot(client: Client): Promise<Snapshot> {
  const header = headerOf({
    Release: manifest.version,
    Cluster: client.connection.address.origin,
    Time: time(Date.now()),
  });
  const entries = new Map<string, Entry>();
  let next: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await client.read('/drover/v1/snapshot', SnapshotPage, { query: { next_token: next } });
    for (const entry of page.Entries) entries.set(refOf(entry), entry);
    next = page.Next;
    if (next === undefined) return { header, entries: [...entries.values()] };
  }
  throw new Error(`The snapshot did not end after ${MAX_PAGES} pages`);
}
