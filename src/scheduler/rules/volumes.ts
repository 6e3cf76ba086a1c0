import { nodeExcerpt } from '../../model/excerpt.ts';
import type { Node } from '../../model/node.ts';
import type { VolumeProvider } from '../../model/volume-mount.ts';
import type { Siting } from '../place/volumes.ts';
import type { Rule } from './rule.ts';

function canMount({ instanceId, fingerprint: { volumeHost: host } }: Node, provider: VolumeProvider): boolean {
  if (!host?.providers.includes(provider)) return false;
  return provider === 'efs' || (instanceId ?? host.localInstance) !== undefined;
}

/** The rules that come of which volumes an allocation mounts. They are not in the list, since the job does not tell them. */
export function volumeRules({ providers, zone }: Siting): Rule[] {
  const rules = providers.map(
    (provider): Rule => ({
      id: { code: 'volume-provider', subject: provider },
      kind: 'equipment',
      passes: (node) => canMount(node, provider),
      explain: (nodes) => ({ code: 'volume-provider', provider, nodes: nodeExcerpt(nodes) }),
    }),
  );
  if (zone === undefined) return rules;
  return rules.concat({
    id: { code: 'volume-zone', subject: zone },
    kind: 'equipment',
    passes: (node) => node.fingerprint.volumeHost?.zone === zone,
    explain: (nodes) => ({ code: 'volume-zone', zone, nodes: nodeExcerpt(nodes) }),
  });
}
