import type { DrainExplanation } from '../../wire/why.ts';
import { bullets, indent, section } from '../output/layout.ts';
import { type Block, lines } from '../output/text.ts';

type Told = Pick<DrainExplanation['Findings'][number], 'Summary' | 'Details' | 'Fix'>;

export const listed = (findings: Told[]) =>
  findings.flatMap((finding) => [...bullets([finding.Summary]), ...indent(finding.Details.flatMap(lines), 2)]);

export const remedies = (findings: Told[]) =>
  section('What would fix it', bullets([...new Set(findings.map((finding) => finding.Fix).filter(Boolean))]));

export const drainView = ({ Summary, Findings }: DrainExplanation): Block[] => [
  [Summary],
  listed(Findings),
  remedies(Findings),
];
