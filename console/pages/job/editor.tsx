import { useEffect, useState } from 'preact/hooks';
import type { Job } from '../../../src/wire/job.ts';
import type { Live } from '../../api/live.ts';
import { checkToken, connect, messageOf } from '../../api/session.ts';
import { Action } from '../../parts/action.tsx';
import { Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded, Notice } from '../../parts/states.tsx';
import { go, to } from '../../places.ts';
import { draftOf, type Edit, isJson, type Planned, planDraft, runPlanned } from './edit.ts';
import { Effects, PlanResult } from './plan.tsx';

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

/** Edits outlive a visit to another page. They may hold secrets, so they are not stored. */
const unsaved = new Map<string, Edit>();

function Editor({ name, start, namespace }: { name: string; start: Edit; namespace: string }) {
  const [draft, setDraft] = useState(unsaved.get(name) ?? start);
  const [outcome, setOutcome] = useState<{ busy?: boolean; planned?: Planned; problem?: string }>({});
  // Only the very text that was planned can be run.
  const planned = outcome.planned?.draft === draft ? outcome.planned : undefined;

  async function plan() {
    setOutcome({ busy: true });
    const planning = planDraft(connect(), draft, namespace).then((result) => ({ planned: result }));
    setOutcome(await planning.catch((error) => ({ problem: messageOf(error) })));
  }
  const field = (part: keyof Edit, label: string) => (
    <textarea
      class={part}
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      wrap="off"
      value={draft[part]}
      onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && plan()}
      onInput={(event) => {
        const edited = { ...draft, [part]: event.currentTarget.value };
        unsaved.set(name, edited);
        setDraft(edited);
      }}
    />
  );
  const discard = draft !== start && (
    <button type="button" class="quiet" onClick={() => unsaved.delete(name) && setDraft(start)}>
      Discard edits
    </button>
  );
  const tools = (
    <>
      <button type="button" class={planned ? undefined : 'primary'} disabled={outcome.busy} onClick={plan}>
        Plan
      </button>
      <Action
        label="Run"
        look={planned && 'primary'}
        disabled={!planned}
        question={`Run job "${planned?.ref.id}" in namespace "${planned?.ref.namespace}"?`}
        run={async (client) => {
          if (!planned) throw new Error('Plan it first.');
          await runPlanned(client, planned);
          unsaved.delete(name);
          go(to.job(planned.ref));
          return `Submitted ${planned.ref.id}`;
        }}
      >
        {planned && <Effects planned={planned} />}
      </Action>
    </>
  );

  return (
    <div class="halves editor">
      <Panel title="Job file" note={isJson(draft.source) ? 'JSON' : 'HCL'} tools={discard}>
        {field('source', 'Job text')}
        {!isJson(draft.source) && field('variables', 'Variables, as name = "value"')}
      </Panel>
      <Panel title="Plan" tools={tools}>
        {planned ? (
          <PlanResult planned={planned} />
        ) : outcome.problem ? (
          <Notice tone="bad">
            <span class="mono">{outcome.problem}</span>
          </Notice>
        ) : (
          <Empty
            title={
              outcome.busy
                ? 'Planning…'
                : outcome.planned
                  ? 'The text has changed since the plan'
                  : 'Plan before you run'
            }
          >
            A plan shows what would change, and changes nothing. <kbd>Ctrl</kbd> <kbd>Enter</kbd> makes one.
          </Empty>
        )}
      </Panel>
    </div>
  );
}

export function EditJob({ job }: { job: Job }) {
  const [live, setLive] = useState<Live<Edit>>({});
  // Read once, so that an update never replaces text that is being edited.
  useEffect(() => {
    if (live.value) return;
    draftOf(connect().in(job.Namespace), job).then(
      (value) => setLive({ value }),
      (error) => setLive({ error }),
    );
  }, [job]);
  return (
    <Loaded live={live} what="the job's text">
      {(draft) => <Editor name={`${job.Namespace}/${job.ID}`} start={draft} namespace={job.Namespace} />}
    </Loaded>
  );
}

const NEW_JOB: Edit = { source: EXAMPLE, variables: '' };

export function RunPage() {
  // Nothing else on this page would notice that a token is needed.
  useEffect(() => void checkToken(), []);
  return (
    <>
      <Heading kind="" name="Run a job" />
      <Editor name="" start={NEW_JOB} namespace="default" />
    </>
  );
}
