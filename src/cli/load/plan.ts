import pMap from 'p-map';
import type { Client } from '../../client/client.ts';
import { ApiError } from '../../client/errors.ts';
import { RETRY } from '../../client/retry.ts';
import {
  type Action,
  type Entry,
  MAX_ENTRIES_AT_ONCE,
  refOf,
  type Terms,
  type Verdict,
  Verdicts,
} from '../../wire/snapshot.ts';

/** Plans and applies entries that are in the order of their needs, from a snapshot or from Nomad. */

/** A request carries this much, unless one entry alone has more. */
const BATCH_BYTES = 512 * 1024;
/** Leaves most of a small account's executions to others. */
const PLANS_AT_ONCE = 3;

export interface Step {
  entry: Entry;
  action: Action;
  notes: string[];
  /** The index of what was here when the plan was made. */
  index: number;
}

export interface Load {
  client: Client;
  terms: Terms;
  /** Why an entry must not replace what is here, if it must not. */
  reasonToKeep(entry: Entry): string | undefined;
}

export const isChange = ({ action }: Step): boolean =>
  action === 'create' || action === 'replace' || action === 'start';

const sent = ({ entry: { Kind, Name, Value, Packed }, index }: Step) => ({ Kind, Name, Value, Packed, Index: index });

/** Parts steps into runs of one kind, which keep their order. */
export function byKind(steps: readonly Step[]): Map<string, Step[]> {
  const kinds = new Map<string, Step[]>(steps.map(({ entry }) => [entry.Kind, []]));
  for (const step of steps) kinds.get(step.entry.Kind)?.push(step);
  return kinds;
}

function batchesOf(steps: readonly Step[]): Step[][] {
  const batches: Step[][] = [];
  let bytes = Number.POSITIVE_INFINITY;
  for (const step of steps) {
    const size = Buffer.byteLength(JSON.stringify(sent(step)));
    if (bytes + size > BATCH_BYTES || batches.at(-1)?.length === MAX_ENTRIES_AT_ONCE) {
      batches.push([]);
      bytes = 0;
    }
    batches.at(-1)?.push(step);
    bytes += size;
  }
  return batches;
}

/** Sends a batch until each of its steps has a verdict. */
async function* verdictsOn({ client, terms }: Load, verb: 'plan' | 'load', batch: Step[], earlier: Step[] = []) {
  for (const left = [...batch]; left.length > 0; ) {
    const body = { ...terms, Entries: left.map(sent), Earlier: earlier.map(sent) };
    // A load is safe to repeat, since what it has written is then found unchanged.
    const verdicts = await client
      .write('PUT', `/drover/v1/snapshot/${verb}`, Verdicts, { body, retry: RETRY.repeatable })
      .catch((error) => tooLarge(error, left));
    for (const verdict of verdicts) {
      const step = left.shift();
      if (step) yield { step, verdict };
    }
  }
}

function tooLarge(error: unknown, batch: Step[]): Verdict[] {
  if (!(error instanceof ApiError) || error.status !== 413 || batch.length > 1) throw error;
  return [{ Action: 'refuse', Notes: ['it is too large for one request'], Index: 0, Missing: [] }];
}

function stepAfter(load: Load, { entry }: Step, verdict: Verdict, planned: ReadonlyMap<string, Step>): Step {
  const { Action: action, Notes: notes, Index: index } = verdict;
  const keep = action === 'replace' ? load.reasonToKeep(entry) : undefined;
  if (keep) return { entry, index, action: 'hold', notes: [keep, ...notes.slice(0, 1)] };
  for (const need of verdict.Missing) {
    const earlier = planned.get(need);
    if (earlier && isChange(earlier)) continue;
    const note = `it needs ${need}, which ${earlier ? 'is left out' : 'is not here'}`;
    return { entry, index, action: earlier?.action === 'hold' ? 'hold' : 'refuse', notes: [note] };
  }
  return { entry, action, notes, index };
}

/** The changes by which a step is judged: a job is admitted by its namespace's coming rules, and placed by its volumes. */
function groundsOf({ entry }: Step, planned: ReadonlyMap<string, Step>): Step[] {
  const changes = (refs: string[] = []) => refs.flatMap((ref) => planned.get(ref) ?? []).filter(isChange);
  const namespaces = changes(entry.Needs).filter((step) => entry.Kind === 'job' && step.entry.Kind === 'namespace');
  const volumes = changes(entry.Uses).filter((step) => step.entry.Kind === 'volume');
  return [...namespaces, ...volumes.slice(0, 1)];
}

/** Says what each entry would do. It changes nothing. */
export async function plan(load: Load, entries: readonly Entry[]): Promise<Step[]> {
  const steps = entries.map((entry): Step => ({ entry, action: 'refuse', notes: [entry.Unreadable ?? ''], index: 0 }));
  const planned = new Map(steps.map((step) => [refOf(step.entry), step]));
  const planBatch = async (batch: Step[]) => {
    const earlier = [...new Set(batch.flatMap((step) => groundsOf(step, planned)))];
    for await (const { step, verdict } of verdictsOn(load, 'plan', batch, earlier))
      Object.assign(step, stepAfter(load, step, verdict, planned));
  };
  for (const ofKind of byKind(steps).values()) {
    const readable = ofKind.filter(({ entry }) => entry.Unreadable === undefined);
    await pMap(batchesOf(readable), planBatch, { concurrency: PLANS_AT_ONCE });
  }
  return steps;
}

/** Makes a plan's changes in order, and yields what became of each. */
export async function* apply(load: Load, steps: readonly Step[]): AsyncGenerator<Step> {
  for (const batch of batchesOf(steps.filter(isChange))) {
    for await (const { step, verdict } of verdictsOn(load, 'load', batch)) {
      // What is the same by now was written by an earlier try of this request, or came with its job.
      const isMade = verdict.Action !== 'hold' && verdict.Action !== 'refuse';
      yield isMade ? step : { ...step, action: verdict.Action, notes: verdict.Notes };
    }
  }
}
