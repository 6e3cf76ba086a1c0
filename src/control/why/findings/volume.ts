import { type Allocation, isLive } from '../../../model/allocation.ts';
import { csiVolumesOf, volumeIdFor } from '../../../model/job/volumes.ts';
import { isVolumeReason, type VolumeReason } from '../../../model/placement-failure.ts';
import { shortId } from '../../../model/short-id.ts';
import { conflicts } from '../../../model/volume-use.ts';
import { glanceAtVolume } from '../../../store/volume-uses.ts';
import { getVolume } from '../../../store/volumes.ts';
import { wordReason } from '../../../wording/placement.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { command, idsOf, onNode, sentence } from '../phrases.ts';
import { explainVolume } from '../volume.ts';

/** Bounds the volumes and the allocations looked into: each is a few reads, and those of one group wait alike. */
const MAX_LOOKED_INTO = 3;

async function lookInto({ platform, view }: Evidence, id: string) {
  const ref = { namespace: view.head.namespace, id };
  const [volume, rows] = await Promise.all([getVolume(platform, ref), glanceAtVolume(platform, ref)]);
  return { uses: rows.uses, wait: volume && (await explainVolume(platform, volume, rows)) };
}

function fixFor({ view: { head }, group }: Evidence, reason: VolumeReason): string {
  switch (reason.code) {
    case 'volume-missing':
    case 'volume-unready':
      return `Run ${command(head, 'volume create', 'FILE')} or \`volume register\`, with \`id = "${reason.volume}"\` in the file. The job then starts by itself.`;
    case 'volume-mode':
      return "Change the job's `access_mode`, or add the capability to the volume's file and apply that again.";
    case 'volume-option':
      return 'Take that out of the job.';
    case 'volume-zones':
      return `Snapshot one of them, and create it again from that in the other's zone.`;
    case 'volume-held':
      if (reason.jobId !== head.jobId)
        return `It starts by itself once that has ended: ${command(head, 'job stop', reason.jobId)}.`;
      return group.Count > 1
        ? 'Set `per_alloc = true` and create a volume for each allocation, or set `count = 1`.'
        : 'One allocation at a time can have it, so set `canary = 0` and mount it in one group only.';
  }
}

/** The volumes that keep a group from being placed. */
export const volumeBar: Finder = async (evidence) => {
  const reasons = evidence.failure?.reasons.filter(isVolumeReason) ?? [];
  const explain = async (reason: VolumeReason): Promise<Finding> => {
    const isHeld = reason.code === 'volume-held' || reason.code === 'volume-unready';
    const wait = isHeld ? (await lookInto(evidence, reason.volume)).wait : undefined;
    if (wait && !wait.isRoutine) return { kind: 'volume', summary: wait.summary, fix: wait.fix, nodeId: wait.nodeId };
    return { kind: 'volume', summary: sentence(wordReason(reason)), fix: fixFor(evidence, reason) };
  };
  const findings = await Promise.all(reasons.slice(0, MAX_LOOKED_INTO).map(explain));
  const details = reasons.slice(MAX_LOOKED_INTO).map((reason) => sentence(wordReason(reason)));
  return findings.map((finding, at) =>
    at === findings.length - 1 && details.length > 0 ? { ...finding, details } : finding,
  );
};

async function awaitedBy(evidence: Evidence, allocation: Allocation, id: string) {
  const { uses, wait } = await lookInto(evidence, id);
  const own = uses.find(({ allocId }) => allocId === allocation.id);
  if (!own?.guarded) return [];
  if (wait) {
    const { summary, fix, isRoutine = false } = wait;
    return [
      {
        isRoutine,
        finding: {
          kind: 'volume',
          summary,
          details: [sentence(`${onNode(allocation)} waits for it`)],
          fix,
          ...idsOf(allocation),
        },
      },
    ];
  }
  const earlier = uses.find((use) => use.order < own.order && conflicts(use, own));
  if (!earlier) return [];
  const summary = sentence(
    `${onNode(allocation)} waits for allocation ${shortId(earlier.allocId)} to exit and unmount volume ${id}`,
  );
  return [
    { isRoutine: true, finding: { kind: 'volume', summary, fix: 'Wait: it starts by itself.', ...idsOf(allocation) } },
  ];
}

function awaitedVolumes(isRoutine: boolean): Finder {
  return async (evidence) => {
    const requests = csiVolumesOf(evidence.group);
    if (requests.length === 0) return [];
    const pending = evidence.current.filter((each) => isLive(each) && (each.report?.status ?? 'pending') === 'pending');
    const waits = pending
      .slice(0, MAX_LOOKED_INTO)
      .flatMap((each) => requests.map((request) => awaitedBy(evidence, each, volumeIdFor(request, each.index))));
    return (await Promise.all(waits)).flat().flatMap((each) => (each.isRoutine === isRoutine ? each.finding : []));
  };
}

/** Placed allocations whose volumes do not come, and those whose volumes are on their way. */
export const stuckVolume = awaitedVolumes(false);
export const comingVolume = awaitedVolumes(true);
