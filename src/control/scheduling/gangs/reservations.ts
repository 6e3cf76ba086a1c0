import { type Reservation, setsRoomAside } from '../../../model/gang.ts';
import type { GangRecords } from '../../../model/gang-promises.ts';
import type { Platform } from '../../../platform/platform.ts';
import { ReservedRoom } from '../../../scheduler/gang/reserved-room.ts';
import { write } from '../../../store/core/access.ts';
import { readReservations } from '../../../store/gangs.ts';
import { putPrompt } from '../../../store/prompts.ts';
import { getReservationCounts } from '../../../store/scheduler-config.ts';

/** A gang that others have passed is among the first few. If it is not, its own timer finds that out. */
const LOOKED_AT = 25;

/** The reservations that count: the first of each pool. */
export async function firstReservations(platform: Platform, pools: Iterable<string>): Promise<Reservation[]> {
  return (await Promise.all([...pools].map((pool) => readReservations(platform, pool, 1))))
    .flat()
    .filter(setsRoomAside);
}

/** For an offer that goes down a line: what is set aside from the job at a place. It reads once, and only if asked. */
export function reservedAhead(platform: Platform): (place: string) => Promise<ReservedRoom> {
  const read = async () => firstReservations(platform, (await getReservationCounts(platform)).keys());
  const rooms = new Map<number, ReservedRoom>();
  let reading: Promise<Reservation[]> | undefined;
  return async (place) => {
    reading ??= read();
    const ahead = (await reading).filter((each) => each.place < place);
    const room = rooms.get(ahead.length) ?? new ReservedRoom(ahead);
    rooms.set(ahead.length, room);
    return room;
  };
}

/** Prompts a gang that has become its pool's first to set room aside, and one that no longer is to let go. */
export async function passOnReservation(platform: Platform, pool: string): Promise<void> {
  for (const [at, each] of (await readReservations(platform, pool, LOOKED_AT)).entries()) {
    if (setsRoomAside(each) !== (at === 0)) await write(platform, [putPrompt(platform, each, { kind: 'again' })]);
  }
}

export async function readGangRecords(platform: Platform): Promise<GangRecords> {
  const counts = await getReservationCounts(platform);
  const lines = await Promise.all([...counts.keys()].map((pool) => readReservations(platform, pool)));
  return { counts, reservations: lines.flat() };
}
