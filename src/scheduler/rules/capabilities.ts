import { nodeExcerpt } from '../../model/excerpt.ts';
import { capabilitiesFor } from '../../model/job/needed-capabilities.ts';
import type { RuleSource } from './rule.ts';
/** Keeps a group off an agent that would run it without a part that it does not know. */
export const capabilities: RuleSource = (job, group) =>
  capabilitiesFor(job, group).map((capability) => ({
    id: { code: 'capability', subject: capability },
    kind: 'capability',
    passes: (node) => node.fingerprint.capabilities.includes(capability),
    explain: (nodes) => ({ code: 'capability', capability, nodes: nodeExcerpt(nodes) }),
  }));
