import pMap from 'p-map';
import type { Node } from '../../model/node.ts';
import type { Stray } from '../../model/stray.ts';
import type { Platform } from '../../platform/platform.ts';
import { readAllLedgers } from '../../store/ledgers.ts';
import { getNodes } from '../../store/nodes.ts';
import { orderStrayToStop, readStrays } from '../../store/strays.ts';
import { commit, inSteps, type Operator } from '../commit.ts';

const CALLS_AT_ONCE = 16;

export interface Located {
  stray: Stray;
  node: Node;
}

const byPlace = ({ stray: a }: Located, { stray: b }: Located): number =>
  a.namespace.localeCompare(b.namespace) ||
  a.jobId.localeCompare(b.jobId) ||
  a.group.localeCompare(b.group) ||
  a.index - b.index;

/** The strays of some nodes, by job. */
export async function straysOn(platform: Platform, nodes: readonly Node[]): Promise<Located[]> {
  const on = async (node: Node) => (await readStrays(platform, node.id)).map((stray) => ({ stray, node }));
  return (await pMap(nodes, on, { concurrency: CALLS_AT_ONCE })).flat().sort(byPlace);
}

/** The cluster's strays, and the nodes that may have more: those that are out of touch, or too old to say. */
export async function listStrays(platform: Platform) {
  const ledgers = (await readAllLedgers(platform)).filter(({ status }) => status !== 'retired');
  const nodes = await getNodes(
    platform,
    ledgers.map(({ nodeId }) => nodeId),
  );
  const astray = new Set(ledgers.flatMap(({ nodeId, usage }) => (usage.strays ? nodeId : [])));
  return {
    strays: await straysOn(
      platform,
      nodes.filter(({ id }) => astray.has(id)),
    ),
    silent: nodes.filter(({ status, silentSince }) => status !== 'ready' || silentSince !== undefined),
    tooOld: nodes.filter(({ fingerprint }) => !fingerprint.capabilities.includes('strays')),
  };
}

/** Those of the strays that still run. One that has ended or been adopted since it was listed is passed over. */
export async function straysAmong(platform: Platform, allocIds: readonly string[]): Promise<Located[]> {
  const wanted = new Set(allocIds);
  return (await listStrays(platform)).strays.filter(({ stray }) => wanted.has(stray.allocId));
}

/** Orders strays to stop. Each keeps its room until its agent says that it has gone. */
export async function stopStrays(caller: Operator, allocIds: readonly string[]): Promise<string[]> {
  const { platform } = caller;
  const strays = (await straysAmong(platform, allocIds)).map(({ stray }) => stray);
  const action = { code: 'stray.stop', count: strays.length } as const;
  // The one entry names a job only if the order is to no other's strays.
  const [first] = strays;
  const isOneJob = first && strays.every((each) => each.namespace === first.namespace && each.jobId === first.jobId);
  const operator = inSteps(caller, isOneJob ? { ...action, namespace: first.namespace, jobId: first.jobId } : action);
  const stop = ({ nodeId, allocId }: Stray) =>
    commit(operator, action, async () => {
      const running = (await readStrays(platform, nodeId)).filter((each) => each.allocId === allocId);
      return { operations: running.filter(({ desired }) => desired === 'run').map(orderStrayToStop), result: allocId };
    });
  return pMap(strays, stop, { concurrency: CALLS_AT_ONCE });
}
