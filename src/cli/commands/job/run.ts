import type { Command } from '@commander-js/extra-typings';
import { RETRY } from '../../../client/retry.ts';
import { isBatchType, isParent } from '../../../model/job-kind.ts';
import { JobSubmitted } from '../../../wire/job.ts';
import { wholeNumber } from '../../arguments.ts';
import { remote } from '../../declare.ts';
import { followToResult } from '../../monitor/result.ts';
import { waitOption } from '../../monitor/work.ts';
import type { Session } from '../../session.ts';
import { nextLaunchTime } from '../../views/job.ts';
import { jobReader, withFileOptions } from './file-options.ts';

const OUTCOMES = new Map([
  ['forced', ' It is unchanged, and is run again as a new version.'],
  ['retry', ' It is unchanged, but it failed last time, so it is tried again as a new version.'],
  ['new-text', ' Only its text has changed, which is kept with the current version.'],
  ['unchanged', ' It is unchanged.'],
]);

export function addRun(job: Command, session: Session): void {
  const command = remote(job.command('run'), {
    summary: 'Submit a job file and follow its rollout',
    details:
      'Exits 0 once the job is placed and any rollout has succeeded, 2 if a job with no rollout cannot be placed, ' +
      'and 1 on any other failure.',
    examples: ['job run web.nomad.hcl', 'job run --detach --var image=web:2 web.nomad.hcl', 'job run - < web.json'],
  });
  withFileOptions(command)
    .argument('<file>', 'HCL or JSON; - for standard input')
    .option('--detach', "print the evaluation's ID and return at once")
    .addOption(waitOption())
    .option('--force', 'replace every allocation, or do finished work again, even if the job is unchanged')
    .option('--output', 'print the job as JSON and submit nothing')
    .option('--check-index <index>', 'submit only if the job is as `job plan` saw it; 0 if it must be new', wholeNumber)
    .option('--preserve-counts', "keep the groups' current counts")
    .option('--verbose', 'show full IDs and every placement')
    .action(async (file, options) => {
      if (options.json) session.terminal.prose = 'stderr';
      const reader = await jobReader(session, options);
      if (options.output) return session.terminal.json(JSON.stringify({ Job: await reader.draft(file) }));

      const { job, client, draft, submission, warnOfMore } = await reader.load(file);
      if (options.wait && isParent(job))
        throw new Error(`--wait: job "${job.ID}" only launches others. Use --wait on a launch`);
      if (options.wait && !isBatchType(job.Type))
        throw new Error(`--wait: a ${job.Type} job never ends. Without --wait, its rollout is followed`);
      const guarded = options.checkIndex !== undefined;
      const reply = await client.write('PUT', '/v1/jobs', JobSubmitted, {
        body: {
          Job: draft,
          Submission: submission(),
          EnforceIndex: guarded,
          JobModifyIndex: options.checkIndex,
          PreserveCounts: options.preserveCounts,
          Force: options.force,
        },
        // Submitting twice changes nothing, unless it is forced, or would collide with its own index.
        retry: guarded || options.force ? RETRY.once : RETRY.repeatable,
      });
      session.terminal.say(`Submitted job "${job.ID}".${OUTCOMES.get(reply.Drover?.Outcome ?? '') ?? ''}`);
      warnOfMore(reply.Warnings);
      if (job.ParameterizedJob) session.terminal.say(`To launch it: drover job dispatch ${job.ID}`);
      const launch = await nextLaunchTime(job.Periodic);
      if (launch && !job.ParameterizedJob && !reply.Drover?.Paused)
        session.terminal.say(`Its next launch is at ${launch}.`);
      const { EvalID, JobModifyIndex, Warnings } = reply;
      const named = { JobID: job.ID, Namespace: client.connection.namespace ?? job.Namespace };
      const facts = { ...named, Outcome: reply.Drover?.Outcome, JobModifyIndex, Warnings, EvalID };
      const work = options.wait && { jobId: job.ID, version: reply.Drover?.Version, index: JobModifyIndex };
      await followToResult(session, client.in(named.Namespace), facts, work);
    });
}
