import { familyOf } from '../../../src/model/launch.ts';
import { Heading } from '../../parts/layout.tsx';
import { Notice } from '../../parts/states.tsx';
import { type Ref, to } from '../../places.ts';
import { Timeline } from '../timeline/page.tsx';
import { Runs } from './runs.tsx';

/** A job that is not there. Its runs and the changes to it outlast it. */
export function Collected({ job }: { job: Ref }) {
  const parent = familyOf(job.id);
  return (
    <>
      <Heading
        kind="Job"
        name={job.id}
        facts={[
          ['Namespace', job.namespace],
          ['Launched by', parent === job.id ? undefined : <a href={to.job({ ...job, id: parent })}>{parent}</a>],
        ]}
      />
      <Notice tone="plain">
        Cannot find job "{job.id}". If it was purged, or collected some time after it ended, what is on record is below.
      </Notice>
      <Runs job={job} title="Runs" />
      <Timeline job={job} />
    </>
  );
}
