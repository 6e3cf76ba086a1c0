import type { Platform } from '../../platform/platform.ts';
import { type CensusTurn, getCensus, getCensusTurn, putCensus, takeCensusTurn } from '../../store/census.ts';
import { perWorker } from '../../store/core/per-worker.ts';
import { watchFamilies } from '../../store/families.ts';
import { Rejection } from '../rejection.ts';
import { type Census, takeCensus } from './census.ts';

/** All callers share one census, so their number and their haste do not multiply what counting costs. */

/** In the long run one census is taken in this time, at most. A scrape every 30 s always gets a new one. */
export const CENSUS_EVERY_MS = 25_000;
/** So many more may be taken at once after a quiet time, so that a person sees a change as soon as it is made. */
export const SPARE_CENSUSES = 12;
/** While no record changes, hosts have little new to say within this. */
const QUIET_MS = 5000;
/** While the next census is being taken, callers are given the last, unless it is older than this. */
const MAX_AGE_MS = 90_000;
/** Then they wait for it, within the 10 s that Prometheus allows a scrape. */
const WAIT = { polls: 8, pauseMs: 1000 };

const remembered = perWorker((): { census?: Census } => ({}));

/** The newest census. The bucket is read only if a turn has begun since the one that this worker holds. */
async function lastCensus(platform: Platform, turn: CensusTurn | undefined): Promise<Census | undefined> {
  const memory = remembered(platform);
  if (!turn) return undefined;
  if (!memory.census || memory.census.at < turn.startedAt) {
    memory.census = ((await getCensus(platform)) as Census | undefined) ?? memory.census;
  }
  return memory.census;
}

/** Takes a census if one is wanted, the allowance has room, and no other caller is quicker. */
async function renewed(platform: Platform, turn: CensusTurn | undefined): Promise<Census | undefined> {
  const startedAt = platform.clock.now();
  if (turn && turn.spentTo > startedAt + SPARE_CENSUSES * CENSUS_EVERY_MS) return undefined;
  const revision = await watchFamilies(platform, ['jobs', 'nodes']);
  if (turn?.revision === revision && startedAt - turn.startedAt < QUIET_MS) return undefined;
  const spentTo = Math.max(startedAt, turn?.spentTo ?? 0) + CENSUS_EVERY_MS;
  if (!(await takeCensusTurn(platform, turn, { startedAt, revision, spentTo }))) return undefined;
  const census = await takeCensus(platform, revision, await lastCensus(platform, turn));
  await putCensus(platform, census);
  remembered(platform).census = census;
  return census;
}

export async function currentCensus(platform: Platform): Promise<Census> {
  const { clock } = platform;
  const turn = await getCensusTurn(platform);
  const taken = await renewed(platform, turn);
  if (taken) return taken;
  for (let poll = 0; poll <= WAIT.polls; poll++) {
    if (poll > 0) await clock.sleep(WAIT.pauseMs);
    const last = await lastCensus(platform, (poll === 0 && turn) || (await getCensusTurn(platform)));
    if (last && clock.now() - last.at <= MAX_AGE_MS) return last;
  }
  throw new Rejection('unavailable', 'another call is still counting the cluster; try again');
}
