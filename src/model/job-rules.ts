import { z } from 'zod';
import { matchesGlob } from './glob.ts';
import { familyOf } from './launch.ts';

/** A policy's rule for some of a namespace's jobs. */
export const JobRule = z.object({
  pattern: z.string(),
  capabilities: z.array(z.string()),
  /** Patterns of the names of services that the jobs may be given, besides `pattern` itself. */
  services: z.array(z.string()),
});
export type JobRule = z.infer<typeof JobRule>;

/**
 * Whether a rule is for a job. A launch goes by its parent alone, since whoever dispatches it chooses part of its ID. A
 * wildcard stops at a slash: the variables of a job `db/x` would be those of a group of the job `db`.
 */
export function coversJob({ pattern }: JobRule, jobId: string): boolean {
  // A dispatched job can be periodic too.
  const [wanted, parts] = [pattern.split('/'), familyOf(familyOf(jobId)).split('/')];
  return (
    pattern === '*' ||
    (wanted.length === parts.length && wanted.every((each, at) => matchesGlob(each, parts[at] ?? '')))
  );
}

/** A `${…}` is filled in on the node, with anything at all, so only a wildcard can stand for it. */
export function coversService({ pattern, services }: JobRule, name: string): boolean {
  const known = name.replace(/\$\{[^}]*\}/g, '\0');
  return [pattern, ...services].some((each) => matchesGlob(each, known));
}
