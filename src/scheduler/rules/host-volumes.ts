import { nodeExcerpt } from '../../model/excerpt.ts';
import { hostVolumesOf } from '../../model/job/volumes.ts';
import type { RuleSource } from './rule.ts';

export const hostVolumes: RuleSource = (_job, group) =>
  hostVolumesOf(group).map(({ Source, ReadOnly }) => ({
    id: { code: 'host-volume', subject: Source },
    kind: 'equipment',
    passes: (node) =>
      node.fingerprint.hostVolumes.some(({ name, readOnly }) => name === Source && (ReadOnly || !readOnly)),
    explain: (nodes) => ({ code: 'host-volume', volume: Source, writable: !ReadOnly, nodes: nodeExcerpt(nodes) }),
  }));
