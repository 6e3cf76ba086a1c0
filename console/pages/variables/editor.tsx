import type { Variable } from '../../../src/wire/cluster.ts';
import { relative } from '../../format.ts';
import { Action, Question } from '../../parts/action.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Notice } from '../../parts/states.tsx';
import type { Ref } from '../../places.ts';
import { differingKeys, rebased, wordChanges } from './changes.ts';
import { type Draft, isChanged, itemsOf, problemOf, rowsOf } from './draft.ts';
import { ItemFields } from './items.tsx';
import { putVariable } from './writes.ts';

export const TASKS_FOLLOW = 'Tasks that read it take up the change, which may restart them.';

interface EditorProps {
  variable: Ref;
  /** What is stored now, which is nothing once it has been deleted. */
  present: Variable | undefined;
  readable: boolean;
  draft: Draft;
  setDraft(draft: Draft | undefined): void;
}

/** Someone else's write has come between. Nothing can be saved until the user has seen what it did. */
function Conflict({ present, readable, draft, setDraft }: EditorProps) {
  const [base, mine] = [draft.base.items, itemsOf(draft)];
  const theirs = present?.Items ?? new Map<string, string>();
  const contested = differingKeys(base, mine).filter(
    (key) => theirs.get(key) !== base.get(key) && theirs.get(key) !== mine.get(key),
  );
  const changes = readable && wordChanges(base, theirs);
  const keep = () =>
    setDraft({
      base: { index: present?.ModifyIndex ?? 0, items: theirs },
      rows: rowsOf(present ? rebased(base, mine, theirs) : mine),
    });
  return (
    <Notice tone="bad">
      {present ? (
        <span>
          <strong>Someone else changed this variable {relative(present.ModifyTime)}</strong>
          {changes ? `: ${changes}.` : '.'}{' '}
          {contested.length > 0
            ? `You both changed ${contested.join(', ')}, where yours would replace theirs.`
            : readable && 'Your edits can be made on top of theirs.'}
        </span>
      ) : (
        <strong>Someone else has deleted this variable.</strong>
      )}
      <button type="button" onClick={keep}>
        {present ? 'Keep my edits' : 'Make it again'}
      </button>
    </Notice>
  );
}

export function Cancel({ draft, onCancel }: { draft: Draft; onCancel(): void }) {
  if (!isChanged(draft))
    return (
      <button type="button" class="quiet" onClick={onCancel}>
        Cancel
      </button>
    );
  return (
    <Question
      label="Discard edits"
      look="quiet"
      question="Discard your edits?"
      run={async () => {
        onCancel();
        return 'Your edits are discarded';
      }}
    >
      They have not been saved, and cannot be brought back.
    </Question>
  );
}

export function Editor(props: EditorProps) {
  const { variable, present, readable, draft, setDraft } = props;
  const overtaken = (present?.ModifyIndex ?? 0) !== draft.base.index;
  const items = itemsOf(draft);
  const tools = (
    <>
      <Cancel draft={draft} onCancel={() => setDraft(undefined)} />
      <Action
        needs="write-variable"
        label="Save"
        look="primary"
        disabled={overtaken || !isChanged(draft) || items.size === 0 || problemOf(draft) !== undefined}
        question={`Save variable "${variable.id}"?`}
        run={async (client) => {
          await putVariable(client, variable, draft.base.index, items);
          setDraft(undefined);
          return `Saved ${variable.id}`;
        }}
      >
        <p>You have {wordChanges(draft.base.items, items)}.</p>
        {!readable && <p>Any other item that it has now is removed.</p>}
        <p>{TASKS_FOLLOW}</p>
      </Action>
    </>
  );
  return (
    <Panel title="Items" note="not saved" tools={tools}>
      {overtaken && <Conflict {...props} />}
      {!readable && (
        <Notice tone="warn">This token may not read the items, so what you save replaces all of them.</Notice>
      )}
      <ItemFields draft={draft} onChange={setDraft} />
    </Panel>
  );
}
