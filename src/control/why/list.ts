import type { Finder } from './finding.ts';
import { blocked } from './findings/blocked.ts';
import { canary } from './findings/canary.ts';
import { check } from './findings/check.ts';
import { consumers } from './findings/consumers.ts';
import { crash } from './findings/crash.ts';
import { cutOff, heldGroup } from './findings/dependency.ts';
import { diskLost, diskWait } from './findings/disk.ts';
import { drain } from './findings/drain.ts';
import { failedRollout, pastRollout } from './findings/failed-rollout.ts';
import { earlierVersion } from './findings/faults.ts';
import { fullDisk } from './findings/full-disk.ts';
import { behindGang, gangAssembly, gangExit, gangRoom } from './findings/gang.ts';
import { missingToken, unrenewedToken } from './findings/identity.ts';
import { lastRun, launches } from './findings/launches.ts';
import { noNode } from './findings/no-node.ts';
import { nodeDown } from './findings/node-down.ts';
import { nodeSilent } from './findings/node-silent.ts';
import { overlap } from './findings/overlap.ts';
import { port } from './findings/port.ts';
import { predecessor } from './findings/predecessor.ts';
import { probation } from './findings/probation.ts';
import { heldLaunch, queueInUse } from './findings/queue.ts';
import { quota } from './findings/quota.ts';
import { reschedule } from './findings/reschedule.ts';
import { resource } from './findings/resource.ts';
import { awaitedTurn, haltedRoll, rollInProgress } from './findings/roll.ts';
import { pausedRollout, rolloutInProgress } from './findings/rollout.ts';
import { rule } from './findings/rule.ts';
import { awaitedSecret } from './findings/secret.ts';
import { sizing } from './findings/sizing.ts';
import { scheduling, starting } from './findings/starting.ts';
import { strayHolders } from './findings/strays.ts';
import { targetGroup, targetGroupNotes } from './findings/target-group.ts';
import { template } from './findings/template.ts';
import { unfoundService } from './findings/unfound.ts';
import { comingVolume, stuckVolume, volumeBar } from './findings/volume.ts';

/**
 * Finders run in this order: causes before their effects, and the nearest miss first, since the first finding heads the
 * answer.
 */
export const FINDERS: readonly Finder[] = [
  heldLaunch,
  fullDisk,
  haltedRoll,
  missingToken,
  crash,
  awaitedSecret,
  template,
  check,
  volumeBar,
  stuckVolume,
  nodeDown,
  nodeSilent,
  targetGroup,
  gangRoom,
  behindGang,
  strayHolders,
  quota,
  resource,
  port,
  rule,
  noNode,
  blocked,
  consumers,
  gangExit,
  predecessor,
  diskWait,
  reschedule,
  pausedRollout,
  failedRollout,
  canary,
  earlierVersion,
  launches,
];

/** Finders for a group in which nothing is wrong. Only the first that finds something is told. */
export const IN_PROGRESS: readonly Finder[] = [
  heldGroup,
  rollInProgress,
  comingVolume,
  gangAssembly,
  starting,
  probation,
  rolloutInProgress,
  scheduling,
];

/** Finders of what a user should know even of a healthy group. */
export const NOTES: readonly Finder[] = [
  cutOff,
  unrenewedToken,
  unfoundService,
  pastRollout,
  overlap,
  queueInUse,
  drain,
  diskLost,
  awaitedTurn,
  targetGroupNotes,
  lastRun,
];

/** Finders for a whole answer about a group in which nothing is wrong. What they find stays out of its first line. */
export const ADVICE: readonly Finder[] = [sizing];
