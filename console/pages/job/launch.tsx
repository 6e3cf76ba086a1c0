import { route } from '../../../src/client/route.ts';
import { MAX_PAYLOAD_BYTES } from '../../../src/model/launch.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import { Dispatched, type Job } from '../../../src/wire/job.ts';
import { number } from '../../format.ts';
import { Action } from '../../parts/action.tsx';
import { go, to } from '../../places.ts';

/** Launching a job by hand, and pausing its schedule. */

const LaunchNow = ({ job: { ID, Namespace, MaxRunning } }: { job: Job }) => (
  <Action
    needs="launch"
    label="Launch now"
    look="primary"
    question={`Launch "${ID}" now?`}
    run={async (client) => {
      await client.in(Namespace).write('PUT', route`/v1/job/${ID}/periodic/force`, Scheduled);
      return `Launched ${ID}`;
    }}
  >
    {MaxRunning ? 'It takes its turn in the queue.' : 'It starts at once, even if an earlier launch is still running.'}{' '}
    The schedule stays as it is.
  </Action>
);

function Pause({ job: { ID, Namespace, DroverPaused } }: { job: Job }) {
  const [verb, label, done] = DroverPaused ? ['resume', 'Resume', 'Resumed'] : ['pause', 'Pause', 'Paused'];
  return (
    <Action
      needs="pause"
      label={label}
      question={`${label} the schedule of "${ID}"?`}
      run={async (client) => {
        await client.in(Namespace).write('PUT', route`/drover/v1/job/${ID}/${verb}`, Scheduled);
        return `${done} ${ID}`;
      }}
    >
      {DroverPaused
        ? 'It launches from its next time on. The times that passed are not made up for.'
        : 'Launches that have been made go on. It stays paused through new versions.'}
    </Action>
  );
}

interface Fields {
  meta: ReadonlyMap<string, string>;
  typed: string;
  file?: File | undefined;
  /** New with each change, so that pressing again after a lost reply launches nothing twice. */
  attempt: string;
}

const payloadOf = ({ file, typed }: Fields): Blob => file ?? new Blob([typed]);
const sizeOf = (payload: Blob): string => `${number(payload.size)} of ${number(MAX_PAYLOAD_BYTES)} bytes`;

async function encoded(payload: Blob): Promise<string> {
  if (payload.size > MAX_PAYLOAD_BYTES) {
    throw new Error(`The payload is too large: ${sizeOf(payload)}. Store it elsewhere, and pass its address.`);
  }
  return btoa(String.fromCharCode(...new Uint8Array(await payload.arrayBuffer())));
}

interface PayloadProps {
  required: boolean;
  fields: Fields;
  change(patch: Partial<Fields>): void;
}

function Payload({ required, fields, change }: PayloadProps) {
  const { file, typed } = fields;
  const payload = payloadOf(fields);
  return (
    <div class="field">
      {file ? (
        <div class="line">
          <span>
            <strong>Payload</strong> <span class="mono">{file.name}</span>
          </span>
          <button type="button" onClick={() => change({ file: undefined })}>
            Remove file
          </button>
        </div>
      ) : (
        <>
          <label>
            <span>Payload {!required && <span class="muted">optional</span>}</span>
            <textarea
              class="boxed"
              rows={4}
              required={required}
              spellcheck={false}
              value={typed}
              onInput={(event) => change({ typed: event.currentTarget.value })}
            />
          </label>
          <label class="inline">
            <span class="muted">or a file</span>
            <input type="file" onChange={(event) => change({ file: event.currentTarget.files?.[0] })} />
          </label>
        </>
      )}
      <span class={payload.size > MAX_PAYLOAD_BYTES ? 'trouble' : 'muted'}>{sizeOf(payload)}</span>
    </div>
  );
}

function Dispatch({ job, rules }: { job: Job; rules: NonNullable<Job['ParameterizedJob']> }) {
  const keys = [...new Set([...rules.MetaRequired, ...rules.MetaOptional])];
  return (
    <Action<Fields>
      needs="dispatch"
      label="Dispatch"
      look="primary"
      question={`Dispatch "${job.ID}"?`}
      basis={JSON.stringify(rules)}
      fields={{ meta: new Map(), typed: '', attempt: crypto.randomUUID() }}
      run={async (client, fields) => {
        // An optional key that is left empty keeps the job's own value.
        const Meta = Object.fromEntries([...fields.meta].filter(([, value]) => value !== ''));
        const body = { Meta, Payload: await encoded(payloadOf(fields)) };
        const { DispatchedJobID: id } = await client
          .in(job.Namespace)
          .write('PUT', route`/v1/job/${job.ID}/dispatch`, Dispatched, {
            body,
            query: { idempotency_token: fields.attempt },
          });
        go(to.job({ id, namespace: job.Namespace }));
        return `Dispatched ${id}`;
      }}
    >
      {(fields, set) => {
        const change = (patch: Partial<Fields>) => set({ ...patch, attempt: crypto.randomUUID() });
        return (
          <>
            {keys.map((key) => (
              <label key={key}>
                <span>
                  {key} {!rules.MetaRequired.includes(key) && <span class="muted">optional</span>}
                </span>
                <input
                  required={rules.MetaRequired.includes(key)}
                  autocomplete="off"
                  placeholder={rules.MetaRequired.includes(key) ? undefined : job.Meta.get(key)}
                  value={fields.meta.get(key) ?? ''}
                  onInput={(event) => change({ meta: new Map(fields.meta).set(key, event.currentTarget.value) })}
                />
              </label>
            ))}
            {rules.Payload !== 'forbidden' && (
              <Payload required={rules.Payload === 'required'} {...{ fields, change }} />
            )}
            <span class="muted">
              It runs as a job of its own.
              {(keys.length > 0 || rules.Payload !== 'forbidden') && ' Whoever may read that job can read these.'}
            </span>
          </>
        );
      }}
    </Action>
  );
}

/** A job that is both kinds is dispatched first, and what that makes is periodic. */
export const Launch = ({ job }: { job: Job }) =>
  job.ParameterizedJob && !job.Dispatched ? (
    <Dispatch job={job} rules={job.ParameterizedJob} />
  ) : (
    <>
      <LaunchNow job={job} />
      {job.Periodic?.Enabled && <Pause job={job} />}
    </>
  );
