import { Reservation, Roster } from '../model/gang.ts';
import type { Platform } from '../platform/platform.ts';
import type { Key, Operation } from '../platform/table.ts';
import { collect, get, iterate } from './core/access.ts';
import { segment } from './core/keys.ts';
import { packedRecord } from './core/record.ts';

const rosterRecord = packedRecord('roster', Roster);
const rosterKey = (id: string): Key => ({ pk: `roster#${segment(id)}`, sk: 'roster' });

export const getRoster = (platform: Platform, id: string) => get(platform, rosterRecord, rosterKey(id));
export const putRoster = (roster: Roster): Operation => ({
  kind: 'put',
  item: rosterRecord.item(rosterKey(roster.id), roster),
});
export const deleteRoster = (id: string): Operation => ({ kind: 'delete', key: rosterKey(id) });

type Position = Pick<Reservation, 'pool' | 'place'>;

/** A job's reservation is written with its head. */
export const reservationRecord = packedRecord('reservation', Reservation);
const line = (pool: string): string => `reservations#${segment(pool)}`;
const reservationKey = ({ pool, place }: Position): Key => ({ pk: line(pool), sk: place });

export const getReservation = (platform: Platform, position: Position) =>
  get(platform, reservationRecord, reservationKey(position));
export const putReservation = (reservation: Reservation): Operation => ({
  kind: 'put',
  item: reservationRecord.item(reservationKey(reservation), reservation),
});
export const deleteReservation = (position: Position): Operation => ({ kind: 'delete', key: reservationKey(position) });

/** A pool's reservations in turn: the first `limit` of them, or all. */
export async function readReservations(platform: Platform, pool: string, limit?: number): Promise<Reservation[]> {
  const items = await collect(iterate(platform, { partition: line(pool), limit }), limit);
  return items.map((item) => reservationRecord.read(item));
}
