import type { Command } from '@commander-js/extra-typings';
import { Client } from '../../../client/client.ts';
import { ApiError, unlessMissing } from '../../../client/errors.ts';
import type { LogStream } from '../../../client/job-logs/log.ts';
import { JobLogReader } from '../../../client/job-logs/reader.ts';
import { route } from '../../../client/route.ts';
import { Job } from '../../../wire/job.ts';
import { MAX_ENDED } from '../../../wire/job-logs.ts';
import { wholeNumber } from '../../arguments.ts';
import { remote } from '../../declare.ts';
import { findJob } from '../../find.ts';
import { sinceOption } from '../../period.ts';
import type { Session } from '../../session.ts';
import { logSink } from '../../views/job-logs.ts';

const DEFAULT_ENDED = 20;
/** What `-f` shows of each running task before it follows, unless it is told where to start. */
const DEFAULT_FOLLOWED_LINES = 10;

/** RE2 takes time in proportion to the line, so no line of a log can hang the command. */
async function matcherFor(pattern: string | undefined): Promise<(line: Uint8Array) => boolean> {
  if (pattern === undefined) return () => true;
  const { RE2JS } = await import('re2js');
  const decoder = new TextDecoder();
  try {
    const compiled = RE2JS.compile(pattern);
    return (line) => compiled.matcher(decoder.decode(line).replace(/\r$/, '')).find();
  } catch (error) {
    throw new Error(`--grep takes a regular expression: ${error instanceof Error ? error.message : error}`);
  }
}

/** A job that has been collected keeps its runs and their logs, and a token may read logs without reading the job. */
async function resolve(session: Session, typed: string): Promise<{ client: Client; id: string; job?: Job }> {
  const { client } = session;
  if (session.namespace !== '*') {
    const job = await client.read(route`/v1/job/${typed}`, Job).catch((error: unknown) => {
      if (!(error instanceof ApiError && [403, 404].includes(error.status))) throw error;
    });
    const query = { ended: 0 };
    const isKnown = job ?? (await client.text(route`/drover/v1/job/${typed}/logs`, query).catch(unlessMissing));
    if (isKnown) return { client, id: typed, ...(job && { job }) };
  }
  const found = await findJob(session, typed);
  return { client: found.client, id: found.value.ID, job: found.value };
}

function checkTask({ ID, TaskGroups }: Job, task: string): void {
  const names = [...new Set(TaskGroups.flatMap(({ Tasks }) => Tasks.map(({ Name }) => Name)))];
  if (!names.includes(task)) throw new Error(`Job "${ID}" has no task "${task}". Its tasks are: ${names.join(', ')}`);
}

export function addLogs(job: Command, session: Session): void {
  remote(job.command('logs'), {
    summary: "Print the output of all of a job's tasks",
    details:
      "Each line starts with its allocation and task, and with its launch for a periodic or parameterized job. What is already there comes log by log, the oldest allocation first. -f starts with each running task's last 10 lines, and follows replacements and new launches until Ctrl-C.",
    examples: ['job logs web', 'job logs -f web', "job logs --since 1h --grep 'error|timeout' web"],
  })
    .argument('<job>', 'a job, or a prefix of its ID')
    .option('-f, --follow', 'keep printing what is added')
    .addOption(sinceOption('from this age or time on; lines up to 5 s or 1% older may come too'))
    .option('--grep <pattern>', 'only the lines that match a regular expression; (?i) ignores case')
    .option('-n <lines>', 'only the last lines of each log, counted before --grep', wholeNumber)
    .option('--task <name>', 'only this task')
    .option('--stdout', 'only standard output')
    .option('--stderr', 'only standard error')
    .option('--ended <count>', `the most allocations that have ended to read; ${DEFAULT_ENDED} by default`, wholeNumber)
    .option('--verbose', 'show full IDs')
    .action(async (typed, options) => {
      const { follow = false, task, stdout, stderr } = options;
      const isBare = follow && options.since === undefined;
      const { ended = isBare ? 0 : DEFAULT_ENDED, n: lines = isBare ? DEFAULT_FOLLOWED_LINES : undefined } = options;
      if (ended > MAX_ENDED) throw new Error(`--ended takes up to ${MAX_ENDED}`);
      const since = options.since === undefined ? undefined : Date.parse(options.since);
      const streams: LogStream[] = stdout === stderr ? ['stdout', 'stderr'] : [stdout ? 'stdout' : 'stderr'];
      const matches = await matcherFor(options.grep);
      const { client, id, job: found } = await resolve(session, typed);
      if (found && task !== undefined) checkTask(found, task);

      // If one call fails, the others must not keep the command alive.
      const done = new AbortController();
      const signal = session.shell.signal ? AbortSignal.any([done.signal, session.shell.signal]) : done.signal;
      const selection = { since, lines, ended, task, streams, follow };
      const sink = logSink(session, id, ended, matches);
      const reader = new JobLogReader(new Client({ ...client.connection, signal }), id, selection, sink);
      const lacking = ended === 0 ? 'is running' : `has run${since ? ' in that time' : ''}`;
      try {
        const count = await reader.readPast();
        if (count === 0 && follow) session.terminal.note(`Waiting for a task of job "${id}" to start`);
        else if (count === 0) session.terminal.note(`No task of job "${id}" ${lacking}`);
        if (follow) await reader.follow();
      } finally {
        done.abort();
      }
    });
}
