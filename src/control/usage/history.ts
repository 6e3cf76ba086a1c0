import { ZodError } from 'zod';
import { type Allocation, isEnded } from '../../model/allocation.ts';
import type { Node } from '../../model/node.ts';
import { shortId } from '../../model/short-id.ts';
import type { Platform } from '../../platform/platform.ts';
import {
  MAX_SERIES,
  MAX_SERIES_ALLOCATIONS,
  type SeriesSteps,
  type SeriesSubject,
  type UsageWindow,
  WINDOWS,
} from '../../protocol/usage.ts';
import { groupBy } from '../../scheduler/grouping.ts';
import { getLedgers } from '../../store/ledgers.ts';
import { getSpec } from '../../store/specs.ts';
import type { JobView } from '../jobs/job-view.ts';
import { asTrip } from '../load/slots.ts';
import { Rejection } from '../rejection.ts';
import { askNode } from '../relay/relay.ts';
import { askedBy } from './asked.ts';

/** Usage over time. Each host remembers its own, so it costs nothing until someone asks. */

/** Each node that is asked costs a ring, a sync and an answer, so a large job's chart is of a sample. */
const MAX_NODES_ASKED = 6;
/** One silent node must not hold the chart of the others for long. */
const PATIENCE_MS = 5000;

interface Resources {
  cpu: number;
  memory: number;
}

export interface Line {
  name: string;
  group?: string;
  asked: Resources;
  capacity?: Resources;
  /** The mean MHz of an allocation, and the most MiB of any, in each step. */
  steps: (Resources | undefined)[];
}

export interface History {
  start: number;
  stepMs: number;
  lines: Line[];
  nodesAsked: number;
  nodes: number;
  problems: string[];
}

export interface Asking {
  window: UsageWindow;
  signal?: AbortSignal;
}

/** For each node, what it is asked for each line. It is asked nothing for a line that has nothing on it. */
type Questions = [nodeId: string, subjects: (SeriesSubject | undefined)[]][];

function merged(answers: readonly (SeriesSteps | undefined)[], steps: number): Line['steps'] {
  return Array.from({ length: steps }, (_, step) => {
    let [allocations, cpu, memory] = [0, 0, 0];
    for (const [count, mhz, mib] of answers.map((answer) => answer?.[step] ?? ([0, 0, 0] as const))) {
      [allocations, cpu, memory] = [allocations + count, cpu + mhz, Math.max(memory, mib)];
    }
    return allocations > 0 ? { cpu: Math.round(cpu / allocations), memory } : undefined;
  });
}

async function chart(platform: Platform, all: Omit<Line, 'steps'>[], questions: Questions, asking: Asking) {
  const { window, signal } = asking;
  const { steps, stepMs } = WINDOWS[window];
  const endAt = platform.clock.now();
  const lines = all.slice(0, MAX_SERIES);
  const problems = all.length > MAX_SERIES ? [`Only the first ${MAX_SERIES} of ${all.length} are charted.`] : [];
  const ask = async ([nodeId, wanted]: Questions[number]) => {
    const subjects = wanted.slice(0, MAX_SERIES).filter((subject) => subject !== undefined);
    try {
      const action = { kind: 'usage', window, endAt, subjects } as const;
      const answers = await askNode(platform, nodeId, action, { signal, patienceMs: PATIENCE_MS });
      return wanted.map((subject) => subject && answers[subjects.indexOf(subject)]);
    } catch (error) {
      if (!(error instanceof Rejection || error instanceof ZodError)) throw error;
      const cause = error instanceof ZodError ? 'its answer cannot be read' : error.message;
      problems.push(`Node ${shortId(nodeId)} is left out: ${cause.replace(`node ${nodeId}`, 'it')}.`);
      return [];
    }
  };
  const asked = questions.slice(0, MAX_NODES_ASKED);
  const answers = asked.length > 0 ? await asTrip(platform, () => Promise.all(asked.map(ask))) : [];
  return {
    start: (Math.floor(endAt / stepMs) - steps + 1) * stepMs,
    stepMs,
    lines: lines.map((line, at) => ({
      ...line,
      steps: merged(
        answers.map((each) => each[at]),
        steps,
      ),
    })),
    nodesAsked: asked.length,
    nodes: questions.length,
    problems: problems.sort(),
  } satisfies History;
}

/** Nodes that run the job come first, and each group has one before any has two. The order is stable, and so the sample. */
function nodesInTurn(allocations: readonly Allocation[]): string[] {
  const byGroup = groupBy(allocations, ({ group }) => group);
  const turns = [...byGroup.values()].flatMap((ofGroup) =>
    [...new Set(ofGroup.map(({ nodeId }) => nodeId))].map((nodeId, turn) => ({ nodeId, turn })),
  );
  return [...new Set(turns.sort((a, b) => a.turn - b.turn).map(({ nodeId }) => nodeId))];
}

/**
 * A line for each task, since limits are a task's and a group's sum would hide one that is short of memory. Ended
 * allocations count too, so that a rollout does not cut the chart short.
 */
export function jobHistory(platform: Platform, { job, allocations }: JobView, asking: Asking): Promise<History> {
  const { steps, stepMs } = WINDOWS[asking.window];
  const now = platform.clock.now();
  const lastAt = ({ endedAt = now, disconnectedAt = now }: Allocation) => Math.min(endedAt, disconnectedAt);
  const recent = allocations
    .filter((each) => each.report && lastAt(each) > now - steps * stepMs)
    .sort((a, b) => lastAt(b) - lastAt(a) || (a.id < b.id ? -1 : 1));
  const byNode = groupBy(recent, ({ nodeId }) => nodeId);
  const tasks = job.TaskGroups.flatMap((group) => group.Tasks.map((task) => ({ group, task })));
  const subjectOf = (nodeId: string, { group: { Name }, task }: (typeof tasks)[number]) => {
    const allocIds = (byNode.get(nodeId) ?? []).flatMap(({ id, group }) => (group === Name ? [id] : []));
    return allocIds.length > 0 ? { allocIds: allocIds.slice(0, MAX_SERIES_ALLOCATIONS), task: task.Name } : undefined;
  };
  const lines = tasks.map(({ group, task }) => {
    // What reserved cores come to depends on the node.
    const placed = recent.find((each) => each.group === group.Name && !isEnded(each));
    return { name: task.Name, group: group.Name, asked: askedBy(task, group, placed ?? { cpu: 0 }) };
  });
  const questions: Questions = nodesInTurn(recent).map((id) => [id, tasks.map((each) => subjectOf(id, each))]);
  return chart(platform, lines, questions, asking);
}

/** A line for each task. */
export async function allocationHistory(platform: Platform, allocation: Allocation, asking: Asking): Promise<History> {
  const group = (await getSpec(platform, allocation))?.TaskGroups.find(({ Name }) => Name === allocation.group);
  const Tasks = group?.Tasks ?? [];
  const lines = Tasks.map((task) => ({ name: task.Name, asked: askedBy(task, { Tasks }, allocation) }));
  const subjects = Tasks.map(({ Name }) => ({ allocIds: [allocation.id], task: Name }));
  return chart(platform, lines, [[allocation.nodeId, subjects]], asking);
}

/** One line, for the whole host. */
export async function nodeHistory(platform: Platform, { id, fingerprint }: Node, asking: Asking): Promise<History> {
  const { cpu = 0, memory = 0 } = (await getLedgers(platform, [id]))[0]?.usage ?? {};
  const line = { name: fingerprint.name, asked: { cpu, memory }, capacity: fingerprint.total };
  return chart(platform, [line], [[id, [{ allocIds: [] }]]], asking);
}
