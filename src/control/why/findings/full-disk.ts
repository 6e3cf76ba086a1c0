import { isEnded } from '../../../model/allocation.ts';
import type { Node } from '../../../model/node.ts';
import { shortId } from '../../../model/short-id.ts';
import type { Finder, Sampled } from '../finding.ts';
import { command, toldOnce } from '../phrases.ts';

/** A task's failure tells of a full disk only in words, the kernel's or the agent's. So does a node of the first release. */
export const NO_SPACE =
  /ENOSPC|no space left on device|is (the|its) disk full|the disk of .* is full|cannot write its state/i;

/** What the agent said when it could not write for the allocation. A task's own output may be about any disk. */
const complaintOf = ({ allocation, tasks }: Sampled): string | undefined =>
  [
    allocation.report?.description,
    ...tasks
      .filter(({ state }) => state !== 'running')
      .flatMap(({ waiting, events }) => [
        waiting,
        events.findLast(({ type }) => /Failure|Started/.test(type))?.message,
      ]),
  ].find((text) => text && NO_SPACE.test(text));

const hasFullDisk = ({ fingerprint }: Node): boolean =>
  fingerprint.isDiskFull ?? fingerprint.warnings.some((each) => NO_SPACE.test(each));

/** Whether a full disk is why an allocation failed, or has yet to start. */
export function isShortOfDisk(sampled: Sampled, node: Node | undefined): boolean {
  if (complaintOf(sampled)) return true;
  const isDown = ({ state, failed, events, templateWait }: Sampled['tasks'][number]) =>
    (failed || state === 'pending') && !templateWait && !events.some(({ outOfMemory }) => outOfMemory);
  return sampled.tasks.some(isDown) && node !== undefined && hasFullDisk(node);
}

export const fullDisk: Finder = ({ shortOfDisk, view: { head } }) =>
  toldOnce(
    shortOfDisk.map((sampled) => {
      const { allocation } = sampled;
      const { nodeId, nodeName } = allocation;
      const complaint = complaintOf(sampled);
      const effect = isEnded(allocation) ? 'failed' : 'cannot run';
      const finding = {
        kind: 'full-disk',
        summary: `The disk of node ${nodeName} ${isEnded(allocation) && complaint ? 'was' : 'is'} full, and allocation ${shortId(allocation.id)} ${effect} there.`,
        details: [complaint ? `Its agent said: ${complaint}` : 'What its tasks log is lost until there is room.'],
        fix: `Free some space under the agent's data directory on node ${nodeName}, or move its work with \`drover node drain --enable ${nodeId}\`.${isEnded(allocation) ? ` Then ${command(head, 'job eval --force-reschedule', head.jobId)} tries again at once.` : ''}`,
      };
      return { allocation, likeness: nodeId, finding };
    }),
  );
