import { type Command, Option } from '@commander-js/extra-typings';
import { route } from '../../../client/route.ts';
import { type JobDiff, JobVersions, type ListedVersion } from '../../../wire/job.ts';
import { wordActor } from '../../../wording/actors.ts';
import { wordOrigin } from '../../../wording/versions.ts';
import { wholeNumber } from '../../arguments.ts';
import { reader } from '../../declare.ts';
import { findJob } from '../../find.ts';
import { time } from '../../output/format.ts';
import { jsonAt } from '../../output/json.ts';
import { fields } from '../../output/layout.ts';
import type { Block } from '../../output/text.ts';
import type { Session } from '../../session.ts';
import { diffView } from '../../views/diff.ts';
import { versionNamed } from './tag.ts';

export function addHistory(job: Command, session: Session): void {
  reader(job.command('history'), {
    summary: "List a job's versions, newest first",
    examples: ['job history web', 'job history -p web', 'job history --diff-tag golden web'],
  })
    .argument('<job>')
    .option('-p, --diff', 'show how each version differs from the one before')
    .option('--diff-version <number>', 'show how each differs from this version', wholeNumber)
    .addOption(new Option('--diff-tag <tag>', 'the same, by tag').conflicts('diffVersion'))
    .option('--version <version>', 'only this version, by number or tag')
    .action(async (name, { diff = false, diffTag, diffVersion, version: only, verbose }) => {
      const { client, value: job } = await findJob(session, name);
      const wanted = only === undefined ? undefined : await versionNamed(client, job.ID, only);
      const reply = await client.get(route`/v1/job/${job.ID}/versions`, JobVersions, {
        query: { diffs: diff, diff_tag: diffTag, diff_version: diffVersion },
      });
      const { Versions, Diffs } = reply.value;
      const shown = [...Versions.entries()].filter(([, { Version }]) => (wanted ?? Version) === Version);
      if (shown.length === 0) throw new Error(`Job "${job.ID}" has no version ${wanted}`);
      const base = diffVersion ?? Versions.find(({ VersionTag: tag }) => tag && tag.Name === diffTag)?.Version;
      const json = `[${shown.map(([position]) => jsonAt(reply.json, ['Versions', position])).join(',')}]`;
      await session.show({ ...reply, json }, () =>
        shown.map(([position, version]) => {
          const from = base ?? Versions[position + 1]?.Version;
          const changes = from === version.Version ? undefined : Diffs[position];
          if (!changes) return headingOf(version);
          const note = noteOn(version.Version, from, base !== undefined);
          return [...headingOf(version), ...changesOf(changes, note, verbose)];
        }),
      );
    });
}

const headingOf = ({ Version, Stable, SubmitTime, Drover, VersionTag }: ListedVersion): Block =>
  fields([
    ['Version', Version],
    ['Stable', Stable],
    ['Submit Date', time(SubmitTime)],
    ['Made By', Drover ? wordOrigin(Drover.Origin, Drover.From) : 'Submission'],
    ['Author', Drover?.Author && wordActor(Drover.Author)],
    ['Tag Name', VersionTag?.Name],
    ['Tag Description', VersionTag?.Description],
  ]);

/** Says what a version is compared with, unless that is plainly the one before. */
function noteOn(version: number, from: number | undefined, isChosen: boolean): string | undefined {
  if (isChosen) return `Compared with version ${from}`;
  return from === version - 1 ? undefined : `Compared with version ${from}; those between are no longer kept`;
}

function changesOf(diff: JobDiff, note: string | undefined, verbose: boolean | undefined): Block {
  if (diff.Type === 'None') return note ? [note, 'The same'] : ['The same as the version before'];
  return [...(note ? [note] : []), ...diffView(diff, verbose)];
}
