import { useMemo, useState } from 'preact/hooks';
import { Namespace } from '../../../src/wire/cluster.ts';
import { AllowedHere, readAllowed } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { ONCE } from '../../api/session.ts';
import { Action } from '../../parts/action.tsx';
import { Heading, Panel } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { go, to } from '../../places.ts';
import { type Draft, emptyRow, itemsOf, problemOf, useDraft } from './draft.ts';
import { Cancel, TASKS_FOLLOW } from './editor.tsx';
import { ItemFields } from './items.tsx';
import { putVariable } from './writes.ts';

/** Namespaces seldom change, and the server judges the write again. */
const INTERVAL_MS = 30_000;

function Form({ namespaces }: { namespaces: string[] }) {
  const blank = useMemo((): Draft => ({ rows: [emptyRow()], base: { index: 0, items: new Map() } }), []);
  const [draft = blank, setDraft] = useDraft(to.newVariable);
  const [namespace, setNamespace] = useState(namespaces.find((name) => name === 'default') ?? namespaces[0] ?? '');
  const [typed, setTyped] = useState('');
  const allowed = useLive(namespace, (client) => readAllowed(client, namespace), INTERVAL_MS).value;
  const variable = { id: typed.trim().replace(/^\/+|\/+$/g, ''), namespace };
  const items = itemsOf(draft);
  const leave = (address: string) => {
    setDraft(undefined);
    go(address);
  };
  return (
    <>
      <Heading kind="" name="New variable">
        <Cancel draft={draft} onCancel={() => leave(to.variables)} />
        {allowed && (
          <AllowedHere.Provider value={allowed}>
            <Action
              needs="create-variable"
              label="Create"
              look="primary"
              disabled={variable.id === '' || items.size === 0 || problemOf(draft) !== undefined}
              question={`Create variable "${variable.id}" in namespace "${namespace}"?`}
              run={async (client) => {
                await putVariable(client, variable, 0, items);
                leave(to.variable(variable));
                return `Created ${variable.id}`;
              }}
            >
              <p>It will hold {[...items.keys()].join(', ')}.</p>
              <p>{TASKS_FOLLOW}</p>
            </Action>
          </AllowedHere.Provider>
        )}
      </Heading>
      <div class="panel padded place">
        <label>
          Path
          <input
            class="mono"
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            placeholder="nomad/jobs/web"
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <label>
          Namespace
          <select value={namespace} onChange={(event) => setNamespace(event.currentTarget.value)}>
            {namespaces.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <p class="muted">
          A job's tasks may read <code>nomad/jobs/JOB</code> with no policy. A path has letters, digits and{' '}
          <code>- _ ~ /</code>
        </p>
      </div>
      <Panel title="Items">
        <ItemFields draft={draft} onChange={setDraft} />
      </Panel>
    </>
  );
}

export function NewVariablePage() {
  const live = useLive('namespaces', (client) => client.list('/v1/namespaces', Namespace, ONCE), INTERVAL_MS);
  return (
    <Loaded live={live} what="the namespaces">
      {({ value }) =>
        value.length > 0 ? (
          <Form namespaces={value.map(({ Name }) => Name)} />
        ) : (
          <Empty title="This token has no namespace to put a variable in" />
        )
      }
    </Loaded>
  );
}
