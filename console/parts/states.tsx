import type { ComponentChildren } from 'preact';
import { type Live, refresh } from '../api/live.ts';
import { isDenied, isMissing, messageOf } from '../api/session.ts';
import type { Tone } from './status.tsx';

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

export const Notice = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
    {children}
  </div>
);

interface LoadedProps<T> {
  live: Live<T>;
  /** Completes "Cannot load…". */
  what: string;
  children(value: T): ComponentChildren;
}

/** Shows a value once it is there, and otherwise why it is not. An outage leaves the last value on show. */
export function Loaded<T>({ live: { value, error }, what, children }: LoadedProps<T>) {
  if (isDenied(error)) return <Empty title={`This token may not read ${what}`}>{messageOf(error)}</Empty>;
  if (isMissing(error)) {
    return <Empty title={`Cannot find ${what}`}>It may have been purged, or collected some time after it ended.</Empty>;
  }
  return (
    <>
      {error !== undefined && (
        <Notice tone="bad">
          <span>
            {value === undefined ? `Cannot load ${what}` : `What is shown of ${what} is out of date`}.{' '}
            {messageOf(error)}
          </span>
          <button type="button" onClick={refresh}>
            Try again
          </button>
        </Notice>
      )}
      {value !== undefined ? children(value) : error === undefined && <div class="empty loading">Loading…</div>}
    </>
  );
}
