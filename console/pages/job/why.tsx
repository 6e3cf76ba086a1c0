import { shortId } from '../../../src/model/short-id.ts';
import type { Explanation } from '../../../src/wire/job.ts';
import { Prose } from '../../parts/layout.tsx';
import { Notice } from '../../parts/states.tsx';
import { toneOf, wordFor } from '../../parts/status.tsx';
import { to } from '../../places.ts';

type Finding = Explanation['Groups'][number]['Findings'][number];

/** What follows a detail's first line is a task's own output. */
function Detail({ text }: { text: string }) {
  const [first = '', ...output] = text.split('\n');
  return (
    <>
      <p class="muted">
        <Prose text={first} />
      </p>
      {output.length > 0 && <pre>{output.join('\n')}</pre>}
    </>
  );
}

const Told = ({ finding, group, namespace }: { finding: Finding; group?: string; namespace: string }) => (
  <li class={toneOf(wordFor(finding.Kind))}>
    <div class="line">
      <strong>
        {group !== undefined && <span class="tag">{group}</span>}
        {finding.Summary}
      </strong>
      <span class="tools">
        {finding.JobID && <a href={to.job({ id: finding.JobID, namespace })}>Launch</a>}
        {finding.AllocID && <a href={to.allocation(finding.AllocID)}>Allocation {shortId(finding.AllocID)}</a>}
        {finding.NodeID && <a href={to.node(finding.NodeID)}>Node</a>}
      </span>
    </div>
    {finding.Details.map((text) => (
      <Detail key={text} text={text} />
    ))}
    {finding.Fix && (
      <p>
        <b>Fix</b> <Prose text={finding.Fix} />
      </p>
    )}
  </li>
);

export function Why({ explanation: { Healthy, Summary, Groups, Namespace } }: { explanation: Explanation }) {
  const findings = Groups.flatMap(({ Name, Findings }) =>
    Findings.map((finding, at) => (
      <Told
        key={`${at} ${Name}`}
        finding={finding}
        namespace={Namespace}
        group={Groups.length > 1 ? Name : undefined}
      />
    )),
  );
  return (
    <section aria-label="Explanation">
      {findings.length > 0 ? (
        <ul class="panel findings">{findings}</ul>
      ) : (
        <Notice tone={Healthy ? 'good' : 'plain'}>{Summary}</Notice>
      )}
    </section>
  );
}
