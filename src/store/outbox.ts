import { z } from 'zod';
import { Incident } from '../model/incident.ts';
import type { Platform } from '../platform/platform.ts';
import type { Item, Key, Operation } from '../platform/table.ts';
import { collect, get, iterate, merge, tryWrite } from './core/access.ts';
import { shardOf, shardPartitions, sortable } from './core/keys.ts';
import { equals, openRecord, packedRecord } from './core/record.ts';
import { pendingSince } from './prompts.ts';

/** The outbox holds the incidents that have yet to be told. They are written with other changes, so they are spread. */
const SHARDS = 4;

const Unsent = z.object({ incident: Incident, dueAt: z.number() });
export type Unsent = z.infer<typeof Unsent>;

export const unsentRecord = packedRecord('unsent', Unsent);

const unsentKey = ({ incident: { id }, dueAt }: Unsent): Key => ({
  pk: `outbox#${shardOf(id, SHARDS)}`,
  sk: `${sortable(dueAt)}#${id}`,
});

/** Records an incident. The write has no condition, so it can never hold up the change that it goes with. */
export function putUnsent(incident: Incident, dueAt = incident.at): Operation {
  const key = unsentKey({ incident, dueAt });
  return { kind: 'put', item: unsentRecord.item(key, { incident, dueAt }, pendingSince(key, dueAt)) };
}

export const deleteUnsent = (unsent: Unsent): Operation => ({ kind: 'delete', key: unsentKey(unsent) });

/** The rows that are due, the longest due first. */
export function readDue(platform: Platform, now: number, limit: number): Promise<Item[]> {
  const range = { to: sortable(Math.floor(now) + 1) };
  const shards = shardPartitions('outbox', SHARDS).map((partition) => iterate(platform, { partition, range, limit }));
  return collect(merge(shards, 'sk'), limit);
}

/** One worker at a time is the courier, who empties the outbox. The row is in the leases' table, which has no stream. */
const Courier = z.object({ holder: z.string(), until: z.number() });
type Courier = z.infer<typeof Courier>;

const courierRecord = openRecord('courier', Courier);
const COURIER: Key = { pk: 'courier', sk: 'courier' };

/** False while another worker is the courier. */
export async function becomeCourier(platform: Platform, courier: Courier): Promise<boolean> {
  const conditions = [{ name: 'one courier', attribute: 'until', is: 'atMost', value: platform.clock.now() } as const];
  const put: Operation = { kind: 'put', item: courierRecord.item(COURIER, courier), conditions };
  if (await tryWrite(platform, [put], platform.leases)) return true;
  // The SDK sends a write again if its reply is lost, and the second is then refused.
  return (await get(platform, courierRecord, COURIER, platform.leases))?.holder === courier.holder;
}

export async function resignAsCourier(platform: Platform, { holder }: Courier): Promise<void> {
  const conditions = [equals('one courier', 'holder', holder)];
  await tryWrite(platform, [{ kind: 'delete', key: COURIER, conditions }], platform.leases);
}
