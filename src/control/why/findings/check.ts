import { isEnded } from '../../../model/allocation.ts';
import type { CheckResult } from '../../../model/report.ts';
import type { Finder } from '../finding.ts';
import { ago, command, onNode, toldOnce } from '../phrases.ts';

/** The statuses with which a server says that it has no such page. */
const WRONG_REQUEST = [404, 405];

function advice({ statusCode, output }: CheckResult): string {
  if (statusCode && WRONG_REQUEST.includes(statusCode))
    return "Correct the check's path or method, or have the task serve it.";
  if (statusCode) return `The check reaches the task. Correct what makes it answer with status ${statusCode}.`;
  if (/ECONNREFUSED/.test(output))
    return "Make the task listen on the check's address and port, or correct the check's port.";
  if (/timed out|timeout/i.test(output)) return "Make the task answer sooner, or raise the check's `timeout`.";
  return 'Correct what makes the check fail.';
}

export const check: Finder = ({ sample, now }) =>
  toldOnce(
    // The checks of an allocation that crashed fail too, and would only hide the crash.
    sample
      .filter(({ allocation }) => allocation.report?.status !== 'failed')
      .flatMap(({ allocation, checks }) =>
        checks
          .filter(({ status }) => status === 'failure')
          .map((result) => {
            const { name, service, statusCode, output, at } = result;
            const state = isEnded(allocation) ? 'was failing' : 'is failing';
            const status = statusCode ? ` with status ${statusCode}` : '';
            const said = output.trim();
            const finding = {
              kind: 'check',
              summary: `Check "${name}" of service "${service}" ${state}${status} in ${onNode(allocation)}.`,
              details: [`It began to fail ${ago(now - at)}.`, ...(said ? [`Its output:\n${said}`] : [])],
              fix: `${advice(result)} ${command(allocation, 'alloc checks', allocation.id)} shows each result.`,
            };
            return { allocation, likeness: JSON.stringify([service, name, statusCode]), finding };
          }),
      ),
  );
