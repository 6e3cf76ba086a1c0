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
  `job "${jobId}" has already finished and is unchanged, so nothing was run. To run it again, use ` +
  '`drover job run --force`; to run only what failed, `drover job retry`';

export const wordPaused = (jobId: string): string =>
  `job "${jobId}" is paused, and launches nothing until \`drover job periodic resume\``;
