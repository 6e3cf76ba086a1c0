import { unpack } from '../../../src/store/core/record.ts';

const PROMISE = 'finished work has its one record';

/** Checks one commit: an allocation or a launch ends if and only if its run is recorded, and an allocation's only once. */
export function* checkRuns(changes) {
  const written = changes
    .filter(({ after }) => after?.kind === 'run')
    .map(({ before, after }) => ({ before, run: unpack(after.data) }));
  const became = (kind, is) =>
    changes.flatMap(({ before, after }) => (after?.kind === kind && is(after) && !(before && is(before)) ? after : []));
  const compare = function* (what, ended, recorded) {
    if (ended.sort().join() !== recorded.sort().join())
      yield [PROMISE, `a commit ended the ${what} [${ended}], and recorded [${recorded}]`];
  };

  const ofAllocations = written.filter(({ run }) => run.kind === 'allocation');
  const allocations = became('allocation', ({ endedAt }) => endedAt !== undefined);
  yield* compare(
    'allocations',
    allocations.map(({ id }) => id),
    ofAllocations.map(({ run }) => run.allocation.id),
  );
  for (const { before, run } of ofAllocations) {
    const { report } = allocations.find(({ id }) => id === run.allocation.id) ?? {};
    const isDone = report?.status === 'complete' && !report.interrupted;
    if (before) yield [PROMISE, `the record of ${run.allocation.id} was written again`];
    if ((run.status === 'complete') !== isDone || (run.status === 'failed') !== (report?.status === 'failed'))
      yield [PROMISE, `${run.allocation.id} ended as ${report?.status}, and its record says ${run.status}`];
  }

  const launches = became('job', ({ status }) => status === 'dead').filter(({ parent }) => parent);
  const ofLaunches = written.filter(({ run }) => run.kind === 'launch' && !['skipped', 'missed'].includes(run.status));
  // The last commit of a purged launch may both end it and delete its head.
  const gone = changes.flatMap(({ before, after }) =>
    before?.kind === 'job' && !after && before.parent && before.status !== 'dead' ? before : [],
  );
  yield* compare(
    'launches',
    [...launches, ...gone].map(({ jobId }) => jobId),
    ofLaunches.map(({ run }) => run.jobId),
  );
  for (const { run } of written)
    if (['pending', 'running'].includes(run.status)) yield [PROMISE, `${run.jobId} is recorded as ${run.status}`];
}
