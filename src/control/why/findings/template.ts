import type { JobRef } from '../../../model/head.ts';
import type { TemplateWait } from '../../../model/report.ts';
import type { Finder } from '../finding.ts';
import { command, onNode, sentence, toldOnce } from '../phrases.ts';

function fixFor(job: JobRef, { code, path = '' }: TemplateWait): string {
  if (code === 'missing-variable')
    return `Create the variable: ${command(job, 'var put', path, 'KEY=VALUE')}. The task then starts by itself.`;
  if (code === 'denied')
    return "Keep the variable under the job's own path in nomad/jobs, or bind an ACL policy to the job.";
  return 'Provide what the template reads. The task then starts by itself.';
}

export const template: Finder = ({ sample }) =>
  toldOnce(
    sample.flatMap(({ allocation, tasks }) =>
      tasks.flatMap(({ name, waiting, templateWait }) => {
        if (!waiting || !templateWait || allocation.endedAt !== undefined) return [];
        const finding = {
          kind: 'template',
          summary: sentence(waiting),
          details: [`This keeps task "${name}" from starting in ${onNode(allocation)}.`],
          fix: fixFor(allocation, templateWait),
        };
        return [{ allocation, likeness: waiting, finding }];
      }),
    ),
  );
