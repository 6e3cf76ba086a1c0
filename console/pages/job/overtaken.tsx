import { unlessMissing } from '../../../src/client/errors.ts';
import { route } from '../../../src/client/route.ts';
import { JobVersions } from '../../../src/wire/job.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Question } from '../../parts/action.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Loaded, Notice } from '../../parts/states.tsx';
import { Diff } from './diff.tsx';
import { type Draft, saveDraft } from './drafts.ts';
import type { Original } from './edit.ts';

/** The difference changes only with the job, which starts a new read. */
const INTERVAL_MS = 30_000;

/** Stands in the plan's place while a draft is older than the job's text. */
export function Overtaken({ address, draft, original }: { address: string; draft: Draft; original: Original }) {
  const { job, text } = original;
  const call = { ...ONCE, query: { diff_version: draft.version } };
  const live = useLive(
    `${job.JobModifyIndex}`,
    async (client) => {
      const reading = client.in(job.Namespace).read(route`/v1/job/${job.ID}/versions`, JobVersions, call);
      return { diff: (await reading.catch(unlessMissing))?.Diffs[0] };
    },
    INTERVAL_MS,
  );
  const keep = (
    <Question
      label="Keep my text"
      look="danger"
      question={`Use your text in place of version ${job.Version}'s?`}
      basis={job.JobModifyIndex}
      run={async () => {
        saveDraft(address, { text: draft.text, base: text, version: job.Version });
        return 'Your text is kept. Plan it to see what it changes.';
      }}
    >
      Running it will undo whatever of their change you have not copied into it.
    </Question>
  );
  const since =
    draft.version === job.Version
      ? `The text of version ${job.Version} has changed since your edits began.`
      : `Your edits began from version ${draft.version}, and the job is now at version ${job.Version}.`;
  return (
    <Panel title="Someone else has changed this job" tools={keep}>
      <Notice tone="warn">
        {since} Running them would undo that change. Discard them to start again, or copy the change into your text and
        keep it.
      </Notice>
      <Loaded live={live} what="their change">
        {({ diff }) => diff && <Diff diff={diff} />}
      </Loaded>
      <details class="padded">
        <summary>The job's text now</summary>
        <pre>{[text.source, text.variables].join('\n').trim()}</pre>
      </details>
    </Panel>
  );
}
