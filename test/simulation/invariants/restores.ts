import { isDeepStrictEqual } from 'node:util';

/** Checks a commit of a restore: it stops no job, makes no version of one that is unchanged, and rewrites no version. */
export function checkLoad(mirror, changes) {
  const entry = changes.find(({ before, after }) => !before && after?.kind === 'audit');
  if (!entry || !JSON.parse(entry.after.data).action.startsWith('job.load')) return [];
  return changes.flatMap(({ key, before, after }) => {
    if (before?.kind === 'spec') return [['a restore overwrites no version', `${key.pk} ${key.sk}`]];
    if (before?.kind !== 'job' || before.stop) return [];
    if (after.stop) return [['a restore stops nothing', before.jobId]];
    const isNeedless = after.version !== before.version && isDeepStrictEqual(mirror.spec(before), mirror.spec(after));
    return isNeedless ? [['a restore leaves an unchanged job alone', before.jobId]] : [];
  });
}
