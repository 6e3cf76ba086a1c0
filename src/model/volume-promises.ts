import type { Claim } from './allocation.ts';
import { shortId } from './short-id.ts';
import type { Volume } from './volume.ts';
import { conflicts, type VolumeLedger, type VolumeProgress, type VolumeUse } from './volume-use.ts';

/** What must hold of volumes between any two writes, checked against the claims. */

export interface VolumeRecords {
  volume: Volume;
  ledger: VolumeLedger | undefined;
  progress: VolumeProgress;
  uses: readonly VolumeUse[];
}

type Found = Generator<['booking' | 'overlap' | 'numbers', string]>;

const heldIn = (claim: Claim | undefined, id: string) =>
  claim?.volumes?.find(({ source, revoked }) => source === id && !revoked);

function* checkVolume({ volume, ledger, progress, uses }: VolumeRecords, claims: ReadonlyMap<string, Claim>): Found {
  const name = `volume ${volume.id} of namespace ${volume.namespace}`;
  const guarded = uses.filter((use) => use.guarded);
  if ((ledger?.uses ?? 0) !== uses.length || (ledger?.guarded ?? 0) !== guarded.length)
    yield ['numbers', `${name} has a ledger of ${JSON.stringify(ledger)} and ${uses.length} uses`];
  if ((ledger?.open === volume.token) !== (volume.state === 'ready'))
    yield ['booking', `${name} and its ledger disagree on its state`];

  const granted: VolumeUse[] = [];
  for (const use of uses) {
    const held = heldIn(claims.get(use.allocId), volume.id);
    const user = `allocation ${shortId(use.allocId)}`;
    if (!held && !use.lost) yield ['numbers', `${name} is held by ${user}, which has no claim on it`];
    if (held?.mayFormat && !volume.mayFormat) yield ['overlap', `${user} may format ${name}, which may hold data`];
    if (!held?.attached && !use.lost) continue;
    granted.push(use);
    const { attachment } = progress;
    if (volume.provider === 'ebs' && (attachment?.nodeId !== use.nodeId || attachment.leaving))
      yield ['overlap', `${name} is granted to ${user}, and is not being kept on its node`];
  }
  for (const use of granted.filter((each) => each.guarded)) {
    const rival = granted.find((other) => other !== use && conflicts(use, other));
    if (rival) yield ['booking', `${name} is granted to both ${shortId(use.allocId)} and ${shortId(rival.allocId)}`];
  }
}

export function* checkVolumes(volumes: readonly VolumeRecords[], claims: ReadonlyMap<string, Claim>): Found {
  for (const records of volumes) yield* checkVolume(records, claims);
  const used = new Set(volumes.flatMap(({ volume, uses }) => uses.map(({ allocId }) => `${allocId} ${volume.id}`)));
  for (const { allocId, volumes: held = [] } of claims.values()) {
    for (const { source, revoked } of held) {
      if (!revoked && !used.has(`${allocId} ${source}`))
        yield ['overlap', `allocation ${shortId(allocId)} has a claim on volume ${source}, which is free for others`];
    }
  }
}
