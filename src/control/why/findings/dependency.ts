import type { Permissions } from '../../../model/acl.ts';
import { AFTER_KEY, isReady } from '../../../model/dependencies.ts';
import type { Head } from '../../../model/head.ts';
import { isBatchType } from '../../../model/job-kind.ts';
import type { Platform } from '../../../platform/platform.ts';
import { RETENTION_MS } from '../../../scheduler/garbage.ts';
import { wordCutOff, wordNames, wordStanding } from '../../../wording/dependencies.ts';
import { dependenciesOf, stagesIn } from '../../dependencies/graph.ts';
import type { Dependency } from '../../dependencies/hold.ts';
import type { JobView } from '../../jobs/job-view.ts';
import type { Finder, Finding } from '../finding.ts';
import { command, lasting, sentence } from '../phrases.ts';

/** A group that waits for others, or never will start because of them. */
export const heldGroup: Finder = ({ view, group }) => {
  const stages = stagesIn(view);
  const stage = stages.get(group.Name);
  if (stage !== 'held' && stage !== 'skipped') return [];
  const blames = stage === 'held' ? ['held', 'pending', 'running'] : ['failed', 'skipped'];
  const awaited = group.After.filter((name) => blames.includes(stages.get(name) ?? ''));
  const names = wordNames('group', awaited);
  if (stage === 'skipped') return [{ kind: 'skipped', summary: `It never started, since ${names} did not succeed.` }];
  const details = awaited.slice(0, 10).map((name) => `Group "${name}" is ${stages.get(name)}.`);
  return [
    { kind: 'held', summary: `It is held until ${names} ${awaited.length > 1 ? 'have' : 'has'} succeeded.`, details },
  ];
};

/** Told once, under a group that failed, whose own findings say how to retry it. */
export const cutOff: Finder = ({ view: { head }, group }) => {
  if (head.cutOff?.failed.first[0] !== group.Name) return [];
  return [{ kind: 'cut-off', summary: sentence(wordCutOff(head.cutOff)) }];
};

function remedyFor(own: Head, { jobId, standing, head }: Dependency): string {
  const ask = `Ask ${command(own, 'why', jobId)}.`;
  const drop = `or take it out of ${AFTER_KEY}`;
  if (standing === 'hidden') return `Ask with a token that has read-job on "${jobId}".`;
  if (standing === 'launcher') return `Take it out of ${AFTER_KEY}.`;
  if (standing === 'stopped') return `Start it with ${command(own, 'job start', jobId)}, ${drop}.`;
  if (standing === 'missing')
    return `Run it, ${drop}. A batch job that nothing depended on is collected ${lasting(RETENTION_MS)} after its end.`;
  if (standing !== 'failed') return ask;
  const again =
    head && isBatchType(head.type) ? `${command(own, 'job retry', jobId)} or a new version` : 'a new version';
  return `${ask} This job starts by itself once ${again} of that one has gone well.`;
}

/** The jobs that a version is held for, with any that has failed first. */
export async function heldVersion(platform: Platform, view: JobView, permissions: Permissions): Promise<Finding[]> {
  const { head } = view;
  const unready = (await dependenciesOf(platform, view, permissions)).filter(({ standing }) => !isReady(standing));
  const subject = `Version ${head.version} of job "${head.jobId}"`;
  if (unready.length === 0)
    return [{ kind: 'scheduling', summary: `${subject} is about to start: all that it was held for is ready.` }];
  const serving = head.hold?.serving;
  const details = serving === undefined ? [] : [`Version ${serving} stays in force meanwhile, and no deadline runs.`];
  const hasFailed = ({ standing }: Dependency) => Number(standing === 'failed');
  return unready
    .sort((a, b) => hasFailed(b) - hasFailed(a))
    .map((each) => ({
      kind: 'held',
      summary: `${subject} is held for job "${each.jobId}", which ${wordStanding(each.standing)}.`,
      details,
      fix: remedyFor(head, each),
      jobId: each.standing === 'missing' || each.standing === 'hidden' ? undefined : each.jobId,
    }));
}
