import { z } from 'zod';
import { isOfferedTo, serviceMeant } from './offers.ts';

/** Something that a template can watch, and that has a revision. */
export const Topic = z.object({
  namespace: z.string(),
  /** `services` and `variables` stand for all of their kind, and `policies` for what tasks may read. Only a folder has a name. */
  kind: z.enum(['service', 'services', 'variable', 'variables', 'policies']),
  name: z.string(),
});
export type Topic = z.infer<typeof Topic>;

export const serviceTopic = (namespace: string, name: string): Topic => ({ namespace, kind: 'service', name });
/** The topic of a service as a template of the namespace `own` names it. */
export const queriedTopic = (own: string, query: string): Topic => ({ ...serviceMeant(query, own), kind: 'service' });
export const variableTopic = (namespace: string, name: string): Topic => ({ namespace, kind: 'variable', name });
/** The variables in one folder of Consul's keys, at any depth. `name` ends in a slash. */
export const folderTopic = (namespace: string, name: string): Topic => ({ namespace, kind: 'variables', name });
export const wholeTopic = (namespace: string, kind: 'services' | 'variables' | 'policies'): Topic => ({
  namespace,
  kind,
  name: '',
});

/** A withdrawal waits this long for a template, beyond the template's own `splay` and `wait`. */
export const TEMPLATE_PATIENCE_MS = 30_000;
/** Bounds what a template's `splay` and `wait` add, since they delay the stops of other jobs. */
export const MAX_TEMPLATE_DELAY_MS = 270_000;
/** A proxy is given this long to reload after its signal or script, since it cannot say when it has. */
export const RELOAD_MS = 1000;
export const MAX_PROBLEM = 200;
/** A wait names this many of its consumers, and counts the rest. */
export const MAX_NAMED_LAGGARDS = 5;

const Problem = z.string().max(MAX_PROBLEM).optional();

/** A task that routes to a service, by a template that it is told of with a signal or a script. */
export const Consumer = z.object({
  allocId: z.uuid(),
  task: z.string().max(256),
  /** The task routes by a catalogue that is at least as new as this revision. */
  applied: z.int().optional(),
  /** How long its `splay` and `wait` may hold a change back. */
  delayMs: z.number().min(0),
  /** Why it cannot apply a newer revision. */
  problem: Problem,
});
export type Consumer = z.infer<typeof Consumer>;

/** A node that watches a topic, and so is rung when its revision moves. */
export const Watcher = z.object({
  topic: Topic,
  nodeId: z.string(),
  /** The sequence of the sync that began to watch. Changes before it may have raised no revision. */
  since: z.int(),
  /** `settledAt` stands in for the acknowledgement of an agent that is too old to give one. `namespace` is set if it is not the topic's. */
  consumers: z.array(
    Consumer.extend({ jobId: z.string(), namespace: z.string().optional(), settledAt: z.number().optional() }),
  ),
});
export type Watcher = z.infer<typeof Watcher>;

/** A consumer outside the cluster, such as a target group. It takes up and lets go of allocations one by one. */
export const Balancer = z.object({
  namespace: z.string(),
  service: z.string(),
  id: z.string(),
  /** What people call it. */
  name: z.string(),
  /** The revision that was read before the catalogue from which `holds` and `lacks` were worked out. */
  applied: z.int().optional(),
  /** Allocations that have left the catalogue, and may still be serving its requests. */
  holds: z.array(z.string()),
  /** Allocations that it should route to, and does not yet. `problem` says that it has found one unfit. */
  lacks: z.array(z.object({ allocId: z.string(), problem: z.string().optional() })),
  /** How long a withdrawal waits for it. */
  patienceMs: z.number(),
});
export type Balancer = z.infer<typeof Balancer>;

/** An allocation waits for consumers to let go of it, or to take it up. */
export const WaitKind = z.enum(['withdrawal', 'arrival']);
export type WaitKind = z.infer<typeof WaitKind>;

/** A wait for one service's consumers. Whoever has applied `revision` has seen the allocation's present report. */
export interface RevisionWait {
  allocId: string;
  kind: WaitKind;
  revision: number;
  /** The other namespaces whose consumers it waits for. */
  offeredTo?: string[] | undefined;
}

/** A consumer that an allocation is still waiting for. */
export const Laggard = z.object({
  service: z.string(),
  consumer: z.union([
    z.object({ jobId: z.string(), allocId: z.string(), task: z.string(), nodeId: z.string() }),
    z.object({ balancer: z.string() }),
    /** The service's owner is told no more of a task in another namespace. */
    z.object({ namespace: z.string() }),
  ]),
  problem: Problem,
  patienceMs: z.number(),
});
export type Laggard = z.infer<typeof Laggard>;

/** Whom an allocation waits for, as its agent last heard. With none named, the control plane has yet to answer. */
export const Awaiting = z.object({
  kind: WaitKind,
  laggards: z.array(Laggard).max(MAX_NAMED_LAGGARDS),
  count: z.int(),
  since: z.number(),
  /** When a withdrawal goes on without them, by the node's clock. */
  until: z.number().optional(),
});
export type Awaiting = z.infer<typeof Awaiting>;

export interface Consumers {
  watchers: readonly Watcher[];
  balancers: readonly Balancer[];
}

/** The consumers that are behind a wait, whatever the state of their nodes. */
export function laggardsOf({ watchers, balancers }: Consumers, wait: RevisionWait, now: number): Laggard[] {
  const isBehind = (applied: number | undefined) => applied === undefined || applied < wait.revision;
  const templates = watchers.flatMap(({ topic, nodeId, consumers }) =>
    consumers
      .filter(({ applied, settledAt = now }) => isBehind(applied) || settledAt > now)
      .filter(({ namespace }) => namespace === undefined || isOfferedTo(wait.offeredTo, namespace))
      .map(({ namespace, jobId, allocId, task, problem, delayMs }) => ({
        service: topic.name,
        consumer: namespace === undefined ? { jobId, allocId, task, nodeId } : { namespace },
        problem: namespace === undefined ? problem : undefined,
        patienceMs: TEMPLATE_PATIENCE_MS + Math.min(delayMs, MAX_TEMPLATE_DELAY_MS),
      })),
  );
  const outside = balancers.flatMap(({ service, name, applied, holds, lacks, patienceMs }) => {
    const lack = wait.kind === 'arrival' ? lacks.find(({ allocId }) => allocId === wait.allocId) : undefined;
    const isHeld = wait.kind === 'withdrawal' && holds.includes(wait.allocId);
    if (!isBehind(applied) && !lack && !isHeld) return [];
    return { service, consumer: { balancer: name }, problem: lack?.problem?.slice(0, MAX_PROBLEM), patienceMs };
  });
  return [...outside, ...templates];
}

/** The laggards that are worth naming: those with a problem, and then those that are waited for longest. */
export const chiefLaggards = (laggards: readonly Laggard[]): Laggard[] =>
  laggards
    .toSorted((a, b) => Number(!a.problem) - Number(!b.problem) || b.patienceMs - a.patienceMs)
    .slice(0, MAX_NAMED_LAGGARDS);
