import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import type { Key } from '../platform/table.ts';
import { CENSUS_PREFIX } from '../platform/topology.ts';
import { get, tryWrite } from './core/access.ts';
import { equals, isNew, openRecord } from './core/record.ts';

/** The last census lies in the bucket, and a row of the leases' table says when the next may be taken. */

/** A census is only a cache, so a release that changes its shape raises this, and reads none of another's. */
const BLOB = `${CENSUS_PREFIX}1`;
const GZIP_LEVEL = 1;

const CensusTurn = z.object({
  startedAt: z.number(),
  revision: z.string(),
  /** The time up to which the allowance of censuses has been spent. */
  spentTo: z.number(),
});
export type CensusTurn = z.infer<typeof CensusTurn>;

const turnRecord = openRecord('census-turn', CensusTurn);
const KEY: Key = { pk: 'census', sk: 'census' };

export const getCensusTurn = (platform: Platform) => get(platform, turnRecord, KEY, platform.leases);

/** False if another caller has taken the turn since it was read. */
export function takeCensusTurn(platform: Platform, read: CensusTurn | undefined, next: CensusTurn): Promise<boolean> {
  const name = 'one caller counts for all';
  const conditions = [read ? equals(name, 'spentTo', read.spentTo) : isNew(name)];
  return tryWrite(platform, [{ kind: 'put', item: turnRecord.item(KEY, next), conditions }], platform.leases);
}

export const putCensus = ({ blobs }: Platform, census: object): Promise<void> =>
  blobs.put(BLOB, gzipSync(JSON.stringify(census), { level: GZIP_LEVEL }));

/** Undefined if there is none, or it is damaged: the next one replaces it. */
export async function getCensus({ blobs, log }: Platform): Promise<unknown> {
  const data = await blobs.get(BLOB);
  try {
    return data && JSON.parse(gunzipSync(data).toString());
  } catch (error) {
    return void log.warn('the stored census cannot be read', { error });
  }
}
