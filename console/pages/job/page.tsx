import { route } from '../../../src/client/route.ts';
import { Scheduled } from '../../../src/wire/fields.ts';
import { Explanation, hasDependencies, Job } from '../../../src/wire/job.ts';
import { AllocationRow } from '../../../src/wire/overview.ts';
import { hasQueue } from '../../../src/wire/queue.ts';
import { AllowedHere, readAllowed } from '../../api/allowed.ts';
import { type Live, useLive } from '../../api/live.ts';
import { isMissing, ONCE } from '../../api/session.ts';
import { Action } from '../../parts/action.tsx';
import { Allocations } from '../../parts/allocations.tsx';
import { Heading, When } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/states.tsx';
import { isNote, jobWord, toneOf, wordFor } from '../../parts/status.tsx';
import { UsagePanel } from '../../parts/usage/panel.tsx';
import { go, type Ref, to } from '../../places.ts';
import { Timeline } from '../timeline/page.tsx';
import { Collected } from './collected.tsx';
import { DependencyGraph, Retry } from './dependencies.tsx';
import { EditJob } from './editor.tsx';
import { Groups, isParent } from './groups.tsx';
import { Launch } from './launch.tsx';
import { Queue } from './queue.tsx';
import { Rollout } from './rollout.tsx';
import { Runs } from './runs.tsx';
import { Versions } from './versions.tsx';
import { Why } from './why.tsx';

const TABS = [
  ['', 'Status'],
  ['usage', 'Usage'],
  ['runs', 'Runs'],
  ['timeline', 'Timeline'],
  ['versions', 'Versions'],
  ['edit', 'Edit'],
] as const;

/** A job that launches others runs nothing itself, and lists its launches under Status. */
const OF_OWN_WORK = ['usage', 'runs'];

/** Away from the Status tab, the explanation gives only the heading's word, and may cost dry runs. */
const QUIET_INTERVAL_MS = 30_000;

function wordOf({ Stop, Status, DroverPaused }: Job, why: Explanation | undefined): string | undefined {
  const findings = why && !why.Healthy ? why.Groups.flatMap(({ Findings }) => Findings) : [];
  const problems = findings.filter(({ Kind }) => !isNote(Kind));
  const finding = problems.find(({ Kind }) => toneOf(wordFor(Kind)) === 'bad') ?? problems[0];
  return why && jobWord(Stop ? 'stopped' : DroverPaused ? 'paused' : Status, finding?.Kind);
}

const hasFailedWork = (job: Job, why: Explanation | undefined) =>
  job.Type.endsWith('batch') && why?.Groups.some(({ Findings }) => Findings.some(({ Kind }) => Kind === 'reschedule'));

/** Times on the page are in the browser's zone, which the schedule's need not be. */
const scheduleOf = ({ Periodic, DroverPaused }: Job) =>
  Periodic && `${Periodic.Specs.join(', ')} in ${Periodic.TimeZone || 'UTC'}${DroverPaused ? ' (paused)' : ''}`;

function JobAllocations({ job: { ID, Namespace } }: { job: Job }) {
  const allocations = useLive('allocations', (client) =>
    client.in(Namespace).list(route`/drover/v1/overview/job/${ID}`, AllocationRow, ONCE),
  );
  return (
    <Loaded live={allocations} what="the allocations">
      {({ value }) => <Allocations rows={value} page="job" />}
    </Loaded>
  );
}

const StatusTab = ({ job, why }: { job: Job; why: Live<Explanation> }) => (
  <>
    <Loaded live={why} what="the explanation">
      {(explanation) => <Why explanation={explanation} />}
    </Loaded>
    {hasDependencies(job) && <DependencyGraph job={job} />}
    {hasQueue(job) && <Queue job={job} />}
    <div class="halves">
      <Groups job={job} explanation={why.value} />
      {!isParent(job) && <Rollout job={job} />}
    </div>
    {isParent(job) ? (
      <Runs job={{ id: job.ID, namespace: job.Namespace }} title="Launches" />
    ) : (
      <JobAllocations job={job} />
    )}
  </>
);

function Stop({ job: { ID, Namespace, Stop: purge } }: { job: Job }) {
  return (
    <Action
      needs={purge ? 'purge' : 'stop'}
      label={purge ? 'Purge' : 'Stop'}
      look="danger"
      question={`${purge ? 'Purge' : 'Stop'} job "${ID}"?`}
      run={async (client) => {
        await client.in(Namespace).write('DELETE', route`/v1/job/${ID}`, Scheduled, { query: { purge } });
        if (purge) go(to.overview);
        return purge ? `Purged ${ID}` : `Stopping ${ID}`;
      }}
    >
      {purge
        ? 'The job and its versions are forgotten. This cannot be undone.'
        : 'All of its tasks are stopped. The job is kept, and can be run again.'}
    </Action>
  );
}

export function JobPage({ job: ref, tab }: { job: Ref; tab: string }) {
  const live = useLive('job', (client) =>
    Promise.all([
      client.in(ref.namespace).read(route`/v1/job/${ref.id}`, Job, ONCE),
      readAllowed(client, ref.namespace, { job: ref.id }),
    ]),
  );
  const shown = TABS.find(([name]) => name === tab)?.[0] ?? '';
  const why = useLive(
    shown,
    (client) => client.in(ref.namespace).read(route`/drover/v1/job/${ref.id}/why`, Explanation, ONCE),
    shown === '' ? undefined : QUIET_INTERVAL_MS,
  );
  if (isMissing(live.error)) return <Collected job={ref} />;
  return (
    <Loaded live={live} what={`job "${ref.id}"`}>
      {([job, allowed]) => (
        <AllowedHere.Provider value={allowed}>
          <Heading
            kind="Job"
            name={job.ID}
            status={wordOf(job, why.value)}
            facts={[
              ['Type', job.Type],
              ['Namespace', job.Namespace],
              ['Version', job.Version],
              ['Priority', job.Priority],
              ['Pool', job.NodePool],
              ['Datacenters', job.Datacenters.join(', ')],
              ['Schedule', scheduleOf(job)],
              ['Launched by', job.ParentID && <a href={to.job({ ...ref, id: job.ParentID })}>{job.ParentID}</a>],
              ['Submitted', <When time={job.SubmitTime} />],
            ]}
          >
            {!job.Stop && isParent(job) && <Launch job={job} />}
            {hasFailedWork(job, why.value) && <Retry job={job} />}
            <Stop job={job} />
          </Heading>
          <nav class="tabs" aria-label="Job">
            {TABS.filter(([name]) => !isParent(job) || !OF_OWN_WORK.includes(name)).map(([name, label]) => (
              <a key={name} href={to.job(ref, name)} aria-current={name === shown ? 'page' : undefined}>
                {name === 'edit' && !allowed.Actions.includes('plan') ? 'File' : label}
              </a>
            ))}
          </nav>
          {shown === '' && <StatusTab job={job} why={why} />}
          {shown === 'usage' && (
            <UsagePanel
              path={route`/drover/v1/usage/job/${ref.id}`}
              namespace={ref.namespace}
              note="Per allocation: mean CPU and highest memory, against what is asked for now"
            />
          )}
          {shown === 'runs' && <Runs job={ref} title="Runs" />}
          {shown === 'timeline' && <Timeline job={ref} />}
          {shown === 'versions' && <Versions job={job} />}
          {shown === 'edit' && <EditJob job={job} />}
        </AllowedHere.Provider>
      )}
    </Loaded>
  );
}
