import type { Explanation } from '../../../src/wire/job.ts';
import { Told } from '../../parts/finding.tsx';
import { Prose } from '../../parts/layout.tsx';
import { Notice } from '../../parts/states.tsx';
import { isAdvice } from '../../parts/status.tsx';
import { to } from '../../places.ts';

export function Why({ explanation: { Healthy, Summary, Groups, Namespace } }: { explanation: Explanation }) {
  const findings = Groups.flatMap(({ Name, Findings }) =>
    Findings.map((finding, at) => (
      <Told
        key={`${at} ${Name}`}
        finding={finding}
        launch={finding.JobID && to.job({ id: finding.JobID, namespace: Namespace })}
        group={Groups.length > 1 ? Name : undefined}
      />
    )),
  );
  // The summary repeats the first finding, unless that is only advice.
  const isAllWell = Groups.every(({ Findings }) => Findings.every(({ Kind }) => isAdvice(Kind)));
  return (
    <section class="stack" aria-label="Explanation">
      {isAllWell && (
        <Notice tone={Healthy ? 'good' : 'plain'}>
          <span>
            <Prose text={Summary} />
          </span>
        </Notice>
      )}
      {findings.length > 0 && <ul class="panel findings">{findings}</ul>}
    </section>
  );
}
