import { isDeepStrictEqual } from 'node:util';
import type { Token } from '../../model/acl.ts';
import type { Allocation } from '../../model/allocation.ts';
import type { Deployment, GroupRollout } from '../../model/deployment.ts';
import type { Evaluation, Trigger } from '../../model/evaluation.ts';
import type { EventTopic } from '../../model/event.ts';
import type { Head } from '../../model/head.ts';
import type { Node } from '../../model/node.ts';
import { isDormant } from '../../model/queue.ts';
import type { Item, RowChange } from '../../platform/table.ts';
import { allocationRecord } from '../../store/allocations.ts';
import { evaluationRecord } from '../../store/evaluations.ts';
import { headRecord } from '../../store/heads.ts';
import { deploymentRecord } from '../../store/job-rows.ts';
import type { LOGGED_KINDS } from '../../store/kinds.ts';
import { authMethods, bindingRules } from '../../store/login.ts';
import { nodeRecord } from '../../store/nodes.ts';
import { policies, pools, roles, tokens } from '../../store/registries.ts';
import { serviceRecord } from '../../store/services.ts';
import type { Event, Records } from './topics.ts';

/**
 * Which events a changed row makes. Nomad names an event after the write that made it. The stream tells of rows and not of
 * writes, so the type is that of the write which makes such a change in Nomad.
 */

/** Gives no type for a change that readers cannot see. */
type Typing<T> = (before: T | undefined, after: T) => string | undefined;

const jobType: Typing<Head> = (before, after) => {
  // A dormant launch is in no list, and may be cancelled without a trace in one. It is registered when it stirs.
  if (isDormant(after) || (before?.purged && after.purged)) return undefined;
  if (after.purged) return 'JobDeregistered';
  if (isDormant(before) || before?.jobModifyIndex !== after.jobModifyIndex || before.stop !== after.stop)
    return after.stop ? 'JobDeregistered' : 'JobRegistered';
  if (before.status === after.status) return undefined;
  return after.status === 'running' ? 'PlanResult' : 'EvaluationUpdated';
};

const NEW_EVALUATIONS: Partial<Record<Trigger, string>> = {
  'job-register': 'JobRegistered',
  'job-deregister': 'JobDeregistered',
  'alloc-stop': 'AllocationUpdateDesiredStatus',
};

const evaluationType: Typing<Evaluation> = (before, { status, trigger }) =>
  (!before && status === 'pending' && NEW_EVALUATIONS[trigger]) || 'EvaluationUpdated';

const allocationType: Typing<Allocation> = (before, after) => {
  if (!before) return 'PlanResult';
  if (before.modifyIndex === after.modifyIndex) return 'AllocationUpdated';
  if (before.canary && !after.canary) return 'DeploymentPromotion';
  return before.judged?.at === after.judged?.at ? 'PlanResult' : 'DeploymentAllocHealth';
};

const deploymentType: Typing<Deployment> = (before, after) => {
  if (!before) return 'PlanResult';
  const differ = (field: keyof GroupRollout) =>
    after.groups.some((group, at) => group[field] !== before.groups[at]?.[field]);
  if (differ('promoted')) return 'DeploymentPromotion';
  if (before.status !== after.status) return after.status === 'successful' ? 'PlanResult' : 'DeploymentStatusUpdate';
  return differ('healthy') || differ('unhealthy') ? 'AllocationUpdated' : 'PlanResult';
};

const nodeType: Typing<Node> = (before, after) => {
  if (after.status === 'retired') return before?.status === 'retired' ? undefined : 'NodeDeregistration';
  if (!before) return 'NodeRegistration';
  if (before.eligible !== after.eligible || !isDeepStrictEqual(before.drain, after.drain)) return 'NodeDrain';
  const describes = ({ fingerprint, dynamicMeta }: Node) => [fingerprint, dynamicMeta];
  return isDeepStrictEqual(describes(before), describes(after)) ? 'NodeStreamEvent' : 'NodeRegistration';
};

type Reader<T> = { read(item: Item): T };
type Source = (change: RowChange) => Event[];

/** For records whose deletion is only the collection of garbage, which is no event in Nomad either. */
const written =
  <Topic extends EventTopic>(
    topic: Topic,
    { read }: Reader<Records[Topic]>,
    typeOf: Typing<Records[Topic]>,
    withoutSecrets = (record: Records[Topic]) => record,
  ): Source =>
  ({ before, after }) => {
    const record = after && read(after);
    const type = record && typeOf(before && read(before), record);
    return record && type ? [{ topic, type, record: withoutSecrets(record) }] : [];
  };

const setting =
  <Topic extends EventTopic>(
    topic: Topic,
    { read }: Reader<Records[Topic]>,
    withoutSecrets = (record: Records[Topic]) => record,
  ): Source =>
  ({ before, after }) => {
    const item = after ?? before;
    const type = `${topic}${after ? 'Upserted' : 'Deleted'}`;
    return item ? [{ topic, type, record: withoutSecrets(read(item)) }] : [];
  };

/** Names each field that may be shown, so that one which is added to tokens later is not. */
function publicToken(token: Token): Token {
  const { accessorId, name, type, policies, roleIds, global, expiresAt, createIndex, modifyIndex } = token;
  return { accessorId, secretHash: '', name, type, policies, roleIds, global, expiresAt, createIndex, modifyIndex };
}

const services: Source = ({ before, after }) => {
  const entriesOf = (item: Item | undefined) => (item ? serviceRecord.read(item) : []);
  const [was, now] = [entriesOf(before), entriesOf(after)];
  const gone = was.filter(({ id }) => !now.some((entry) => entry.id === id));
  const changed = now.filter((entry) => !was.some((old) => isDeepStrictEqual(old, entry)));
  return [
    ...gone.map((record): Event => ({ topic: 'Service', type: 'ServiceDeregistration', record })),
    ...changed.map((record): Event => ({ topic: 'Service', type: 'ServiceRegistration', record })),
  ];
};

const SOURCES: Record<(typeof LOGGED_KINDS)[number], Source> = {
  job: written('Job', headRecord, jobType, (head) => ({ ...head, summary: undefined, blocked: undefined })),
  evaluation: written('Evaluation', evaluationRecord, evaluationType),
  allocation: written('Allocation', allocationRecord, allocationType),
  deployment: written('Deployment', deploymentRecord, deploymentType),
  node: written('Node', nodeRecord, nodeType, (node) => ({ ...node, secretHash: '' })),
  service: services,
  pool: setting('NodePool', pools, (pool) => ({ ...pool, joinTokenHash: undefined })),
  token: setting('ACLToken', tokens, publicToken),
  policy: setting('ACLPolicy', policies),
  role: setting('ACLRole', roles),
  'auth-method': setting('ACLAuthMethod', authMethods, (method) => ({ ...method, clientSecret: undefined })),
  'binding-rule': setting('ACLBindingRule', bindingRules),
};

const sources = new Map<unknown, Source>(Object.entries(SOURCES));

export const eventsOf = (change: RowChange): Event[] =>
  sources.get((change.after ?? change.before)?.kind)?.(change) ?? [];

/** The node that a change has taken down or brought back. Its services go and come with it, with no write of theirs. */
export function nodeTurned({ before, after }: RowChange): string[] {
  if (!before || after?.kind !== nodeRecord.kind) return [];
  const node = nodeRecord.read(after);
  return node.status !== 'retired' && node.status !== nodeRecord.read(before).status ? [node.id] : [];
}
