import type { Roster } from '../../../model/gang.ts';
import type { Platform } from '../../../platform/platform.ts';
import type { RosterRequest } from '../../../protocol/sync.ts';
import { getClaim } from '../../../store/claims.ts';
import { getRoster } from '../../../store/gangs.ts';
import { Rejection } from '../../rejection.ts';

/** A node may read only the rosters of the open gangs that its claims belong to. */
export async function rosterForNode(platform: Platform, { nodeId, allocId }: RosterRequest): Promise<Roster> {
  const gang = (await getClaim(platform, nodeId, allocId))?.gang;
  const roster = gang?.open ? await getRoster(platform, gang.id) : undefined;
  if (!roster) throw new Rejection('notFound', `the node has no claim in an open gang for allocation ${allocId}`);
  return roster;
}
