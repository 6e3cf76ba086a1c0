import { isDeepStrictEqual } from 'node:util';
import type { Volume } from '../../model/volume.ts';
import type { VolumeProgress, VolumeWait } from '../../model/volume-use.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Operation } from '../../platform/table.ts';
import { write } from '../../store/core/access.ts';
import { deleteTimer, putTimer } from '../../store/timers.ts';
import { putProgress } from '../../store/volume-uses.ts';
import { volumes } from '../../store/volumes.ts';

/** EC2 announces nothing, so a wait is looked at again after a quarter of its length so far, within these bounds. */
const LOOK_AGAIN = { share: 0.25, minMs: 1000, maxMs: 60_000 };

export const pauseAfter = (waitedMs: number): number =>
  Math.min(LOOK_AGAIN.maxMs, Math.max(LOOK_AGAIN.minMs, waitedMs * LOOK_AGAIN.share));

/** One pass over a volume. Each of its writes raises the progress's version, so a pass that is overtaken writes no more. */
export class VolumePass {
  private lookAt: number | undefined;

  constructor(
    readonly platform: Platform,
    readonly volume: Volume,
    public progress: VolumeProgress,
  ) {}

  async save(patch: Partial<VolumeProgress>, operations: readonly Operation[] = []): Promise<void> {
    const next = { ...this.progress, ...patch, version: this.progress.version + 1 };
    await write(this.platform, [putProgress(this.volume, next), volumes.check(this.volume), ...operations]);
    this.progress = next;
  }

  lookAgain(inMs: number): void {
    const at = Math.ceil(this.platform.clock.now() + inMs);
    this.lookAt = Math.min(at, this.lookAt ?? at);
  }

  /** Records what the volume waits for, and sets its one timer. A volume at rest is not written. */
  async conclude(wait: VolumeWait | undefined, announced: number): Promise<void> {
    const { progress, volume } = this;
    const now = this.platform.clock.now();
    const waitingSince = wait && (wait.code === progress.wait?.code ? (progress.waitingSince ?? now) : now);
    if (waitingSince !== undefined) this.lookAgain(pauseAfter(now - waitingSince));
    const timerAt = this.lookAt;
    const isSame = isDeepStrictEqual([wait, announced], [progress.wait, progress.announced]);
    if (isSame && timerAt === undefined && progress.timerAt === undefined) return;
    const owner = { namespace: volume.namespace, volumeId: volume.id };
    const old = progress.timerAt === timerAt ? undefined : progress.timerAt;
    await this.save({ wait, waitingSince, announced, timerAt }, [
      ...(old === undefined ? [] : [deleteTimer({ dueAt: old, owner })]),
      ...(timerAt === undefined ? [] : [putTimer({ dueAt: timerAt, owner })]),
    ]);
  }
}
