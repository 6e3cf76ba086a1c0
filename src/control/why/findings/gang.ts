import { type Allocation, isWanted } from '../../../model/allocation.ts';
import type { GangWait } from '../../../model/gang.ts';
import {
  deadlineOf,
  type Formation,
  goneBy,
  latestFormation,
  mayRun,
  standsBackUntil,
} from '../../../scheduler/gang/formation.ts';
import { demandOf } from '../../../scheduler/place/demand.ts';
import { wordReason } from '../../../wording/placement.ts';
import { counted } from '../../../wording/text.ts';
import type { Evidence, Finder, Finding } from '../finding.ts';
import { idsOf, lasting, onNode, sentence } from '../phrases.ts';
import { downNodeFix } from './node-down.ts';

const OUTLOOKS: Record<GangWait['outlook'], { detail: string; advice: string }> = {
  reserved: {
    detail:
      'Batch work holds that room. As it comes free it is kept for the gang, from later jobs of no higher priority.',
    advice: 'wait for that work to end, or add room',
  },
  'in-line': {
    detail: 'Another gang of the pool is ahead of it. Room is kept for this one once that has been placed.',
    advice: "wait for its turn, raise the job's priority, or add room",
  },
  lasting: {
    detail: 'The end of batch work would not free enough, since services hold the rest. So no room is kept for it.',
    advice: 'add room, or stop a service',
  },
  never: {
    detail: 'It would not fit even if nothing else ran, so no room is kept for it.',
    advice: 'add nodes or quota that suit it, or make the gang smaller',
  },
};

/** Finds a gang that is blocked, and says how much room it lacks. The other finders say of what kind. */
export const gangRoom: Finder = ({ failure, group, view }) => {
  const reason = failure?.reasons.find((each) => each.code === 'gang');
  if (!reason) return [];
  const { cpu, memory, cores } = demandOf(group);
  const lacking = reason.size - reason.fit;
  const power = [cpu > 0 && `${lacking * cpu} MHz`, cores > 0 && counted(lacking * cores, 'core')].filter(Boolean);
  const lack = `It lacks room for ${counted(lacking, 'member')}: ${power.join(', ')} and ${lacking * memory} MiB in all.`;
  const outlook = view.head.gang?.group === group.Name ? OUTLOOKS[view.head.gang.outlook] : undefined;
  return [
    {
      kind: 'gang',
      summary: sentence(wordReason(reason)),
      details: [lack, ...(outlook ? [outlook.detail] : [])],
      fix: outlook && sentence(outlook.advice),
    },
  ];
};

/** Finds a job that waits because room is kept for a gang. */
export const behindGang: Finder = ({ unplaced }) => {
  const kept = [...(unplaced?.filtered ?? [])].filter(([{ id }]) => id.code === 'gang-reservation');
  const fix = "Wait: it starts once the gang has. A job of higher priority than the gang's does not wait.";
  return kept.map(([rule, nodes]) => ({
    kind: 'behind-gang',
    summary: sentence(wordReason(rule.explain(nodes))),
    fix,
  }));
};

function awaitedExit({ group, now }: Evidence, running: Allocation[], first: Allocation): Finding {
  const silent = running.find(({ disconnectedAt }) => disconnectedAt !== undefined);
  const subject = `The gang starts again only when its last ${counted(running.length, 'member')} ha${running.length > 1 ? 've' : 's'} gone`;
  if (!silent) {
    const summary = `${subject}, such as ${onNode(first)}.`;
    return { kind: 'gang', summary, fix: 'Wait: that follows by itself.', ...idsOf(first) };
  }
  const at = goneBy(group, silent);
  const detail =
    at === undefined
      ? 'The group has no `lost_after` or `stop_on_client_after` after which it would be taken for gone.'
      : `It is taken for gone in ${lasting(at - now)}.`;
  return {
    kind: 'gang',
    summary: `${subject}, and ${onNode(silent)} may still run: the node is down.`,
    details: [detail],
    fix: downNodeFix(silent.nodeName, silent.nodeId),
    ...idsOf(silent),
  };
}

function assembly({ group, now }: Evidence, formation: Formation): Finding[] {
  const { members, size } = formation;
  const late = members.filter(({ report }) => !report?.isReady);
  const [first] = late;
  if (!first) return [];
  const state = first.report?.description ?? 'its node has not reported on it yet';
  return [
    {
      kind: 'gang',
      summary: `The gang starts when all ${size} members are ready, and ${members.length - late.length} are.`,
      details: [
        sentence(`${onNode(first)} is not: ${state}`),
        `In ${lasting(deadlineOf(group, formation) - now)} it gives its room back, and is placed anew.`,
      ],
      ...idsOf(first),
    },
  ];
}

/** Finds a gang that waits for the members of its last formation to go. */
export const gangExit: Finder = (evidence) => {
  const { group, allocations, view, now } = evidence;
  if (!group.Gang || view.head.stop) return [];
  const running = allocations.filter(
    (each) => mayRun(each) && !isWanted(each) && (goneBy(group, each) ?? Number.POSITIVE_INFINITY) > now,
  );
  return running[0] ? [awaitedExit(evidence, running, running[0])] : [];
};

/** Finds a gang that is placed and waits for a member to be ready, or that has just given up on that. */
export const gangAssembly: Finder = (evidence) => {
  const formation = evidence.group.Gang ? latestFormation(evidence.allocations) : undefined;
  const left = (standsBackUntil(formation?.members ?? []) ?? 0) - evidence.now;
  if (left > 0) {
    const summary = `The gang was not ready in time, and has given its room back. It is placed anew in ${lasting(left)}.`;
    return [{ kind: 'gang', summary }];
  }
  const isHeld = formation && !formation.open && formation.members.every(isWanted);
  return isHeld ? assembly(evidence, formation) : [];
};
