import { shortId } from '../../src/model/short-id.ts';
import { to } from '../places.ts';
import { Prose } from './layout.tsx';
import { toneOf, wordFor } from './status.tsx';

interface Finding {
  Kind: string;
  Summary: string;
  Details: string[];
  Fix: string;
  AllocID?: string;
  NodeID?: string;
}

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

export const Told = ({ finding, group, launch }: { finding: Finding; group?: string; launch?: string }) => (
  <li class={toneOf(wordFor(finding.Kind))}>
    <div class="line">
      <strong>
        {group !== undefined && <span class="tag">{group}</span>}
        {finding.Summary}
      </strong>
      <span class="tools">
        {launch && <a href={launch}>Launch</a>}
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
