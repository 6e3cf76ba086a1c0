import type { Command } from '@commander-js/extra-typings';
import { withExamples } from '../declare.ts';
import type { Session } from '../session.ts';
import { addAction } from './job/action.ts';
import { addChanges } from './job/change.ts';
import { addInit } from './job/init.ts';
import { addLaunches } from './job/launch.ts';
import { addLogs } from './job/logs.ts';
import { addPlan } from './job/plan.ts';
import { addQueue } from './job/queue.ts';
import { addReads } from './job/read.ts';
import { addRestart } from './job/restart.ts';
import { addRun } from './job/run.ts';
import { addRuns } from './job/runs.ts';
import { addStop } from './job/stop.ts';
import { addTags } from './job/tag.ts';
import { addValidate } from './job/validate.ts';

export function register(job: Command, session: Session): void {
  withExamples(job, ['job run web.nomad.hcl', 'job status web', 'job stop web']);
  for (const add of [
    addInit,
    addValidate,
    addPlan,
    addRun,
    addStop,
    addReads,
    addLogs,
    addRuns,
    addChanges,
    addTags,
    addRestart,
    addAction,
    addLaunches,
    addQueue,
  ]) {
    add(job, session);
  }
}
