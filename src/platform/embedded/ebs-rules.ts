import { Declined } from '../outside.ts';
import { EBS_SIZES, type EbsSnapshot, type NewEbsVolume } from '../volumes.ts';

/** The IOPS that can be asked of each type of volume: at least, at most, and at most for each GiB. */
const IOPS: Record<string, readonly [number, number, number]> = {
  gp3: [3000, 80_000, 500],
  io1: [100, 64_000, 50],
  io2: [100, 256_000, 1000],
};
const GP3_THROUGHPUT = [125, 2000] as const;

/** Declines the parameters that CreateVolume does. */
export function checkNewVolume(volume: NewEbsVolume, snapshot: EbsSnapshot | undefined): void {
  const { type = 'gp3', sizeGiB, iops, throughput, snapshotId } = volume;
  const need = (holds: boolean, message: string) => {
    if (!holds) throw new Declined('invalid', message);
  };
  need(Object.hasOwn(EBS_SIZES, type), `The volume type '${type}' is not valid`);
  const [least, most] = EBS_SIZES[type];
  need(
    Number.isInteger(sizeGiB) && sizeGiB >= least && sizeGiB <= most,
    `A ${type} volume has ${least} to ${most} GiB, and not ${sizeGiB}`,
  );
  need(iops !== undefined || !type.startsWith('io'), `The parameter iops must be specified for ${type} volumes`);
  if (iops !== undefined) {
    const [fewest = 0, ceiling = 0, perGiB = 0] = IOPS[type] ?? [];
    need(ceiling > 0, `The parameter iops is not supported for ${type} volumes`);
    const highest = Math.max(type === 'gp3' ? fewest : 0, Math.min(ceiling, perGiB * sizeGiB));
    need(iops >= fewest && iops <= highest, `A ${type} volume of ${sizeGiB} GiB has ${fewest} to ${highest} IOPS`);
  }
  if (throughput !== undefined) {
    const [slowest, fastest] = GP3_THROUGHPUT;
    need(type === 'gp3', `The parameter throughput is not supported for ${type} volumes`);
    need(throughput >= slowest && throughput <= fastest, `The throughput must be ${slowest} to ${fastest} MiB/s`);
  }
  need(!volume.kmsKeyId || volume.encrypted !== false, 'The parameter KmsKeyId requires Encrypted to be set');
  if (snapshotId === undefined) return;
  if (!snapshot) throw new Declined('missing', `The snapshot '${snapshotId}' does not exist`);
  need(snapshot.state === 'completed', `Snapshot is in invalid state - ${snapshot.state}`);
  need(sizeGiB >= snapshot.sizeGiB, `Volume of ${sizeGiB} GiB is smaller than its snapshot of ${snapshot.sizeGiB} GiB`);
}
