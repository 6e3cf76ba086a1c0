import type { Platform } from '../../platform/platform.ts';
import type { Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';
import { drainNode, findNodeByInstance, retireNode } from './nodes.ts';

const MARGIN_MS = 10_000;

const autoScaling = (platform: Platform): Operator => ({ platform, system: 'auto-scaling' });

/** Whether a new EC2 instance has joined, and so can take the work of one that it replaces. */
export async function isInstanceReady(platform: Platform, instanceId: string): Promise<boolean> {
  return (await findNodeByInstance(platform, instanceId))?.status === 'ready';
}

/** Drains the node of an EC2 instance that is about to end, and says whether the instance may go. Safe to repeat. */
export async function vacateInstance(platform: Platform, instanceId: string, deadlineAt: number): Promise<boolean> {
  const node = await findNodeByInstance(platform, instanceId);
  // A node that is down would never report that its tasks have stopped.
  if (node?.status !== 'ready') return true;
  if (!node.drain && !node.eligible && node.lastDrain?.status === 'complete') return true;
  const now = platform.clock.now();
  // An earlier deadline, such as a Spot notice's, stands. The margin covers the time that setting it took.
  const endsInTime = (node.drain?.deadlineAt ?? Number.POSITIVE_INFINITY) <= Math.max(deadlineAt, now) + MARGIN_MS;
  if (!endsInTime) {
    await drainNode(autoScaling(platform), node.id, {
      deadlineMs: Math.max(0, deadlineAt - now),
      meta: { message: 'scale-in' },
    });
  }
  return false;
}

/** Auto Scaling's event and a volume's pass both learn of a termination, so the other may have retired the node first. */
export async function retireTerminated(operator: Operator, nodeId: string): Promise<void> {
  await retireNode(operator, nodeId, 'instance-terminated').catch((error: unknown) => {
    if (!(error instanceof Rejection && error.kind === 'notFound')) throw error;
  });
}

export async function forgetInstance(platform: Platform, instanceId: string): Promise<void> {
  const node = await findNodeByInstance(platform, instanceId);
  if (node) await retireTerminated(autoScaling(platform), node.id);
}
