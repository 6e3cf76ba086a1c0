import type { Command } from '@commander-js/extra-typings';
import type { Client } from '../../../client/client.ts';
import { ApiError, unlessMissing } from '../../../client/errors.ts';
import { route } from '../../../client/route.ts';
import { AllocationStub } from '../../../wire/allocation.ts';
import { Anything } from '../../../wire/fields.ts';
import { Run } from '../../../wire/run.ts';
import { counted } from '../../../wording/text.ts';
import { remote } from '../../declare.ts';
import { findAllocationOrRun, findJobOrItsRuns } from '../../find-past.ts';
import type { Session } from '../../session.ts';
import { EXIT } from '../../shell.ts';

/** All of a job's allocations, and of its launches'. Those that still run are among them, so that none is passed over in silence. */
async function allocationsOf(client: Client, jobId: string): Promise<string[]> {
  const { value: runs } = await client.list(route`/drover/v1/job/${jobId}/runs`, Run);
  const present = await client.list(route`/v1/job/${jobId}/allocations`, AllocationStub).catch(unlessMissing);
  const ids = present?.value.map(({ ID }) => ID) ?? [];
  for (const { Kind, JobID, AllocID, Allocations } of runs) {
    if (Kind === 'launch' && JobID !== jobId && Allocations > 1) ids.push(...(await allocationsOf(client, JobID)));
    else if (AllocID) ids.push(AllocID);
  }
  return [...new Set(ids)];
}

async function chosen(session: Session, typed: string, ofJob: boolean) {
  if (ofJob) {
    const { client, jobId } = await findJobOrItsRuns(session, typed);
    return { client, ids: await allocationsOf(client, jobId), of: `job "${jobId}"` };
  }
  const { allocation, run } = await findAllocationOrRun(session, typed);
  const [id, jobId] = allocation ? [allocation.value.ID, allocation.value.JobID] : [run.value.AllocID, run.value.JobID];
  return { client: (allocation ?? run).client, ids: [id], of: `job "${jobId}"` };
}

export function addDeleteLogs(alloc: Command, session: Session): void {
  remote(alloc.command('delete-logs'), {
    summary: "Delete a collected allocation's archived logs",
    details: 'For a log that holds a secret. The run stays. It needs a management token, and cannot be undone.',
    examples: ['alloc delete-logs 5f2c', 'alloc delete-logs --job report --yes'],
  })
    .argument('<allocation>', 'an ID or a prefix of one; with --job, a job')
    .option('--job', "all of the job's allocations, and its launches'")
    .option('--yes', 'do not ask')
    .action(async (typed, { job = false, yes }) => {
      const { terminal } = session;
      const { client, ids, of } = await chosen(session, typed, job);
      const what = `the logs of ${counted(ids.length, 'allocation')} of ${of}`;
      if (!yes && ids.length > 0) {
        if (!terminal.interactive) throw new Error(`Nothing was changed. To delete ${what}, add --yes`);
        if (!(await terminal.confirm(`Delete ${what}?`))) throw new Error('Nothing was changed');
      }
      let deleted = 0;
      for (const id of ids) {
        try {
          await client.write('DELETE', route`/drover/v1/allocation/${id}/logs`, Anything, {});
          deleted++;
        } catch (error) {
          if (!job || !(error instanceof ApiError) || error.status !== 409) throw error;
          terminal.note(`Left out: ${error.message}`);
          session.exitCode = EXIT.failed;
        }
      }
      terminal.say(`Deleted the logs of ${counted(deleted, 'allocation')} of ${of}.`);
    });
}
