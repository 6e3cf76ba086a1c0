import { useRef, useState } from 'preact/hooks';
import * as z from 'zod/mini';
import type { Client } from '../../../src/client/client.ts';
import { route, Segments } from '../../../src/client/route.ts';
import { Variable, VariableVersion } from '../../../src/wire/cluster.ts';
import { AllowedHere, readAllowed } from '../../api/allowed.ts';
import { useLive } from '../../api/live.ts';
import { isDenied, ONCE } from '../../api/session.ts';
import { Action, Guarded } from '../../parts/action.tsx';
import { Heading, Panel, When } from '../../parts/layout.tsx';
import { Empty, Loaded } from '../../parts/states.tsx';
import { Status } from '../../parts/status.tsx';
import { go, type Ref, to } from '../../places.ts';
import { wordChanges } from './changes.ts';
import { rowsOf, useDraft } from './draft.ts';
import { Editor, TASKS_FOLLOW } from './editor.tsx';
import { ItemList } from './items.tsx';
import { deleteVariable, revertVariable } from './writes.ts';

/** Values are sent again only when they change, or after this, in case the token may no longer read them. */
const VALUES_LIFE_MS = 30_000;

interface Stored {
  present: Variable | undefined;
  /** From the present one back. There are none for a token that may only list or write. */
  versions: VariableVersion[];
  readAt: number;
}

async function readStored(client: Client, path: string, last: Stored | undefined): Promise<Stored> {
  const listed = await client.list('/v1/vars', Variable, { ...ONCE, query: { prefix: path }, most: 1 });
  const header = listed.value.find(({ Path }) => Path === path);
  const isFresh = last && Date.now() < last.readAt + VALUES_LIFE_MS;
  if (isFresh && last.present?.ModifyIndex === header?.ModifyIndex) return last;
  const read = () => client.read(route`/drover/v1/var/versions/${new Segments(path)}`, z.array(VariableVersion), ONCE);
  const versions = header ? await read().catch((error) => (isDenied(error) ? [] : Promise.reject(error))) : [];
  return { present: header && { ...header, ...versions[0], Lock: header.Lock }, versions, readAt: Date.now() };
}

interface EarlierProps {
  variable: Ref;
  present: Variable;
  version: VariableVersion;
  before: VariableVersion | undefined;
}

function Earlier({ variable, present, version, before }: EarlierProps) {
  const [open, setOpen] = useState(false);
  const { Version, ModifyIndex, ModifyTime, Items } = version;
  const isPresent = ModifyIndex === present.ModifyIndex;
  const effect = wordChanges(present.Items, Items);
  return (
    <li aria-label={`Version ${Version}`}>
      <div class="line">
        <span class="note">
          <strong>Version {Version}</strong>
          <span class="muted">
            <When time={ModifyTime} />
          </span>
          <span>
            {before ? wordChanges(before.Items, Items) : Version === 1 ? 'created' : 'the oldest that is kept'}
          </span>
        </span>
        {isPresent ? (
          <Status word="current" />
        ) : (
          <span class="tools">
            <button type="button" class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
              Items
            </button>
            <Action
              needs="write-variable"
              label="Revert"
              disabled={effect === ''}
              question={`Revert "${variable.id}" to version ${Version}?`}
              basis={present.ModifyIndex}
              run={async (client) => {
                await revertVariable(client, variable, present.ModifyIndex, Version);
                return `Reverted to version ${Version}`;
              }}
            >
              <p>Its items are stored as a new version, which will have {effect}.</p>
              <p>{TASKS_FOLLOW}</p>
            </Action>
          </span>
        )}
      </div>
      {open && <ItemList items={Items} />}
    </li>
  );
}

const Delete = ({ variable, index }: { variable: Ref; index: number }) => (
  <Action
    needs="delete-variable"
    label="Delete"
    look="danger"
    question={`Delete variable "${variable.id}"?`}
    basis={index}
    run={async (client) => {
      await deleteVariable(client, variable, index);
      go(to.variables);
      return `Deleted ${variable.id}`;
    }}
  >
    Its earlier versions go with it. This cannot be undone.
  </Action>
);

function Shown({ variable, stored: { present, versions } }: { variable: Ref; stored: Stored }) {
  const [draft, setDraft] = useDraft(to.variable(variable));
  const readable = versions.length > 0 || !present;
  if (!present && !draft) {
    return (
      <Empty title={`Cannot find variable "${variable.id}"`}>
        It has been deleted, or this token may not list it. <a href={to.variables}>See all variables</a>
      </Empty>
    );
  }
  const edit = ({ ModifyIndex: index, Items: items }: Variable) =>
    setDraft({ base: { index, items }, rows: rowsOf(items) });
  return (
    <>
      <Heading
        kind="Variable"
        name={variable.id}
        status={present?.Lock && 'locked'}
        facts={[
          ['Namespace', variable.namespace],
          ['Version', versions[0]?.Version],
          ['Created', present && <When time={present.CreateTime} />],
          ['Changed', present && <When time={present.ModifyTime} />],
        ]}
      >
        {present && !draft && <Delete variable={variable} index={present.ModifyIndex} />}
      </Heading>
      {draft && <Editor {...{ variable, present, readable, draft, setDraft }} />}
      {present && !draft && (
        <Panel title="Items" tools={<Guarded needs="write-variable" label="Edit" onClick={() => edit(present)} />}>
          {readable ? (
            <ItemList key={present.ModifyIndex} items={present.Items} />
          ) : (
            <Empty title="This token may not read the items">It needs read on this path.</Empty>
          )}
        </Panel>
      )}
      {present && versions.length > 1 && !draft && (
        <Panel title="Versions">
          <ul class="checks">
            {versions.map((version, at) => (
              <Earlier key={version.ModifyIndex} {...{ variable, present, version }} before={versions[at + 1]} />
            ))}
          </ul>
        </Panel>
      )}
    </>
  );
}

export function VariablePage({ variable }: { variable: Ref }) {
  const last = useRef<Stored>(undefined);
  const live = useLive('variable', async (client) => {
    const [stored, allowed] = await Promise.all([
      readStored(client.in(variable.namespace), variable.id, last.current),
      readAllowed(client, variable.namespace, { path: variable.id }),
    ]);
    last.current = stored;
    return { stored, allowed };
  });
  return (
    <Loaded live={live} what={`variable "${variable.id}"`}>
      {({ stored, allowed }) => (
        <AllowedHere.Provider value={allowed}>
          <Shown variable={variable} stored={stored} />
        </AllowedHere.Provider>
      )}
    </Loaded>
  );
}
