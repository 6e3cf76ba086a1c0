import type { Node } from '../../model/node.ts';
import { shortId } from '../../model/short-id.ts';
import { instanceOf, type Volume } from '../../model/volume.ts';
import { firstInLine, type VolumeUse, type VolumeWait } from '../../model/volume-use.ts';
import type { Platform } from '../../platform/platform.ts';
import { getNode } from '../../store/nodes.ts';
import type { VolumeRows } from '../../store/volume-uses.ts';
import { command, lasting } from './phrases.ts';

/** What a volume waits for, as `volume status` and `why` both tell it. */

export interface VolumeFinding {
  summary: string;
  fix: string;
  nodeId?: string;
  /** The wait ends by itself, and has not yet lasted longer than it should. */
  isRoutine?: boolean;
}

/** An attachment or a detachment that takes longer than this is worth a look. */
const ROUTINE_MS = 60_000;

const nameOf = (node: Node | undefined, nodeId: string): string => `node ${node?.fingerprint.name ?? shortId(nodeId)}`;

async function heldInSilence(platform: Platform, volume: Volume, use: VolumeUse): Promise<VolumeFinding | undefined> {
  const node = await getNode(platform, use.nodeId);
  if (!node || (node.status === 'ready' && node.silentSince === undefined)) return undefined;
  const since = lasting(platform.clock.now() - (node.silentSince ?? node.statusAt));
  const state =
    node.status === 'retired' ? 'was retired without a word from its agent' : `has been silent for ${since}`;
  const instanceId = instanceOf(node, platform.settings.platform);
  const terminate = node.instanceId ? ` (\`aws ec2 terminate-instances --instance-ids ${instanceId}\`)` : '';
  const endings = [
    ...(node.status === 'retired' ? [] : ['the node returns']),
    ...(instanceId ? [`its instance is terminated${terminate}`] : []),
  ];
  const risk =
    volume.provider === 'ebs' ? 'which loses what the host has not written' : 'once you know that its tasks have ended';
  const force = `${command(volume, 'volume detach', volume.id, node.id)}, ${risk}.`;
  return {
    summary: `Volume ${volume.id} is held by allocation ${shortId(use.allocId)} on ${nameOf(node, node.id)}, which ${state} and may still be writing.`,
    fix:
      endings.length > 0
        ? `The wait ends by itself when ${endings.join(', or ')}. To end it now: ${force}`
        : `Run ${force}`,
    nodeId: node.id,
  };
}

async function awaitingAws(
  platform: Platform,
  volume: Volume,
  wait: VolumeWait,
  waitedMs: number,
): Promise<VolumeFinding> {
  const { id, externalId } = volume;
  const nodeId = 'nodeId' in wait ? wait.nodeId : undefined;
  const node = nodeId ? nameOf(await getNode(platform, nodeId), nodeId) : '';
  const isRoutine = waitedMs < ROUTINE_MS;
  const long = isRoutine ? '' : `, and has been for ${lasting(waitedMs)}`;
  const look = `\`aws ec2 describe-volumes --volume-ids ${externalId}\``;
  switch (wait.code) {
    case 'attaching': {
      const fix = isRoutine
        ? 'Wait a moment.'
        : `Drover tries again under another device name. If that fails too, drain ${node}.`;
      return { summary: `Volume ${id} is being attached to ${node}${long}.`, fix, nodeId, isRoutine };
    }
    case 'detaching': {
      const force = `The host may still have it mounted. To force it: ${command(volume, 'volume detach', id, wait.nodeId)}.`;
      return {
        summary: `Volume ${id} is being detached from ${node}${long}.`,
        fix: isRoutine ? 'Wait a moment.' : force,
        nodeId,
        isRoutine,
      };
    }
    case 'foreign':
      return {
        summary: `Volume ${id} is attached to the instance ${wait.instanceId}, and Drover has no record of attaching it.`,
        fix: `Stop what uses it there, unmount it, and run \`aws ec2 detach-volume --volume-id ${externalId}\`.`,
      };
    case 'stray':
      return {
        summary: `Allocation ${shortId(wait.allocId)} on ${node}, which the cluster has no record of, may be writing to volume ${id}.`,
        fix: `Stop it with \`drover operator strays stop ${shortId(wait.allocId)}\`.`,
        nodeId,
      };
    case 'disk': {
      const passes = isRoutine && ['creating', 'detaching', 'missing'].includes(wait.state);
      const anew = `See ${look}. If the disk is lost, run ${command(volume, 'volume deregister', id)} once its job is stopped, and create it again from a snapshot.`;
      return {
        summary: `EC2 shows the disk of volume ${id} as ${wait.state}.`,
        fix: passes ? 'Wait a moment.' : anew,
        isRoutine: passes,
      };
    }
    case 'no-instance':
      return {
        summary: `Volume ${id} cannot be attached to ${node}, which joined by a token and so has not proved its instance.`,
        fix: `Have the host join with its instance role, or move the allocation with \`drover node drain --enable ${nodeId}\`.`,
        nodeId,
      };
    case 'refused':
      return {
        summary: `AWS refused a call about volume ${id}: ${wait.message}`,
        fix: `Drover keeps trying. See ${look}.`,
        isRoutine: isRoutine && wait.reason === 'throttled',
      };
  }
}

export async function explainVolume(
  platform: Platform,
  volume: Volume,
  { uses, progress }: VolumeRows,
): Promise<VolumeFinding | undefined> {
  if (volume.state !== 'ready') {
    const again =
      volume.state === 'creating' ? '`drover volume create` on its file' : command(volume, 'volume delete', volume.id);
    const summary = `Volume ${volume.id} is being ${volume.state === 'creating' ? 'created' : 'deleted'}.`;
    return { summary, fix: `If that command was cut short, run ${again} again.` };
  }
  const guards = uses.filter(({ guarded }) => guarded);
  for (const use of firstInLine(guards)) {
    const finding = await heldInSilence(platform, volume, use);
    if (finding) return finding;
  }
  const { wait, waitingSince = 0 } = progress;
  return wait && awaitingAws(platform, volume, wait, platform.clock.now() - waitingSince);
}
