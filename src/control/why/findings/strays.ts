import type { Stray } from '../../../model/stray.ts';
import { readStrays } from '../../../store/strays.ts';
import { counted } from '../../../wording/text.ts';
import type { Finder, Finding } from '../finding.ts';
import { ownerOf } from './port.ts';

/** Bounds the nodes that are looked into, since each is a read. */
const MAX_NODES_NAMED = 4;
const FIX = 'List them with `drover operator strays list`, and then `adopt` or `stop` them.';

/** The room that a group lacks may be held by strays, which no job's status shows. */
export const strayHolders: Finder = async (evidence) => {
  const short = evidence.unplaced?.shortages.flatMap(({ loads }) => loads.filter(({ usage }) => usage.strays)) ?? [];
  const nodes = [...new Map(short.map(({ node }) => [node.id, node])).values()];
  const named = nodes.slice(0, MAX_NODES_NAMED).map(async ({ id, fingerprint }) => {
    const [stray, ...more] = await readStrays(evidence.platform, id);
    const others = more.length > 0 ? `, and ${more.length} more` : '';
    return stray ? [`Node ${fingerprint.name} runs ${ownerOf(evidence, stray)}${others}.`] : [];
  });
  const details = (await Promise.all(named)).flat();
  const summary = `Strays hold room on ${counted(nodes.length, 'node')} that it would need: they run, and the cluster had no record of them.`;
  return details.length > 0 ? [{ kind: 'stray', summary, details, fix: FIX, nodeId: nodes[0]?.id }] : [];
};

export function straysInDrain(strays: readonly Stray[]): Finding[] {
  if (strays.length === 0) return [];
  const summary = `The node runs ${counted(strays.length, 'stray')}, which nothing would replace. They are stopped at the drain's deadline.`;
  return [{ kind: 'stray', summary, fix: FIX }];
}
