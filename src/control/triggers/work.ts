import type { Platform } from '../../platform/platform.ts';
import { tendNode } from '../nodes/chores.ts';
import { runPass } from '../scheduling/pass/run.ts';
import { offerRoom } from '../scheduling/wake.ts';
import { Work } from './messages.ts';

export async function work(platform: Platform, body: string): Promise<void> {
  const item = Work.parse(JSON.parse(body));
  if (item.kind === 'job') await runPass(platform, { namespace: item.namespace, jobId: item.jobId }, item.upTo);
  else if (item.kind === 'node') await tendNode(platform, item.nodeId);
  else await offerRoom(platform, item.nodeId);
}
