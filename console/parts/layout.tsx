import type { ComponentChildren } from 'preact';
import { percent, relative } from '../format.ts';
import { useTitle } from '../places.ts';
import { Status } from './status.tsx';

interface PanelProps {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export const Panel = ({ title, note, tools, children }: PanelProps) => (
  <section class="panel" aria-label={title} tabIndex={-1}>
    <header>
      <h2>{title}</h2>
      <span class="muted note">{note}</span>
      <div class="tools">{tools}</div>
    </header>
    {children}
  </section>
);

interface HeadingProps {
  kind: string;
  name: string;
  status?: string;
  /** Those without a value are left out. */
  facts?: [label: string, value: ComponentChildren][];
  children?: ComponentChildren;
}

export function Heading({ kind, name, status, facts = [], children }: HeadingProps) {
  useTitle(name);
  return (
    <div class="heading">
      <h1>
        <span class="muted">{kind}</span> {name}
      </h1>
      {status && <Status word={status} />}
      <div class="tools">{children}</div>
      <dl>
        {facts
          .filter(([, value]) => value !== undefined && value !== '')
          .map(([label, value]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </div>
  );
}

/** Parts of a whole, side by side. The numbers are always written beside it. */
export const Bar = ({ of, parts }: { of: number; parts: [tone: string, amount: number][] }) => (
  <span class="bar" aria-hidden="true">
    {parts.map(([tone, amount]) => (
      <span key={tone} class={tone} style={{ width: `${Math.min(100, (amount / Math.max(1, of)) * 100)}%` }} />
    ))}
  </span>
);

/** Past this share, little more will fit. */
export const NEARLY_FULL = 0.9;

export const Usage = ({ used, of }: { used: number; of: number }) => (
  <Bar of={of} parts={[[used > of * NEARLY_FULL ? 'warn' : 'accent', used]]} />
);

export const Figure = (props: { label: string; value: string; note: string; children: ComponentChildren }) => (
  <section class="panel figure" aria-label={props.label}>
    <h2>{props.label}</h2>
    <strong>{props.value}</strong>
    <span class="muted">{props.note}</span>
    {props.children}
  </section>
);

export const Gauge = (props: { label: string; used: number; of: number; unit(amount: number): string }) => (
  <Figure
    label={`${props.label} allocated`}
    value={percent(props.used, props.of)}
    note={`${props.unit(props.used)} of ${props.unit(props.of)}`}
  >
    <Usage used={props.used} of={props.of} />
  </Figure>
);

export const When = ({ time }: { time: number }) => (
  <time dateTime={new Date(time).toISOString()} title={new Date(time).toLocaleString()}>
    {relative(time)}
  </time>
);

export const Filter = ({ label, value, onChange }: { label: string; value: string; onChange(text: string): void }) => (
  <input
    type="search"
    aria-label={label}
    placeholder={label}
    value={value}
    onInput={(event) => onChange(event.currentTarget.value)}
  />
);

interface SegmentsProps<Value> {
  choices: readonly (readonly [Value, label: string])[];
  value: Value;
  onChange(value: Value): void;
}

export const Segments = <Value extends string>({ choices, value, onChange }: SegmentsProps<Value>) => (
  <span class="segments">
    {choices.map(([each, label]) => (
      <button key={each} type="button" aria-pressed={each === value} onClick={() => onChange(each)}>
        {label}
      </button>
    ))}
  </span>
);

/** The server marks commands with backticks. All of it stays text. */
export const Prose = ({ text }: { text: string }) => (
  <>{text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}</>
);
