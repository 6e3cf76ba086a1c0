import { z } from 'zod';
import { deleteArchivedLogs } from '../../control/history/delete-logs.ts';
import { readOutcome } from '../../control/history/outcome.ts';
import { type PlacedRun, recentRuns, runsByPrefix, runsOfJob } from '../../control/history/runs.ts';
import { familyOf } from '../../model/launch.ts';
import { RUN_STATUSES, type Run } from '../../model/run.ts';
import { MAX_EXAMINED, periodOf } from '../history-query.ts';
import { invalid, keyName, queryOf } from '../input.ts';
import { isListed, page, spanOf } from '../page.ts';
import { empty, INDEX_HEADER, json } from '../reply.ts';
import { byJob, inNamespace, MANAGEMENT, toList } from '../requirements.ts';
import { type Call, jobOf, route } from '../route.ts';
import { runShape } from '../shapes/run.ts';

const Status = z.enum(RUN_STATUSES, `expected some of ${RUN_STATUSES.join(', ')}`);
const Query = z.object({
  status: z
    .string()
    .transform((list) => list.split(','))
    .pipe(z.array(Status))
    .optional(),
  job_prefix: keyName.default(''),
});

async function pageOfRuns(call: Call, runs: AsyncIterable<PlacedRun>, isShown: (run: Run) => boolean) {
  const { status, job_prefix } = queryOf(call.request, Query);
  const isWanted = (run: Run) => (status?.includes(run.status) ?? true) && run.jobId.startsWith(job_prefix);
  const reply = await page(call, runs, {
    token: ({ place }) => place,
    row: ({ run }) => (isShown(run) && isWanted(run) ? runShape(run) : undefined),
    maxExamined: MAX_EXAMINED,
  });
  // With no index, no query blocks. Runs have no revision, so each look would read them all again.
  delete reply.headers[INDEX_HEADER];
  return reply;
}

function ofCluster(call: Call) {
  const { platform } = call;
  const { prefix } = spanOf(call);
  const period = periodOf(call);
  const mayList = (run: Run) => isListed(call, run);
  if (!/^[\da-f-]*$/.test(prefix)) throw invalid("prefix: expected the start of an allocation's ID");
  if (prefix) return pageOfRuns(call, runsByPrefix(platform, prefix, period.upTo), mayList);
  // A launch speaks for its allocations.
  const standsAlone = ({ kind, jobId }: Run) => kind === 'launch' || familyOf(jobId) === jobId;
  return pageOfRuns(call, recentRuns(platform, period), (run) => mayList(run) && standsAlone(run));
}

export const RUNS = [
  route('GET /drover/v1/runs', byJob(toList('read-job')), ofCluster),
  route('GET /drover/v1/job/*id/runs', inNamespace('read-job'), (call) =>
    pageOfRuns(call, runsOfJob(call.platform, jobOf(call), periodOf(call)), () => true),
  ),
  route('GET /drover/v1/job/*id/outcome', inNamespace('read-job'), async (call) => {
    const { run, index } = await readOutcome(call.platform, jobOf(call));
    return json(runShape(run), index);
  }),
  route('DELETE /drover/v1/allocation/:id/logs', MANAGEMENT, (call) => deleteArchivedLogs(call, call.id).then(empty)),
];
