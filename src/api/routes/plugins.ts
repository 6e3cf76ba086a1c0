import { listVolumes } from '../../control/volumes/reads.ts';
import type { Node } from '../../model/node.ts';
import { GIB, providerNamed } from '../../model/volume.ts';
import { VolumeProvider } from '../../model/volume-mount.ts';
import type * as wire from '../../wire/index.ts';
import { spanOf } from '../page.ts';
import { found, json } from '../reply.ts';
import { A_TOKEN, inNamespace } from '../requirements.ts';
import { route } from '../route.ts';
import { healthShape } from '../shapes/volume.ts';
import { countHosts, fleetOf, hostsOf, TO_LIST_VOLUMES } from './volumes.ts';

/** The built-in providers, in the form of Nomad's CSI plugins. Each answers to any ID that names it. */

const LISTED_IDS = VolumeProvider.options.map((provider) => `aws-${provider}`);

export function pluginIds(prefix: string): string[] {
  return providerNamed(prefix) ? [prefix] : LISTED_IDS.filter((id) => id.startsWith(prefix));
}

const pluginStub = (ID: string, provider: VolumeProvider, hosts: readonly Node[]) =>
  ({ ID, ...healthShape(provider, countHosts(hosts)), CreateIndex: 1, ModifyIndex: 1 }) satisfies wire.Sent<
    typeof wire.Plugin
  >;

function nodeInfo(PluginID: string, { id, status, instanceId, fingerprint: { volumeHost } }: Node) {
  const Healthy = status === 'ready';
  const AccessibleTopology = { Segments: { 'topology.ebs.csi.aws.com/zone': volumeHost?.zone } };
  const NodeInfo = { ID: instanceId ?? id, MaxVolumes: volumeHost?.maxAttachments, AccessibleTopology };
  return { PluginID, Healthy, HealthDescription: Healthy ? 'healthy' : 'its node is down', NodeInfo };
}

export const PLUGINS = [
  route('GET /v1/plugins', A_TOKEN, async (call) => {
    const fleet = await fleetOf(call);
    const stubs = pluginIds(spanOf(call).prefix).flatMap((id) => {
      const provider = providerNamed(id);
      return provider ? pluginStub(id, provider, hostsOf(fleet, { provider })) : [];
    });
    return json(stubs, 1);
  }),

  route('GET /v1/plugin/csi/:id', A_TOKEN, async (call) => {
    const provider = found(providerNamed(call.id), 'plugin');
    const hosts = hostsOf(await fleetOf(call), { provider });
    const shown = call.permissions.inArea('node', 'read') ? hosts : [];
    const Nodes = Object.fromEntries(shown.map((node) => [node.id, nodeInfo(call.id, node)]));
    return json(
      { ...pluginStub(call.id, provider, hosts), Version: 'built-in', Controllers: {}, Nodes, Allocations: [] },
      1,
    );
  }),

  // Nomad lists all that a plugin can see. Here that would show a team the disks of others.
  route('GET /v1/volumes/external', inNamespace(...TO_LIST_VOLUMES), async ({ platform, namespace, request }) => {
    const provider = found(providerNamed(request.query.get('plugin_id') ?? ''), 'plugin');
    const Volumes = [];
    for await (const volume of listVolumes(platform, namespace)) {
      const { externalId: ExternalID, snapshotId: SnapshotID = '', sizeGiB = 0 } = volume;
      if (ExternalID && volume.provider === provider)
        Volumes.push({ ExternalID, SnapshotID, CapacityBytes: sizeGiB * GIB });
    }
    return json({ Volumes, NextToken: '' }, 1);
  }),
];
