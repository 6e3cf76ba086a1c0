import type { Evidence, Finder, Finding, Sampled } from '../finding.ts';
import { check } from './check.ts';
import { crash } from './crash.ts';
import { template } from './template.ts';

/** What is wrong within allocations that are not the present concern, and so not in the evidence's own sample. */
export async function faultsIn(evidence: Evidence, sample: Sampled[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const finder of [crash, template, check]) findings.push(...(await finder({ ...evidence, sample })));
  return findings;
}

/** The faults of what an earlier version still runs. While a newer one is on its way, advice on the old would mislead. */
export const earlierVersion: Finder = async (evidence) => {
  const { outdated, failure, deployment, view } = evidence;
  const superseded = failure !== undefined || deployment?.status === 'running';
  return (await faultsIn(evidence, outdated)).map((finding) => ({
    ...finding,
    details: [`That allocation is of a version before the job's present one, ${view.head.version}.`].concat(
      finding.details ?? [],
    ),
    fix: superseded ? undefined : finding.fix,
  }));
};
