import { type Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { WORK, type Work } from '../../wire/snapshot.ts';

function work(list: string): Work[] {
  if (list === 'all' || list === 'none') return list === 'all' ? [...WORK] : [];
  const words = list.split(',');
  const known = WORK.filter((each) => words.includes(each));
  if (words.every((word) => known.some((each) => each === word))) return known;
  throw new InvalidArgumentError(`It must be all, none, or some of ${WORK.join(',')}.`);
}

/** The options that `restore` and `import` share. */
export function withLoadOptions(command: Command, start: Work[]) {
  const starting = new Option('--start <work>', `the jobs that may start: all, none, or some of ${WORK.join(',')}`);
  return command
    .option('--job <id>', 'only this job, and whatever it needs that is missing here')
    .addOption(starting.argParser(work).default(start, start.join()))
    .option('--dry-run', 'show the plan, and stop')
    .addOption(new Option('--yes', 'apply the plan without asking').conflicts('dryRun'))
    .option('--verbose', 'list everything')
    .option('--json', 'print the steps as JSON');
}
