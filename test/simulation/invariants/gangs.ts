import { isDone, isEnded, isLive } from '../../../src/model/allocation.ts';
import { shortId } from '../../../src/model/short-id.ts';

const WHOLE = 'a gang starts whole';
const APART = 'gangs do not overlap';

const peersOf = (mirror, member) => mirror.allocations(member).filter(({ gang }) => gang?.id === member.gang.id);

/** A member starts only when each rank has been ready on a node, knows where they are, and no earlier gang runs. */
export function* checkMemberStart(witness, host, { allocation: { allocId, jobId }, env }) {
  const { mirror } = witness;
  const member = mirror.allocations({ jobId }).find(({ id }) => id === allocId);
  if (!member?.gang) return;
  const name = `${shortId(allocId)} of ${jobId}`;
  const { id, size } = member.gang;
  const ready = witness.readyRanks.get(id)?.size ?? 0;
  if (ready < size) yield [WHOLE, `${name} starts with ${ready} of ${size} members ready`];
  const told = [env.DROVER_GANG_RANK, env.DROVER_GANG_SIZE, env.DROVER_GANG_IPS?.split(',').length].map(Number);
  if (told.join() !== [member.index, size, size].join()) yield [WHOLE, `${name} is told ${told}`];
  const addresses = env.DROVER_GANG_ADDRS_http?.split(',') ?? [];
  for (const { index, ports } of peersOf(mirror, member))
    if (ports.length > 0 && !addresses[index]?.endsWith(`:${ports[0].value}`))
      yield [WHOLE, `${name} is told that rank ${index} is at ${addresses[index]}`];

  // An operator's purge says that a host is gone, and so does the end of a job's own patience.
  if (witness.isRetired(host.nodeId) || witness.takenForGone.has(allocId)) return;
  const isExcused = (each) => witness.isRetired(each.nodeId) || witness.takenForGone.has(each.id);
  const running = new Set(
    witness.hosts.flatMap(({ processes }) => processes.map(({ spec }) => spec.allocation.allocId)),
  );
  const isRival = (each) =>
    each.incarnation === member.incarnation && each.group === member.group && each.gang?.id !== id;
  const rival = mirror.allocations(member).find((each) => isRival(each) && running.has(each.id) && !isExcused(each));
  if (rival) yield [APART, `${name} starts beside ${shortId(rival.id)}`];
}

/** Notes what the checks above need of a change to an allocation. */
export function noteMember(witness, allocation) {
  const { gang, index, report, disconnectedAt } = allocation;
  if (gang && report?.isReady)
    witness.readyRanks.set(gang.id, (witness.readyRanks.get(gang.id) ?? new Set()).add(index));
  if (disconnectedAt !== undefined && witness.mirror.group(allocation).Disconnect?.LostAfter > 0)
    witness.takenForGone.add(allocation.id);
}

const hasFinished = ({ mirror }, member) => isDone(member) && mirror.head(member.jobId).type === 'batch';

/** Whether a member has a peer that was stopped for a reason of its own, or has ended without doing its work. */
export const hasLostPeer = (witness, member) =>
  peersOf(witness.mirror, member).some(
    (each) =>
      witness.takenForGone.has(each.id) ||
      (each.desired === 'run' ? isEnded(each) && !hasFinished(witness, each) : each.stopReason !== 'gang'),
  );

/** At rest a gang runs whole or has finished, or else the hosts really lack room for it. `slotsOn` counts a host's room. */
export function* gangProblems(mirror, hosts, head, group, slotsOn) {
  const name = `gang ${head.jobId}.${group.Name}`;
  const ours = mirror
    .allocations(head)
    .filter((each) => each.incarnation === head.incarnation && each.group === group.Name);
  const live = ours.filter(isLive);
  const done = ours.filter(
    (each) => isDone(each) && !each.next && each.version === head.version && head.type === 'batch',
  );
  if (live.some(({ gang }) => gang && (!gang.open || gang.size !== live.length))) yield `${name} runs in part`;
  if (live.length > 0 || group.Count === 0 || done.length === group.Count) return;
  const slots = hosts.reduce((sum, host) => sum + slotsOn(host), 0);
  if (!head.blocked) yield `${name} does not run, and is not blocked`;
  else if (slots >= group.Count) yield `${name} is blocked, and has room for ${slots} of ${group.Count}`;
}
