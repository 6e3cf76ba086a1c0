/** How a version came about. A code of a later release is shown as it is. */
export function wordOrigin(code: string, from: number): string {
  const words = new Map([
    ['', 'Submission'],
    ['scale', `Scale of version ${from}`],
    ['rerun', `Version ${from}, run again`],
    ['revert', `Revert to version ${from}`],
    ['auto-revert', `Automatic revert to version ${from}`],
  ]);
  return words.get(code) ?? code;
}

export const wordFinished = (jobId: string): string =>
  `job "${jobId}" has already finished and is unchanged, so nothing was run. To run it again, stop it first ` +
  '(`job stop`); to retry only what failed, use `job eval -force-reschedule`';
