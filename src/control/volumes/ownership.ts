import { NAMESPACE_TAG, type Volume } from '../../model/volume.ts';
import { parseEfsId } from '../../model/volume-mount.ts';
import { Declined } from '../../platform/outside.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Tagged } from '../../platform/volumes.ts';
import { Busy, Rejection } from '../rejection.ts';

/** Whose a disk, a snapshot or a file system is. Tags decide, since no token of the cluster can add one to what exists. */

export const isOwnedBy = ({ tags, lacksTag }: Tagged, namespace: string): boolean =>
  !lacksTag && (tags[NAMESPACE_TAG]?.split(' ').includes(namespace) ?? false);

/** Throws unless the tags give the resource to the namespace, whoever asks. It says nothing of whose it is instead. */
export function checkOwner(found: Tagged, id: string, namespace: string): void {
  if (isOwnedBy(found, namespace)) return;
  const tags = [...(found.lacksTag ? [found.lacksTag] : []), { key: NAMESPACE_TAG, value: namespace }]
    .map(({ key, value }) => `Key=${key},Value=${value}`)
    .join(' ');
  const efs = parseEfsId(id);
  const command = efs
    ? `aws efs tag-resource --resource-id ${efs.accessPointId ?? efs.fileSystemId}`
    : `aws ec2 create-tags --resources ${id}`;
  throw new Rejection(
    'invalid',
    `${id} is not tagged for namespace "${namespace}". Its owner can allow that with: ${command} --tags ${tags}`,
  );
}

/** What can be only one volume: a disk or an access point. Several may name the directories of one file system. */
export const soleResource = ({ provider, externalId }: Pick<Volume, 'provider' | 'externalId'>): string | undefined =>
  provider === 'ebs' ? externalId : parseEfsId(externalId ?? '')?.accessPointId;

/** Makes a call to AWS for an operator, who is told of a refusal in AWS's own words. */
export async function askingAws<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (!(error instanceof Declined)) throw error;
    if (error.code === 'throttled') throw new Busy('AWS is throttling calls about volumes');
    throw new Rejection('invalid', `AWS refused: ${error.message}`);
  }
}

/** These leave a request well inside the gateway's 30 s. */
const THROTTLED_PAUSES_MS = [500, 1500, 3000];

/**
 * Makes a call in the middle of a change. A try that is throttled may follow one that took effect and whose reply was
 * lost, so throttling is never taken for a refusal: the change stays as it is, for `again` to finish.
 */
export async function despiteThrottling<T>({ clock }: Platform, again: string, call: () => Promise<T>): Promise<T> {
  for (const pauseMs of [...THROTTLED_PAUSES_MS, 0]) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof Declined && error.code === 'throttled')) throw error;
    }
    await clock.sleep(pauseMs);
  }
  throw new Rejection('unavailable', `AWS is throttling calls about volumes; run "${again}" again`);
}
