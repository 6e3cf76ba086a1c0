import type { Head } from '../../../model/head.ts';
import type { Platform } from '../../../platform/platform.ts';
import { setAside } from '../../scheduling/pass/set-aside.ts';
import type { Finding } from '../finding.ts';
import { command, lasting } from '../phrases.ts';

/** Concerns the whole job, and is looked for before any evidence: the planner that gathers it would crash here too. */
export async function setAsideFinding(platform: Platform, head: Head): Promise<Finding | undefined> {
  const aside = await setAside(platform, head);
  if (!aside) return undefined;
  const left = aside.until - platform.clock.now();
  const again = left > 0 ? `in ${lasting(left)}` : 'now';
  return {
    kind: 'set-aside',
    summary: `The scheduler crashed or ran out of time on it ${aside.crashes} times in a row, so it is set aside.`,
    details: [`What runs keeps running, and nothing is placed or replaced. It is tried again ${again}.`],
    fix: `Run a version with fewer groups or cheaper constraints, or stop or purge the job. ${command(head, 'job eval', head.jobId)} tries it again at once.`,
  };
}
