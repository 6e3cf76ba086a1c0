import type { Log } from '../../client/job-logs/log.ts';
import type { Remark, Sink } from '../../client/job-logs/reader.ts';
import { MAX_ENDED } from '../../wire/job-logs.ts';
import { printable } from '../output/text.ts';
import type { Session } from '../session.ts';

const NEWLINE = Buffer.from('\n');

/** Prints a job's log lines, each after its source. `ended` is the most ended allocations that were asked for. */
export function logSink(session: Session, jobId: string, ended: number, matches = (_: Uint8Array) => true): Sink {
  const { terminal } = session;
  const labelOf = ({ allocation: { ID, JobID }, task, stream }: Log) => {
    const launch = JobID === jobId ? [] : [JobID.slice(jobId.length + 1)];
    return [...launch, session.id(ID), task, ...(stream === 'stderr' ? [stream] : [])].join(' ');
  };
  const worded = (remark: Remark): string => {
    switch (remark.code) {
      case 'dropped':
        return `${remark.bytes} bytes of [${labelOf(remark.log)}] are missing here: the log no longer had them`;
      case 'untimed':
        return `[${labelOf(remark.log)}] may have lines from before --since: it comes from the archive or an older agent, which keep no times`;
      case 'unreachable':
        return `The logs of some running tasks are behind or missing: ${remark.reason}`;
      case 'more-ended':
        return `Of the allocations that have ended, only the last ${ended} are shown. --ended takes up to ${MAX_ENDED}`;
      case 'launches-left-out':
        return `The oldest ${remark.count} unfinished launches are left out. Name one to read it`;
    }
  };
  return {
    remark: (remark) => terminal.warn(worded(remark)),
    async lines(log, lines) {
      const prefix = Buffer.from(`[${printable(labelOf(log))}] `);
      const shown = lines.filter(matches).flatMap((line) => [prefix, line, NEWLINE]);
      if (shown.length > 0) await terminal.content([Buffer.concat(shown)], terminal.prose);
    },
  };
}
