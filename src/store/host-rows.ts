import pMap from 'p-map';
import type { Platform } from '../platform/platform.ts';
import { InvalidCall, type Item, type Key, type ReadOptions, Refused } from '../platform/table.ts';
import {
  beatSortKey,
  HOST_PARTITION_PREFIX,
  type HostWrite,
  HostWriteResult,
  hostUpdate,
  INCREMENT_SLOTS,
  incrementsPrefix,
  usageSortKey,
} from '../protocol/host-rows.ts';
import { collect, iterate, patiently, tryWrite, write } from './core/access.ts';
import { exists } from './core/record.ts';

/** The rows that hosts write themselves. They have no kind or format, and may hold anything at all. */

const DELETES_AT_ONCE = 16;

export interface HostRef {
  nodeId: string;
  /** Who IAM says that the host is, if it joined by role. */
  principal?: string | undefined;
}

export const hostPartition = ({ nodeId, principal }: HostRef): string => HOST_PARTITION_PREFIX + (principal ?? nodeId);
const beatKey = (host: HostRef): Key => ({ pk: hostPartition(host), sk: beatSortKey(host.nodeId) });
const usageKey = (host: HostRef): Key => ({ pk: hostPartition(host), sk: usageSortKey(host.nodeId) });

/** Makes a node's beat row anew, whatever it held. Its count is one that the agent has not seen. */
export const openBeat = (platform: Platform, host: HostRef): Promise<void> =>
  write(platform, [{ kind: 'put', item: { ...beatKey(host), summons: platform.clock.now() } }], platform.leases);

/** Has the node's next beat refused. A row that is gone or damaged refuses it anyway. */
export async function countSummons(platform: Platform, host: HostRef): Promise<void> {
  const conditions = [exists('a retired node gets no row')];
  try {
    await tryWrite(
      platform,
      [{ kind: 'update', key: beatKey(host), add: { summons: 1 }, conditions }],
      platform.leases,
    );
  } catch (error) {
    if (!(error instanceof InvalidCall)) throw error;
  }
}

/** When each host says that it last beat. */
export async function readBeats(
  platform: Platform,
  hosts: readonly HostRef[],
  options: ReadOptions,
): Promise<(number | undefined)[]> {
  if (hosts.length === 0) return [];
  const rows = await patiently(platform, () => platform.leases.getMany(hosts.map(beatKey), options));
  return rows.map((row) => (typeof row?.at === 'number' ? row.at : undefined));
}

/** What each host has stored as its usage, with its beat or apart. It may be a moment old. */
export async function readUsageData(
  platform: Platform,
  hosts: readonly HostRef[],
  where: 'beat' | 'apart',
): Promise<unknown[]> {
  if (hosts.length === 0) return [];
  const keys = hosts.map(where === 'beat' ? beatKey : usageKey);
  const rows = await patiently(platform, () => platform.leases.getMany(keys, { eventually: true }));
  return rows.map((row) => row?.data);
}

/** Makes a write for a host that has no way to the table of its own. */
export async function writeForHost(platform: Platform, host: HostRef, asked: HostWrite): Promise<HostWriteResult> {
  try {
    await write(platform, [hostUpdate(hostPartition(host), host.nodeId, asked)], platform.leases);
    return { written: true };
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    return HostWriteResult.parse({ written: false, summons: error.refusals[0]?.found?.summons });
  }
}

function readSlots(platform: Platform, host: HostRef): Promise<Item[]> {
  const range = { prefix: incrementsPrefix(host.nodeId) };
  const query = { partition: hostPartition(host), range, limit: INCREMENT_SLOTS };
  return collect(iterate(platform, query, platform.leases), INCREMENT_SLOTS);
}

/** The increments of the newest round, in order. A round fills the slots from the first, over those of earlier rounds. */
export async function readIncrements(platform: Platform, host: HostRef): Promise<Uint8Array[]> {
  const slots = await readSlots(platform, host);
  return slots.flatMap(({ round, data }) => (round === slots[0]?.round && data instanceof Uint8Array ? [data] : []));
}

export async function deleteHostRows(platform: Platform, host: HostRef): Promise<void> {
  const remove = ({ pk, sk }: Key) => write(platform, [{ kind: 'delete', key: { pk, sk } }], platform.leases);
  await pMap([beatKey(host), usageKey(host), ...(await readSlots(platform, host))], remove, {
    concurrency: DELETES_AT_ONCE,
  });
}
