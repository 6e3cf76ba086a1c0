import type { Job, Template } from '../model/job.ts';
import { functionsAmong } from '../template/check.ts';
import { KEY_READERS, variablesNamedIn } from '../template/reads.ts';

/** What a job's tasks will look for among variables, so that a job which is moved alone can bring it. */

/** Keeps a job's entry in a snapshot small, whatever its templates hold. */
const MAX_PATHS = 500;

const tasksOf = (job: Job) => job.TaskGroups.flatMap((group) => group.Tasks);
const templatesOf = (job: Job) => tasksOf(job).flatMap((task) => task.Templates);
const delimitersOf = ({ LeftDelim, RightDelim }: Template) => ({ left: LeftDelim, right: RightDelim });

/** The paths that its templates and secrets name outright. One that ends in `*` is a prefix. */
export function variablesReadBy(job: Job): string[] {
  const named = [
    ...templatesOf(job).flatMap((template) => variablesNamedIn(template.EmbeddedTmpl, delimitersOf(template))),
    ...tasksOf(job).flatMap((task) => task.Secrets.flatMap(({ Provider, Path }) => (Provider === 'nomad' ? Path : []))),
  ];
  return [...new Set(named)].filter((path) => /^[\w~/-]{0,128}\*?$/.test(path)).slice(0, MAX_PATHS);
}

export const readsConsulKeys = (job: Job): boolean =>
  templatesOf(job).some(
    (template) => functionsAmong(KEY_READERS, template.EmbeddedTmpl, delimitersOf(template)).length > 0,
  );
