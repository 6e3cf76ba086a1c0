import type { CutOff, Standing } from '../model/dependencies.ts';
import { type Excerpt, excerptOf } from '../model/excerpt.ts';
import type { Head } from '../model/head.ts';
import type { Job } from '../model/job.ts';
import { capitalised, counted, listed } from './text.ts';

const MAX_TOLD = 10;

const STANDINGS: Record<Standing, string> = {
  succeeded: 'has succeeded',
  healthy: 'is healthy',
  held: 'is held too',
  stalled: 'is held for a job that is stuck',
  blocked: 'waits for room',
  running: 'has not finished',
  deploying: 'is not healthy yet',
  unhealthy: 'is not healthy',
  failed: 'has failed',
  stopped: 'is stopped',
  missing: 'does not exist',
  launcher: 'is periodic or parameterized, and never succeeds itself',
  hidden: 'this token may not read',
};

/** Completes "the job, which …". */
export const wordStanding = (standing: Standing): string => STANDINGS[standing];

const named = (noun: string, { first, more }: Excerpt): string =>
  `${noun}${first.length > 1 ? 's' : ''} ${listed({ first: first.map((name) => `"${name}"`), more })}`;

/** `group "a"`, or `groups "a", "b"`. */
export const wordNames = (noun: 'job' | 'group', names: Iterable<string>): string => named(noun, excerptOf(names));

export const wordCutOff = ({ failed, skipped }: CutOff): string =>
  `${named('group', failed)} failed, so ${named('group', skipped)} never started`;

/** A job's `StatusDescription`, where its queue or its dependencies have something to say. */
export function wordDependencies({ hold, cutOff, stop, version, queued }: Head): string {
  if (stop) return '';
  if (queued) return `Held in the queue of job "${queued.parentId}"`;
  if (!hold) return cutOff ? capitalised(wordCutOff(cutOff)) : '';
  const meanwhile = hold.serving === undefined ? '' : `; version ${hold.serving} stays in force`;
  return `Version ${version} is held for ${wordNames('job', hold.for)}${meanwhile}`;
}

/** What a plan says of the groups that it leaves out. */
export function wordHeldGroups({ TaskGroups }: Job, held: ReadonlySet<string>): string[] {
  const told = TaskGroups.filter(({ Name }) => held.has(Name)).slice(0, MAX_TOLD);
  const lines = told.map(
    ({ Name, After }) => `group "${Name}" is held for ${wordNames('group', After)}, and not planned`,
  );
  return held.size > told.length
    ? [...lines, `the same goes for ${counted(held.size - told.length, 'more group')}`]
    : lines;
}
