import { RE2JS, RE2JSException } from 're2js';
import type { JobLocation } from '../../model/job/findings.ts';
import { JOB_LIMITS } from '../../model/job/limits.ts';
import type { Constraint, Job } from '../../model/job.ts';

/** What compiling even the smallest pattern costs, in instructions. */
const OVERHEAD = 20;

/** Compiles each regular expression of a job once, within one allowance: the scheduler runs them on every node. */
export function validatePatterns(job: Job, place: JobLocation): void {
  const problems = new Map<string, string | undefined>();
  let instructions = 0;

  const compile = (pattern: string): string | undefined => {
    if (pattern.length > JOB_LIMITS.patternCharacters) return `is over ${JOB_LIMITS.patternCharacters} characters long`;
    try {
      instructions += OVERHEAD;
      instructions += RE2JS.compile(pattern).programSize();
    } catch (error) {
      if (error instanceof RE2JSException) return error.message;
      throw error;
    }
    return instructions > JOB_LIMITS.patternInstructions
      ? "the job's regular expressions are too large in all"
      : undefined;
  };
  const check = ({ Operand, RTarget }: Constraint, at: JobLocation) => {
    if (Operand !== 'regexp' || RTarget.startsWith('${') || instructions > JOB_LIMITS.patternInstructions) return;
    if (!problems.has(RTarget)) problems.set(RTarget, compile(RTarget));
    const problem = problems.get(RTarget);
    if (problem) at.at('RTarget').problem(problem);
  };
  const visit = (owner: Record<'Constraints' | 'Affinities', Constraint[]>, at: JobLocation) => {
    at.each(owner, 'Constraints', check);
    at.each(owner, 'Affinities', check);
  };

  visit(job, place);
  place.each(job, 'TaskGroups', (group, at) => {
    visit(group, at);
    at.each(group, 'Tasks', visit);
  });
}
