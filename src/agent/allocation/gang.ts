import type { Assignment } from '../../model/assignment.ts';
import type { Roster } from '../../model/gang.ts';
import { messageOf } from '../log.ts';
import type { AllocationRecord } from '../records.ts';
import type { TaskOwner } from '../task/runner.ts';
import { backOff } from '../waits.ts';

const MAX_RETRY_MS = 5000;

export interface MemberOwner extends Pick<TaskOwner, 'waits' | 'changed'> {
  readonly record: AllocationRecord;
  latestClaim(): Assignment;
  waitFor(reason: string | undefined): void;
}

/** Holds an allocation back until its whole gang can start. */
export class GangMember {
  /** Whether nothing but the rest of its gang keeps the allocation from starting. */
  isReady = false;

  constructor(
    private readonly owner: MemberOwner,
    private readonly fetchRoster: () => Promise<Roster>,
  ) {}

  /** Returns once the record has the gang's roster, or the allocation is ending. */
  async awaitPeers(): Promise<void> {
    const { owner } = this;
    const { record, waits } = owner;
    const isEnding = () => record.ending !== undefined;
    const isOpen = () => owner.latestClaim().gang?.open === true;
    if (record.roster || isEnding()) return;
    this.isReady = true;
    if (!isOpen()) owner.waitFor('waiting for the rest of its gang to be ready');
    await waits.until(() => isEnding() || isOpen());
    this.isReady = false;
    for (let failures = 0; !isEnding() && !record.roster; failures++) {
      try {
        record.roster = await this.fetchRoster();
      } catch (error) {
        owner.waitFor(`cannot fetch the addresses of its gang: ${messageOf(error)}`);
        await waits.until(isEnding, backOff(failures, MAX_RETRY_MS));
      }
    }
    owner.waitFor(undefined);
  }
}
