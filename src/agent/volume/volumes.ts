import type { Assignment } from '../../model/assignment.ts';
import { DRIVER_KINDS } from '../../model/drivers/list.ts';
import type { Report } from '../../model/report.ts';
import { MAX_VOLUME_FAULT, type VolumeFaultCode, type VolumeReport } from '../../model/volume-mount.ts';
import type { AdmissionOwner } from '../allocation/admission.ts';
import { isMain, isPoststop } from '../allocation/lifecycle.ts';
import { PermanentError } from '../drivers/driver.ts';
import { messageOf } from '../log.ts';
import { backOff } from '../waits.ts';
import { type Mounter, VolumeError, type VolumeOwner, type VolumeUse } from './mounter.ts';

const MAX_RETRY_MS = 5000;
/** A device shows some moments after EC2 calls it attached, which is no fault worth telling of. */
const DEVICE_GRACE_MS = 5000;
/** After so long, the allocation fails, so that its `reschedule` block can try another host. */
const MAX_FAILING_MS = 180_000;
/** No second try changes what a device holds. */
const HOPELESS: readonly VolumeFaultCode[] = ['blank', 'other-content'];

/** What the volumes need of their allocation. */
export interface VolumesOwner extends Omit<AdmissionOwner, 'volumes'> {
  /** The claim as last listed, or else as recorded. */
  latestClaim(): Assignment;
}

type Progress = Omit<VolumeReport, 'name'>;

const refuse = () => Promise.reject(new VolumeError('mount', 'this node cannot mount volumes; see its settings'));
/** For a node whose settings have changed under a claim. It does not know that nothing is mounted, so it never says so. */
const UNABLE: Mounter = { find: refuse, isBlank: refuse, format: refuse, mount: refuse, unmount: refuse };

/** Takes an allocation's volumes from their grant to their unmounting. It trusts no memory of a mount, and asks the host. */
export class AllocationVolumes {
  /** Where each volume is mounted, by its label. */
  readonly paths = new Map<string, string>();
  private readonly progress = new Map<string, Progress>();
  private working: Promise<unknown> = Promise.resolve();
  private isClosing = false;
  /** The volumes as the first claim named them. A later claim that leaves one out does not excuse its unmounting. */
  private readonly first: VolumeUse[];

  constructor(
    private readonly owner: VolumesOwner,
    private readonly mounter: Mounter = UNABLE,
  ) {
    const { allocId, volumes = [] } = owner.record.assignment;
    this.first = volumes.map((volume) => ({ ...volume, allocId }));
    const state = owner.record.endedAt === undefined ? 'waiting' : 'unmounted';
    for (const { name } of volumes) this.progress.set(name, { state });
  }

  get isRevoked(): boolean {
    return this.uses().some(({ revoked }) => revoked);
  }

  /** A volume that cannot be unmounted is why an allocation without tasks has not ended, so it takes the description. */
  report(): Pick<Report, 'volumes' | 'description'> {
    const volumes = [...this.progress].map(([name, progress]) => ({ name, ...progress }));
    const stuck = volumes.find(({ fault }) => fault?.code === 'unmount');
    return { volumes, ...(stuck && { description: `Stopping: volume "${stuck.name}": ${stuck.fault?.message}` }) };
  }

  /** Called before each run. A task that found a bare mount point would write to the host's own disk. */
  async verify(): Promise<void> {
    for (const use of this.uses()) {
      if (!(await this.mounter.find(use))) throw new PermanentError(`volume "${use.source}" is no longer mounted`);
    }
  }

  /** Why no task may start. */
  obstacle(): string | undefined {
    for (const { name, source, attached, revoked } of this.uses()) {
      const { state, fault } = this.progress.get(name) ?? {};
      if (revoked) return `volume "${source}" was taken away`;
      if (state === 'mounted') continue;
      if (fault) return `volume "${source}": ${fault.message}`;
      if (state === 'formatted') return `waiting for the control plane to record that volume "${source}" is formatted`;
      return `waiting for volume "${source}" to be ${attached ? 'mounted' : 'attached'}`;
    }
    return undefined;
  }

  /** Mounts each volume as soon as it may. */
  open(): void {
    this.working = Promise.all([...this.first.map((use) => this.bringUp(use)), this.awaitRevocation()]);
  }

  /** Retries without a bound: the end of the allocation lets the volume be detached, which must not cut off a write. */
  async close(): Promise<void> {
    const { waits } = this.owner;
    this.isClosing = true;
    waits.notify();
    await this.working;
    const takeDown = async (use: VolumeUse) => {
      for (let failures = 0; ; failures++) {
        try {
          await waits.unlessHalted();
          await this.mounter.unmount(this.latest(use));
          return this.note(use, { state: 'unmounted' });
        } catch (error) {
          const message = `cannot unmount yet, and will keep trying: ${messageOf(error)}`;
          if (failures === 0) this.owner.warn(`volume "${use.source}": ${message}`);
          this.fail(use, 'unmount', message);
          await waits.sleep(backOff(failures, MAX_RETRY_MS));
        }
      }
    };
    await Promise.all(this.first.map(takeDown));
  }

  private uses(): VolumeUse[] {
    return this.first.map((use) => this.latest(use));
  }

  private latest(use: VolumeUse): VolumeUse {
    const listed = this.owner.latestClaim().volumes?.find(({ name }) => name === use.name);
    const externalId = listed?.externalId ?? use.externalId;
    return { ...(listed ?? { ...use, attached: false }), externalId, allocId: use.allocId };
  }

  private note({ name }: VolumeUse, progress: Progress): void {
    this.progress.set(name, progress);
    this.owner.changed();
  }

  private fail(use: VolumeUse, code: VolumeFaultCode, message: string): void {
    this.note(use, { state: 'failed', fault: { code, message: message.slice(0, MAX_VOLUME_FAULT) } });
  }

  private async bringUp(first: VolumeUse): Promise<void> {
    const { owner } = this;
    const { record, waits, deps } = owner;
    let failingSince: number | undefined;
    for (let failures = 0; !this.isClosing; failures++) {
      try {
        const path = (await this.mounter.find(this.latest(first))) ?? (await this.mountOnceGranted(first));
        if (!path) return this.skipPoststop(first);
        this.paths.set(first.name, path);
        return this.note(first, { state: 'mounted' });
      } catch (error) {
        const code = error instanceof VolumeError ? error.code : 'mount';
        failingSince ??= deps.clock.now();
        const failingMs = deps.clock.now() - failingSince;
        if (code !== 'no-device' || failingMs >= DEVICE_GRACE_MS) this.fail(first, code, messageOf(error));
        if (record.ending) return this.skipPoststop(first);
        if (HOPELESS.includes(code) || failingMs >= MAX_FAILING_MS) {
          const description = `Cannot mount volume "${first.source}": ${messageOf(error)}`;
          owner.tell('Setup Failure', description);
          owner.end({ cause: 'failed', description });
          return this.skipPoststop(first);
        }
        await waits.until(() => record.ending !== undefined, backOff(failures, MAX_RETRY_MS));
      }
    }
  }

  /** Undefined if the allocation ends first. After a reboot, it waits until a sync has confirmed the grant. */
  private async mountOnceGranted(first: VolumeUse): Promise<string | undefined> {
    const { owner } = this;
    const { record, waits } = owner;
    const use = () => this.latest(first);
    const isGranted = () => owner.isConfirmed() && use().attached === true && !use().revoked;
    const hasPoststop = () =>
      record.startedAt !== undefined && owner.tasks.some((each) => isPoststop(each) && !each.isDead);
    // An allocation that is lost has only its own word for its claim.
    const isWanted = () => !this.isClosing && (!record.ending || (record.ending.cause !== 'lost' && hasPoststop()));
    const awaitGrant = async (also: () => boolean) => {
      const isDecided = () => !isWanted() || (isGranted() && also()) || (!!record.ending && owner.isConfirmed());
      await waits.until(isDecided);
      return isWanted() && isGranted() && also();
    };

    if (!(await awaitGrant(() => true))) return undefined;
    if (use().mayFormat) {
      await this.format(use());
      this.note(first, { state: 'formatted' });
    }
    // A restarted agent unmounts only for an allocation that it has a record of.
    await this.save('mount');
    if (!(await awaitGrant(() => !use().mayFormat))) return undefined;
    const path = await this.mounter.mount(use(), this.ownerOf(use()));
    owner.tell('Task Setup', `Mounted volume "${first.source}"`);
    return path;
  }

  /** A device that is not blank is formatted only to finish what this very allocation began. */
  private async format(use: VolumeUse): Promise<void> {
    const { record } = this.owner;
    const others = () => record.formatting?.filter((name) => name !== use.name) ?? [];
    if (record.formatting?.includes(use.name) || (await this.mounter.isBlank(use))) {
      record.formatting = [...others(), use.name];
      await this.save('format');
      await this.mounter.format(use);
      this.owner.tell('Task Setup', `Formatted the new volume "${use.source}"`);
    }
    record.formatting = others().length > 0 ? others() : undefined;
    await this.save('format');
  }

  private async save(step: VolumeFaultCode): Promise<void> {
    if (!(await this.owner.save())) throw new VolumeError(step, 'the agent cannot write its state; is its disk full?');
  }

  /** The user of the task that most likely writes: a main task before the others. */
  private ownerOf({ name, readOnly }: VolumeUse): VolumeOwner | undefined {
    const { tasks, deps } = this.owner;
    const isOnHost = (driver: string) => deps.drivers.get(driver)?.filesystem === 'host';
    const mounting = tasks.filter(({ task }) =>
      task.VolumeMounts.some((each) => each.Volume === name && !each.ReadOnly),
    );
    const writers = mounting.length > 0 ? mounting : tasks.filter(({ task }) => isOnHost(task.Driver));
    const { task } = writers.find(isMain) ?? writers[0] ?? {};
    const defaultUser = task && DRIVER_KINDS.get(task.Driver)?.defaultUser;
    const user = task?.User || defaultUser;
    if (readOnly || !task || !user) return undefined;
    return { user, isOfImage: !isOnHost(task.Driver) && !defaultUser };
  }

  /** An ending allocation does not wait for a volume, and runs nothing without it. */
  private skipPoststop({ source }: VolumeUse): void {
    for (const task of this.owner.tasks.filter((each) => isPoststop(each) && !each.isDead)) {
      if (this.owner.record.startedAt === undefined) task.stop();
      else task.fail(`Not run, since volume "${source}" is not mounted`);
    }
  }

  /** Another host may have the volume by now, so no task gets time to finish. */
  private async awaitRevocation(): Promise<void> {
    const { owner } = this;
    await owner.waits.until(() => this.isClosing || this.isRevoked);
    const revoked = this.uses().find((use) => use.revoked);
    if (!revoked || this.isClosing) return;
    const description = `An operator has forced volume "${revoked.source}" away from this node`;
    owner.tell('Killing', description);
    owner.end({ cause: 'failed', description });
    const kill = async (task: VolumesOwner['tasks'][number]) => {
      task.stop();
      await owner.waits.until(() => task.isDead || task.run !== undefined);
      await task.run?.stop('SIGKILL', 0).catch((error) => owner.warn(`cannot kill the task: ${messageOf(error)}`));
    };
    await Promise.all(owner.tasks.map(kill));
  }
}
