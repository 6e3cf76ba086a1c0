import { number, quantity } from '../../format.ts';
import { Notice } from '../../parts/states.tsx';
import { Diff } from './diff.tsx';
import { changesOnlyText, type Planned } from './edit.ts';

const VERBS = new Map([
  ['create', 'to start'],
  ['destroy', 'to stop'],
  ['create/destroy update', 'to replace'],
  ['in-place update', 'to update in place'],
  ['migrate', 'to move'],
  ['canary', 'to try as canary'],
  ['ignore', 'left alone'],
]);

/** What running would do that the groups' counts do not show. */
function remarkOn(planned: Planned): string | undefined {
  const { ref, plan, original } = planned;
  if (original?.job.Stop) return 'The job is stopped, and this starts it again.';
  if (changesOnlyText(planned)) return 'Only the text changes. Running saves it.';
  if (original) return undefined;
  const subject = `Job "${ref.id}" in namespace "${ref.namespace}"`;
  return plan.JobModifyIndex > 0 ? `${subject} exists already, and this replaces it.` : `${subject} is new.`;
}

export const Effects = ({ planned, planned: { plan } }: { planned: Planned }) => (
  <ul class="effects">
    {planned.drifted && (
      <li>
        <Notice tone="warn">
          The job has values that its stored file does not give, such as variables from the environment. The plan may
          undo them: check that each change in it is yours.
        </Notice>
      </li>
    )}
    {remarkOn(planned) && <li>{remarkOn(planned)}</li>}
    {plan.Diff?.TaskGroups.map(({ Name, Updates }) => (
      <li key={Name}>
        <strong>{Name}</strong>:{' '}
        {[...Updates].map(([kind, count]) => `${number(count)} ${VERBS.get(kind) ?? kind}`).join(', ') ||
          'nothing to do'}
      </li>
    ))}
    {plan.Annotations?.PreemptedAllocs.map(({ ID, JobID, TaskGroup }) => (
      <li key={ID}>
        It preempts an allocation of group "{TaskGroup}" of job "{JobID}".
      </li>
    ))}
  </ul>
);

export function PlanResult({ planned }: { planned: Planned }) {
  const { FailedTGAllocs, Warnings, Diff: diff } = planned.plan;
  return (
    <>
      <div class="padded stack">
        {FailedTGAllocs.size === 0 && <Notice tone="good">All that would start now finds a place.</Notice>}
        {[...FailedTGAllocs].map(([group, { CoalescedFailures, Drover }]) => (
          <Notice key={group} tone="warn">
            {quantity(CoalescedFailures + 1, 'allocation')} of group "{group}" would wait: {Drover?.Reasons.join('; ')}.
          </Notice>
        ))}
        {Warnings && <Notice tone="warn">{Warnings}</Notice>}
        <Effects planned={planned} />
      </div>
      {/* For a new job it would only list the defaults. */}
      {diff && diff.Type !== 'Added' && <Diff diff={diff} />}
    </>
  );
}
