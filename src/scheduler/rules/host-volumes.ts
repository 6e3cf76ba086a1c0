import { nodeExcerpt } from '../../model/excerpt.ts';
import type { RuleSource } from './rule.ts';

export const hostVolumes: RuleSource = (_job, group) =>
  Object.values(group.Volumes).map(({ Source, ReadOnly }) => ({
    id: { code: 'host-volume', subject: Source },
    kind: 'equipment',
    passes: (node) =>
      node.fingerprint.hostVolumes.some(({ name, readOnly }) => name === Source && (ReadOnly || !readOnly)),
    explain: (nodes) => ({ code: 'host-volume', volume: Source, writable: !ReadOnly, nodes: nodeExcerpt(nodes) }),
  }));
