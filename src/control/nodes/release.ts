import type { Claim } from '../../model/allocation.ts';
import { total } from '../../model/amounts.ts';
import type { Platform } from '../../platform/platform.ts';
import { LIMITS, type Operation, Refused } from '../../platform/table.ts';
import { updateReported } from '../../store/allocations.ts';
import { deleteClaim, readClaims } from '../../store/claims.ts';
import { HalfVisible, untilFresh, write } from '../../store/core/access.ts';
import { jobKey } from '../../store/core/keys.ts';
import { getLedgers, lowerLedger, MAX_RESOURCES_PER_UPDATE } from '../../store/ledgers.ts';
import { putPrompt } from '../../store/prompts.ts';
import { deleteServices, withNotice } from '../../store/services.ts';
import { type Ending, runsOfEndings } from '../history/allocation-runs.ts';
import { OPERATIONS_PER_VOLUME, releaseVolumes } from '../volumes/claims.ts';

export interface EndedClaim extends Ending {
  /** The node was retired without its agent's word, so the processes may still run. */
  unconfirmed?: boolean;
}

/** A claim with more names could never be released: its transaction has the ledger and five other rows besides. */
export const MAX_SERVICE_NAMES = LIMITS.transactionOperations - 6;

/** How many operations one release takes: the allocation, its run, its claim, perhaps its job's prompt, and its services with their notice. */
const operationsFor = ({ claim }: EndedClaim): number =>
  4 +
  (claim.volumes?.length ?? 0) * OPERATIONS_PER_VOLUME +
  (claim.services?.names.length ? claim.services.names.length + 1 : 0);

function* inTransactions(endings: readonly EndedClaim[]): Generator<EndedClaim[]> {
  let batch: EndedClaim[] = [];
  for (const ending of endings) {
    const grown = [...batch, ending];
    const operations = grown.reduce((sum, each) => sum + operationsFor(each), 1);
    const resources = new Set(grown.flatMap(({ claim }) => Object.keys(claim.holds))).size;
    const full =
      batch.length > 0 && (operations > LIMITS.transactionOperations || resources > MAX_RESOURCES_PER_UPDATE);
    if (full) yield batch;
    batch = full ? [ending] : grown;
  }
  if (batch.length > 0) yield batch;
}

async function releaseTogether(platform: Platform, nodeId: string, endings: EndedClaim[]): Promise<void> {
  const [ledger] = await getLedgers(platform, [nodeId]);
  if (!ledger || endings.length === 0) return;
  const endedAt = platform.clock.now();
  const operations: Operation[] = [lowerLedger(ledger, total(endings.map(({ claim }) => claim.holds)))];
  const jobs = new Map<string, { job: Claim; allocIds: string[] }>();
  for (const { claim, report } of endings) {
    const ended = updateReported(claim, claim.allocId, { report, endedAt, recorded: true });
    operations.push(ended, deleteClaim(nodeId, claim));
    const allocIds = [...(jobs.get(jobKey(claim))?.allocIds ?? []), claim.allocId];
    jobs.set(jobKey(claim), { job: claim, allocIds });
  }
  for (const { job, allocIds } of jobs.values()) {
    operations.push(putPrompt(platform, job, { kind: 'ended', nodeId, allocIds }));
  }
  for (const namespace of new Set(endings.map(({ claim }) => claim.namespace))) {
    const claims = endings.flatMap(({ claim }) => (claim.namespace === namespace ? claim : []));
    const names = claims.flatMap(({ services }) => services?.names ?? []);
    operations.push(
      ...withNotice(
        platform,
        namespace,
        names,
        claims.flatMap((claim) => deleteServices(claim)),
      ),
    );
  }
  const runs = await runsOfEndings(platform, endings, endedAt);
  await write(platform, [...operations, ...runs, ...releaseVolumes(platform, endings)]);
}

/** The only way that room comes free: the end is recorded, the claim deleted and the ledger lowered, all at once. */
export async function release(platform: Platform, nodeId: string, endings: readonly EndedClaim[]): Promise<void> {
  for (let batch of inTransactions(endings)) {
    await untilFresh(platform, async () => {
      try {
        await releaseTogether(platform, nodeId, batch);
      } catch (error) {
        if (error instanceof Refused || error instanceof HalfVisible) {
          const claims = new Map((await readClaims(platform, nodeId)).map((claim) => [claim.allocId, claim]));
          batch = batch.flatMap((ending) => {
            const claim = claims.get(ending.claim.allocId);
            return claim ? [{ ...ending, claim }] : [];
          });
        }
        throw error;
      }
    });
  }
}
