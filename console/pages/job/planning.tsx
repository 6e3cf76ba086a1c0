import { useState } from 'preact/hooks';
import { refresh } from '../../api/live.ts';
import { connect, messageOf } from '../../api/session.ts';
import { number } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Empty, Notice } from '../../parts/states.tsx';
import { go, to } from '../../places.ts';
import { dropDraft, type Edit } from './drafts.ts';
import { type Original, type Planned, planText, runPlanned } from './edit.ts';
import { Effects, PlanResult } from './plan.tsx';

/** The plan for an editor's text. Only the very text that was planned can be run, on the job as it then was. */
export function usePlanning(text: Edit, original: Original | undefined) {
  const [outcome, setOutcome] = useState<{ busy?: boolean; made?: Planned; problem?: string }>({});
  const [keepScaled, setKeepScaled] = useState(true);
  const { busy, made, problem } = outcome;

  async function plan(keep = keepScaled) {
    if (busy) return;
    setKeepScaled(keep);
    setOutcome({ busy: true });
    try {
      setOutcome({ made: await planText(connect(), text, original, keep) });
    } catch (error) {
      setOutcome({ problem: messageOf(error) });
      refresh();
    }
  }
  const changed =
    made?.original && made.original !== original ? 'job' : made && made.text !== text ? 'text' : undefined;
  return { plan, busy, problem, changed, keepScaled, planned: changed ? undefined : made };
}
type Planning = ReturnType<typeof usePlanning>;

function Outcome({ planning: { planned, problem, busy, changed, keepScaled, plan } }: { planning: Planning }) {
  if (problem)
    return (
      <Notice tone="bad">
        <span class="mono">{problem}</span>
      </Notice>
    );
  if (!planned) {
    return (
      <Empty title={busy ? 'Planning…' : changed ? `The ${changed} has changed since the plan` : 'Plan before you run'}>
        A plan shows what would change, and changes nothing. <kbd>Ctrl</kbd> <kbd>Enter</kbd> makes one.
      </Empty>
    );
  }
  const counts = planned.scaled.map(
    ({ name, written, current }) => `${name} is at ${number(current)}, and the file says ${number(written)}`,
  );
  return (
    <>
      {counts.length > 0 && (
        <Notice tone="plain">
          <label class="inline">
            <input type="checkbox" checked={keepScaled} onChange={(event) => plan(event.currentTarget.checked)} />
            Keep the scaled count: {counts.join('; ')}
          </label>
        </Notice>
      )}
      {!planned.allowed.includes('run') && (
        <Notice tone="plain">This token may plan a job in namespace "{planned.ref.namespace}", but not run it.</Notice>
      )}
      <PlanResult planned={planned} />
    </>
  );
}

export function PlanPanel({ address, planning }: { address: string; planning: Planning }) {
  const { planned, busy, plan } = planning;
  const runnable = planned?.allowed.includes('run');
  const tools = (
    <>
      <button type="button" class={planned ? undefined : 'primary'} aria-disabled={busy} onClick={() => plan()}>
        Plan
      </button>
      <Action
        needs="run"
        label="Run"
        look={runnable ? 'primary' : undefined}
        disabled={!runnable}
        question={`Run job "${planned?.ref.id}" in namespace "${planned?.ref.namespace}"?`}
        run={async (client) => {
          if (!planned) throw new Error('Plan it first.');
          const told = await runPlanned(client, planned);
          dropDraft(address);
          go(to.job(planned.ref));
          return told;
        }}
      >
        {planned && <Effects planned={planned} />}
      </Action>
    </>
  );
  return (
    <Panel title="Plan" tools={tools}>
      <Outcome planning={planning} />
    </Panel>
  );
}
