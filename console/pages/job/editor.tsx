import { useEffect, useState } from 'preact/hooks';
import type { Job } from '../../../src/wire/job.ts';
import { AllowedHere, ANY_NAMESPACE, readAllowed, useMay } from '../../api/allowed.ts';
import { type Live, useLive } from '../../api/live.ts';
import { connect } from '../../api/session.ts';
import { useCell } from '../../cell.ts';
import { Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { to } from '../../places.ts';
import { drafts, type Edit, isSameText, saveDraft } from './drafts.ts';
import { isJson, type Original, textOf } from './edit.ts';
import { Overtaken } from './overtaken.tsx';
import { PlanPanel, usePlanning } from './planning.tsx';
import { Discard } from './unsaved.tsx';

const EXAMPLE = `job "example" {
  group "app" {
    count = 1

    task "ticker" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while true; do date; sleep 5; done"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
`;

const NEW_JOB: Edit = { source: EXAMPLE, variables: '' };

/** Until something is typed, it shows the job's latest text. */
function Editor({ address, original }: { address: string; original?: Original }) {
  const editable = useMay('plan');
  const start = original?.text ?? NEW_JOB;
  const draft = useCell(drafts).get(address);
  const text = draft?.text ?? start;
  const overtaken = draft && original && !isSameText(draft.base, start) && !isSameText(text, start);
  const planning = usePlanning(text, original);

  const field = (part: keyof Edit, label: string) => (
    <textarea
      class={part}
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      wrap="off"
      readOnly={!editable}
      value={text[part]}
      onKeyDown={(event) =>
        event.key === 'Enter' && (event.ctrlKey || event.metaKey) && editable && !overtaken && planning.plan()
      }
      onInput={(event) => {
        const from = overtaken ? draft : { base: start, version: original?.job.Version };
        saveDraft(address, { ...from, text: { ...text, [part]: event.currentTarget.value } });
      }}
    />
  );
  const language = isJson(text.source) ? 'JSON' : 'HCL';
  const note = draft ? `${language}, edited` : editable ? language : `${language}. This token may not change it.`;
  return (
    <div class="halves editor">
      <Panel title="Job file" note={note} tools={draft && <Discard address={address} />}>
        {field('source', 'Job text')}
        {language === 'HCL' && field('variables', 'Variables, as name = "value"')}
      </Panel>
      {editable &&
        (overtaken ? (
          <Overtaken {...{ address, draft, original }} />
        ) : (
          <PlanPanel address={address} planning={planning} />
        ))}
    </div>
  );
}

export function EditJob({ job }: { job: Job }) {
  const [live, setLive] = useState<Live<Original>>({});
  // Each poll gives a new `job`, so a read that failed is tried again.
  useEffect(() => {
    if (live.value?.job.JobModifyIndex === job.JobModifyIndex) return;
    const reading = new AbortController();
    textOf(connect(reading.signal).in(job.Namespace), job).then(
      (text) => reading.signal.aborted || setLive({ value: { job, text } }),
      (error) => reading.signal.aborted || setLive({ value: live.value, error }),
    );
    return () => reading.abort();
  }, [job.JobModifyIndex, live.error && job]);
  return (
    <Loaded live={live} what="the job's text">
      {(original) => <Editor address={to.job({ id: job.ID, namespace: job.Namespace }, 'edit')} original={original} />}
    </Loaded>
  );
}

export function RunPage() {
  const live = useLive('allowed', (client) => readAllowed(client, ANY_NAMESPACE));
  return (
    <>
      <Heading kind="" name="Run a job" />
      <Loaded live={live} what="the editor">
        {(allowed) =>
          allowed.Actions.includes('plan') ? (
            <AllowedHere.Provider value={allowed}>
              <Editor address={to.run} />
            </AllowedHere.Provider>
          ) : (
            <Empty title="This token may not plan or run a job" />
          )
        }
      </Loaded>
    </>
  );
}
