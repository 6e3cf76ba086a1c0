import type { Command } from '@commander-js/extra-typings';
import type { Client } from '../../../client/client.ts';
import { route } from '../../../client/route.ts';
import { Deployment, isActive } from '../../../wire/deployment.ts';
import { maybe, Scheduled } from '../../../wire/fields.ts';
import { JobVersions } from '../../../wire/job.ts';
import { repeated, wholeNumber } from '../../arguments.ts';
import { scheduling, yesOption } from '../../declare.ts';
import { findJobToChange } from '../../find.ts';
import { followEvaluation } from '../../monitor/evaluation.ts';
import { promote } from '../../promote.ts';
import type { Session } from '../../session.ts';
import { addRetry } from './retry.ts';
import { versionNamed } from './tag.ts';

export function addChanges(job: Command, session: Session): void {
  for (const add of [addStart, addScale, addRevert, addPromote, addRetry, addEval]) add(job, session);
}

function addStart(job: Command, session: Session): void {
  scheduling(job.command('start'), { summary: 'Run a stopped job again, as it was', examples: ['job start web'] })
    .argument('<job>')
    .addOption(yesOption())
    .action(async (name) => {
      const { client, value: job } = await findJobToChange(session, name, 'start');
      if (!job.Stop) throw new Error(`Job "${job.ID}" is not stopped`);
      const reply = await client.write('PUT', route`/v1/job/${job.ID}/revert`, Scheduled, {
        body: { JobID: job.ID, JobVersion: job.Version, EnforcePriorVersion: job.Version },
      });
      session.terminal.say(`Started job "${job.ID}".`);
      await followEvaluation(session, client, reply.EvalID);
    });
}

function addScale(job: Command, session: Session): void {
  scheduling(job.command('scale'), {
    summary: "Change a group's count",
    details: 'The group may be left out if the job has only one.',
    examples: ['job scale web 5', 'job scale shop frontend 5'],
  })
    .usage('[options] <job> [group] <count>')
    .argument('<job>')
    .argument('<group>')
    .argument('[count]')
    .addOption(yesOption())
    .action(async (name, second, third) => {
      const count = readCount(third ?? second);
      const { client, value: job } = await findJobToChange(session, name, 'scale');
      const groups = job.TaskGroups.map((group) => group.Name);
      const group = third === undefined ? (groups.length === 1 ? groups[0] : undefined) : second;
      if (group === undefined || !groups.includes(group)) {
        throw new Error(`Name one of the groups of "${job.ID}": ${groups.join(', ')}`);
      }
      const reply = await client.write('PUT', route`/v1/job/${job.ID}/scale`, Scheduled, {
        body: { Count: count, Target: { Job: job.ID, Group: group }, Message: 'drover job scale' },
      });
      session.terminal.say(`Scaled group "${group}" of "${job.ID}" to ${count}.`);
      if (reply.Warnings) session.terminal.warn(reply.Warnings);
      await followEvaluation(session, client, reply.EvalID);
    });
}

function readCount(word: string): number {
  try {
    return wholeNumber(word);
  } catch {
    throw new Error(`The count must be a whole number, zero or more, not "${word}"`);
  }
}

function addRevert(job: Command, session: Session): void {
  scheduling(job.command('revert'), {
    summary: 'Submit an earlier version again',
    details: 'With no version, it goes back to the last stable one that differs from the job as it is.',
    examples: ['job revert web', 'job history web', 'job revert web 3', 'job revert web golden'],
  })
    .argument('<job>')
    .argument('[version]', 'its number or its tag, as `job history` lists them')
    .addOption(yesOption())
    .action(async (name, named) => {
      const { client, value: job } = await findJobToChange(session, name, 'revert');
      const version = await (named === undefined ? lastStable(client, job.ID) : versionNamed(client, job.ID, named));
      const reply = await client.write('PUT', route`/v1/job/${job.ID}/revert`, Scheduled, {
        body: {
          JobID: job.ID,
          JobVersion: version,
          EnforcePriorVersion: named === undefined ? job.Version : undefined,
        },
      });
      session.terminal.say(`Reverted "${job.ID}" to version ${version}.`);
      await followEvaluation(session, client, reply.EvalID);
    });
}

async function lastStable(client: Client, jobId: string): Promise<number> {
  const version = (await client.read(route`/v1/job/${jobId}/versions`, JobVersions)).Drover?.LastStable;
  if (version !== undefined) return version;
  throw new Error(
    `Job "${jobId}" has no earlier stable version to go back to. Name one from: drover job history ${jobId}`,
  );
}

function addPromote(job: Command, session: Session): void {
  scheduling(job.command('promote'), {
    summary: "Promote the canaries of a job's current deployment",
    examples: ['job promote web', 'job promote --group frontend shop'],
  })
    .argument('<job>')
    .option('--group <name>', 'only this group; repeatable', repeated)
    .addOption(yesOption())
    .action(async (name, options) => {
      const { client, value: job } = await findJobToChange(session, name, 'promote');
      const deployment = await client.read(route`/v1/job/${job.ID}/deployment`, maybe(Deployment));
      if (!deployment || !isActive(deployment)) throw new Error(`Job "${job.ID}" has no deployment under way`);
      await promote(session, client, deployment.ID, options.group);
    });
}

function addEval(job: Command, session: Session): void {
  scheduling(job.command('eval'), {
    summary: 'Have the scheduler look at a job again',
    examples: ['job eval web', 'job eval --force-reschedule web'],
  })
    .argument('<job>')
    .option('--force-reschedule', 'replace failed allocations now, whatever their reschedule policy says')
    .addOption(yesOption())
    .action(async (name, { forceReschedule = false }) => {
      const { client, value: job } = await findJobToChange(session, name, 'evaluate');
      const reply = await client.write('PUT', route`/v1/job/${job.ID}/evaluate`, Scheduled, {
        body: { JobID: job.ID, EvalOptions: { ForceReschedule: forceReschedule } },
      });
      await followEvaluation(session, client, reply.EvalID);
    });
}
