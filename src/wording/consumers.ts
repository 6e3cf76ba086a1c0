import type { Awaiting, Laggard } from '../model/discovery.ts';
import { shortId } from '../model/short-id.ts';

export const consumerName = ({ consumer }: Laggard): string =>
  'balancer' in consumer
    ? `target group "${consumer.balancer}"`
    : 'namespace' in consumer
      ? `a task in namespace "${consumer.namespace}"`
      : `task "${consumer.task}" of job "${consumer.jobId}" (allocation ${shortId(consumer.allocId)})`;

/** Finishes "waiting for…". */
export function awaitedConsumers({ kind, laggards: [first], count }: Pick<Awaiting, 'kind' | 'laggards' | 'count'>) {
  if (!first) return 'its services to be routed to again';
  const who = consumerName(first) + (count > 1 ? ` and ${count - 1} more` : '');
  const deed = kind === 'withdrawal' ? 'stop routing to' : 'start routing to';
  return `${who} to ${deed} service "${first.service}"${first.problem ? `: ${first.problem}` : ''}`;
}
