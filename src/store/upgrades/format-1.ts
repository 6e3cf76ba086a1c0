import { z } from 'zod';
import type { StopReason } from '../../model/allocation.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { NodeEventCode } from '../../model/node.ts';
import type { TaskReport } from '../../model/report.ts';
import type { Upgrade } from '../core/record.ts';

/**
 * Format 1 stored sentences where later formats store codes. The sentences here are what is in users' tables, so they
 * never change, whatever becomes of today's wording.
 */

const codeFor = (codes: Record<string, string>, sentence: string): string | undefined =>
  Object.hasOwn(codes, sentence) ? codes[sentence] : undefined;

const STOP_REASONS: Record<string, StopReason> = {
  'the job was stopped': 'job',
  'the job was purged': 'purged',
  'the job no longer needs it': 'unneeded',
  'it is being replaced by a newer version': 'updated',
  'an operator stopped it': 'asked',
  'its node is draining': 'drained',
  "its node no longer meets the job's constraints": 'unsuited',
  'its deployment ended without promoting it': 'canary',
  'another allocation runs in its place': 'duplicate',
  'its node was down for longer than lost_after': 'lost',
};

const OldAllocation = z.looseObject({ stopReason: z.string().optional() });

export const allocationFromFormat1: Upgrade = (stored) => {
  const old = OldAllocation.parse(stored);
  if (old.stopReason === undefined) return old;
  const isPreemption = old.stopReason.endsWith('preempted it');
  return { ...old, stopReason: isPreemption ? 'preempted' : (codeFor(STOP_REASONS, old.stopReason) ?? old.stopReason) };
};

const DEPLOYMENT_CAUSES: Record<string, NonNullable<Deployment['cause']>> = {
  'Failed due to unhealthy allocations': 'unhealthy',
  'Failed due to progress deadline': 'progress-deadline',
  'Deployment marked as failed': 'operator',
  'Cancelled because job is stopped': 'job-stopped',
  'Cancelled due to newer version of job': 'newer-version',
};

const OldDeployment = z.looseObject({ description: z.string() });

export const deploymentFromFormat1: Upgrade = (stored) => {
  const old = OldDeployment.parse(stored);
  const [cause = '', rollback = ''] = old.description.split(' - ');
  const same = /^not rolling back to stable job version (\d+)/.exec(rollback);
  const none = rollback.startsWith('no stable') ? { code: 'no-stable-version' } : undefined;
  return {
    ...old,
    cause: codeFor(DEPLOYMENT_CAUSES, cause),
    noRevert: same ? { code: 'same-job', version: Number(same[1]) } : none,
  };
};

const NODE_EVENTS: Record<string, NodeEventCode> = {
  'Node registered': 'registered',
  'Node heartbeat missed': 'heartbeat-missed',
  'Node reregistered by heartbeat': 'reregistered',
  'Node marked as eligible for scheduling': 'eligible',
  'Node marked as ineligible for scheduling': 'ineligible',
  "Node's secret revoked": 'revoked',
  'Node drain strategy set': 'drain-set',
  'Node drain strategy updated': 'drain-updated',
  'Node drain complete': 'drain-complete',
  'Node drain canceled': 'drain-canceled',
  'Node purged': 'purged',
  'Node collected': 'collected',
  'Node retired after 24 hours down': 'down-too-long',
  'EC2 instance terminated': 'instance-terminated',
};

const OldNode = z.looseObject({
  events: z.array(z.object({ at: z.number(), message: z.string() })),
  lastDrain: z.looseObject({ meta: z.array(z.tuple([z.string(), z.string()])) }).optional(),
});

export const nodeFromFormat1: Upgrade = (stored) => {
  const { events, lastDrain, ...rest } = OldNode.parse(stored);
  const byAgent = lastDrain?.meta.some(([, value]) => value.startsWith('Spot notice:')) || undefined;
  return {
    ...rest,
    events: events.map(({ at, message }) => ({ at, code: codeFor(NODE_EVENTS, message) })),
    lastDrain: lastDrain && { ...lastDrain, byAgent },
  };
};

/** An agent of protocol 1 says only in words what a template waits for, and goes on doing so until its host is replaced. */
export function withTemplateWait(task: TaskReport): TaskReport {
  if (task.templateWait || !task.waiting?.startsWith('Template ')) return task;
  const path = /variable (\S+?)(?:@[\w-]+)?, which does not exist/.exec(task.waiting)?.[1];
  const code = path ? 'missing-variable' : task.waiting.includes(' access to ') ? 'denied' : 'other';
  return { ...task, templateWait: { code, path } };
}
