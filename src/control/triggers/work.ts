import { serviceTopic } from '../../model/discovery.ts';
import type { Platform } from '../../platform/platform.ts';
import { announceChanges } from '../discovery/announce.ts';
import { processBinding } from '../discovery/bindings/reconcile.ts';
import { endWaits } from '../discovery/waits.ts';
import { processNode } from '../nodes/upkeep.ts';
import { offerQuota } from '../quotas/offer.ts';
import { rebookNamespace } from '../quotas/rebook.ts';
import { passOnReservation } from '../scheduling/gangs/reservations.ts';
import { runPass } from '../scheduling/pass/run.ts';
import { offerRoom } from '../scheduling/wake.ts';
import { processVolume } from '../volumes/reconcile.ts';
import { Work } from './messages.ts';
import { noteTracer } from './tracer.ts';

export async function work(platform: Platform, body: string): Promise<void> {
  const item = Work.parse(JSON.parse(body));
  if (item.kind === 'job') await runPass(platform, { namespace: item.namespace, jobId: item.jobId }, item.upTo);
  else if (item.kind === 'node') await processNode(platform, item.nodeId);
  else if (item.kind === 'quota') await offerQuota(platform, item.quota);
  else if (item.kind === 'reservation') await passOnReservation(platform, item.pool);
  else if (item.kind === 'rebooking') await rebookNamespace(platform, item.namespace);
  else if (item.kind === 'notices') await announceChanges(platform, item.namespace);
  else if (item.kind === 'waits') await endWaits(platform, serviceTopic(item.namespace, item.service));
  else if (item.kind === 'volume') await processVolume(platform, { namespace: item.namespace, id: item.id });
  else if (item.kind === 'binding') await processBinding(platform, item.bindingId);
  else if (item.kind === 'tracer') await noteTracer(platform, 'work', item.serial);
  else await offerRoom(platform, item.nodeId);
}
