import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Client } from '../../src/client/client.ts';
import type { ActionName } from '../../src/wire/overview.ts';
import { useRefusal } from '../api/allowed.ts';
import { refresh } from '../api/live.ts';
import { connect, messageOf } from '../api/session.ts';
import { Notice } from './states.tsx';
import { toast } from './toast.tsx';

interface QuestionProps<Fields> {
  label: string;
  look?: 'primary' | 'danger' | 'quiet';
  disabled?: boolean;
  /** The dialog's title, which names what is acted on. */
  question: string;
  /** What the answer rests on besides the title, such as the count that is to be changed. */
  basis?: string | number;
  /** What the dialog's fields hold each time that it opens. */
  fields?: Fields;
  /** What will happen, and any fields. */
  children: ComponentChildren | ((fields: Fields, change: (patch: Partial<Fields>) => void) => ComponentChildren);
  /** Resolves to what to tell the user. */
  run(client: Client, fields: Fields): Promise<string>;
}

function Dialog<Fields>(props: QuestionProps<Fields> & { onClose(): void }) {
  const { label, look, question, children, run, onClose } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const [fields, setFields] = useState(props.fields as Fields);
  const [state, setState] = useState<{ busy?: boolean; problem?: string }>({});
  const latest = useRef(state);
  latest.current = state;
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => {
      if (!element?.open) return;
      // The page has taken the question away. A call that is under way tells its own outcome.
      element.close();
      const { busy, problem } = latest.current;
      if (!busy) toast.set(problem ?? `Nothing was done: things changed while "${label}" was waiting for an answer.`);
    };
  }, []);

  async function submit(event: Event) {
    event.preventDefault();
    if (latest.current.busy) return;
    latest.current = { busy: true };
    setState(latest.current);
    try {
      toast.set(await run(connect(), fields));
      dialog.current?.close();
    } catch (error) {
      latest.current = { problem: messageOf(error) };
      if (dialog.current?.open) setState(latest.current);
      else toast.set(messageOf(error));
    }
    refresh();
  }
  const change = (patch: Partial<Fields>) => setFields({ ...fields, ...patch });
  // Cancel comes first, and so has the focus unless there is a field.
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={question}>
      <form onSubmit={submit}>
        <h2>{question}</h2>
        <div class="consequence">{typeof children === 'function' ? children(fields, change) : children}</div>
        {state.problem && <Notice tone="bad">{state.problem}</Notice>}
        <div class="tools">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class={look === 'danger' ? 'danger solid' : 'primary'} aria-disabled={state.busy}>
            {label}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** A button that asks first. What was asked is what is done: if the subject changes, the question is gone for good. */
export function Question<Fields = undefined>(props: QuestionProps<Fields>) {
  const subject = props.disabled ? undefined : JSON.stringify([props.question, props.basis]);
  const [asked, ask] = useState<string>();
  useLayoutEffect(() => ask(undefined), [subject]);
  return (
    <>
      <button type="button" class={props.look} disabled={props.disabled} onClick={() => ask(subject)}>
        {props.label}
      </button>
      {subject && asked === subject && <Dialog {...props} onClose={() => ask(undefined)} />}
    </>
  );
}

/** Stands in for a button that the token may not use. It stays in the Tab order, and says why when it is pressed. */
const Refused = ({ label, refusal }: { label: string; refusal: string }) => (
  <button type="button" aria-disabled title={refusal} onClick={() => toast.set(refusal)}>
    {label}
  </button>
);

/** A change to the cluster. */
export function Action<Fields = undefined>(props: QuestionProps<Fields> & { needs: ActionName }) {
  const refusal = useRefusal(props.needs);
  return refusal ? <Refused label={props.label} refusal={refusal} /> : <Question {...props} />;
}

/** A button that leads to a change, and makes none itself. */
export function Guarded(props: { needs: ActionName; label: string; look?: 'primary'; onClick(): void }) {
  const refusal = useRefusal(props.needs);
  if (refusal) return <Refused label={props.label} refusal={refusal} />;
  return (
    <button type="button" class={props.look} onClick={props.onClick}>
      {props.label}
    </button>
  );
}
