import { serviceTopic } from '../../model/discovery.ts';
import type { Platform } from '../../platform/platform.ts';
import { readWatchers } from '../../store/topics.ts';

/** The tasks that route to a service by a template, on whatever node. */
export async function consumersOf(platform: Platform, namespace: string, service: string) {
  const watchers = await readWatchers(platform, serviceTopic(namespace, service));
  return watchers.flatMap(({ consumers }) => consumers);
}
