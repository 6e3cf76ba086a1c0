import pMap from 'p-map';
import { z } from 'zod';
import { getAllocation, getSpec } from '../../control/jobs/reads.ts';
import { glanceAtFleet } from '../../control/scheduling/loads.ts';
import { createVolume, registerVolume } from '../../control/volumes/define.ts';
import { forceDetach } from '../../control/volumes/detach.ts';
import { glanceAtVolume, listVolumes, requireVolume, volumeName } from '../../control/volumes/reads.ts';
import { deleteVolume, deregisterVolume } from '../../control/volumes/remove.ts';
import { explainVolume } from '../../control/why/volume.ts';
import type { Node } from '../../model/node.ts';
import type { Volume, VolumeRef } from '../../model/volume.ts';
import type { VolumeUse } from '../../model/volume-use.ts';
import type * as wire from '../../wire/index.ts';
import { invalid, keyName, namedOnce, queryFlag, queryOf } from '../input.ts';
import { isListed, page, spanOf, splitToken } from '../page.ts';
import { empty, json, withIndex } from '../reply.ts';
import { inNamespace, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { allocationStub } from '../shapes/allocation.ts';
import { MAX_HOLDERS, type VolumeFacts, volumeShape, volumeStub } from '../shapes/volume.ts';
import { volumeIn } from '../volume-input.ts';

const READS_AT_ONCE = 16;

/** As in Nomad, whoever may read or list jobs may do the same with their volumes. */
export const TO_LIST_VOLUMES = ['csi-list-volume', 'csi-read-volume', 'csi-mount-volume', 'list-jobs'] as const;
const READ = inNamespace('csi-read-volume', 'csi-mount-volume', 'read-job');
export const WRITE_VOLUMES = inNamespace('csi-write-volume');

const volumeOf = ({ namespace, id }: Call): VolumeRef => ({ namespace, id });

export const fleetOf = async ({ platform }: Call): Promise<Node[]> =>
  [...(await glanceAtFleet(platform)).values()].map(({ node }) => node);

export const hostsOf = (fleet: readonly Node[], { provider, zone }: Pick<Volume, 'provider' | 'zone'>): Node[] =>
  fleet.filter(
    ({ fingerprint: { volumeHost: host } }) => host?.providers.includes(provider) && (zone ?? host.zone) === host.zone,
  );

export const countHosts = (hosts: readonly Node[]) => ({
  expected: hosts.length,
  healthy: hosts.filter(({ status }) => status === 'ready').length,
});

async function factsOf({ platform }: Call, volume: Volume, fleet: readonly Node[]): Promise<VolumeFacts> {
  const rows = await glanceAtVolume(platform, volume);
  return {
    ...rows,
    volume,
    finding: await explainVolume(platform, volume, rows),
    nodes: countHosts(hostsOf(fleet, volume)),
  };
}

async function inFull(call: Call, volume: Volume) {
  const { platform, permissions } = call;
  const facts = await factsOf(call, volume, await fleetOf(call));
  const stubOf = async ({ jobId, allocId }: VolumeUse) => {
    const allocation = await getAllocation(platform, { namespace: volume.namespace, jobId }, allocId);
    return allocation ? [allocationStub(allocation, await getSpec(platform, allocation))] : [];
  };
  const shown = permissions.inNamespace(volume.namespace, 'read-job') ? facts.uses.slice(0, MAX_HOLDERS) : [];
  return volumeShape(facts, (await pMap(shown, stubOf, { concurrency: READS_AT_ONCE })).flat());
}

const ListQuery = z.object({
  type: z.enum(['csi', 'host'], 'expected csi or host').optional(),
  plugin_id: z.string().optional(),
  node_id: z.string().optional(),
});

async function list(call: Call) {
  const { type, plugin_id, node_id } = queryOf(call.request, ListQuery);
  // The stock CLI asks for both types, and Drover has no dynamic host volumes.
  if (type === 'host') return json([], 1);
  const { prefix, from } = spanOf(call);
  const [namespace, id] = splitToken(from);
  const within = call.namespace === ALL_NAMESPACES ? undefined : call.namespace;
  let fleet: Promise<Node[]> | undefined;
  return page(call, listVolumes(call.platform, within, { prefix, from: from && volumeName({ namespace, id }) }), {
    token: (volume) => `${volume.namespace}.${volume.id}`,
    async row(volume) {
      if (!isListed(call, { namespace: volume.namespace }) || (plugin_id ?? volume.pluginId) !== volume.pluginId)
        return undefined;
      fleet ??= fleetOf(call);
      const facts = await factsOf(call, volume, await fleet);
      return !node_id || facts.uses.some(({ nodeId }) => nodeId === node_id) ? volumeStub(facts) : undefined;
    },
  });
}

const define = (verb: 'create' | 'register') => async (call: Call) => {
  const { spec, warnings } = volumeIn(call.request, call.namespace, verb);
  namedOnce('ID', call.id, spec.id);
  const volume = await (verb === 'create' ? createVolume : registerVolume)(call, spec);
  const written = { Volumes: [await inFull(call, volume)], Warnings: warnings.join('\n') };
  return withIndex(json(written satisfies wire.Sent<typeof wire.VolumesWritten>), volume.modifyIndex);
};

export const VOLUMES = [
  route('GET /v1/volumes', toList(...TO_LIST_VOLUMES), list),

  route('GET /v1/volume/csi/:id', READ, async (call) => {
    const volume = await requireVolume(call.platform, volumeOf(call));
    return json(await inFull(call, volume), volume.modifyIndex);
  }),

  route('PUT /v1/volume/csi/:id', WRITE_VOLUMES, define('register')),
  route('PUT /v1/volume/csi/:id/create', WRITE_VOLUMES, define('create')),
  route('DELETE /v1/volume/csi/:id/delete', WRITE_VOLUMES, (call) => deleteVolume(call, volumeOf(call)).then(empty)),

  route('DELETE /v1/volume/csi/:id', WRITE_VOLUMES, (call) => {
    const { force } = queryOf(call.request, z.object({ force: queryFlag }));
    return deregisterVolume(call, volumeOf(call), force).then(empty);
  }),

  route('DELETE /v1/volume/csi/:id/detach', WRITE_VOLUMES, (call) => {
    const { node } = queryOf(call.request, z.object({ node: keyName.optional() }));
    if (!node) throw invalid("node: name the node's whole ID");
    return forceDetach(call, volumeOf(call), node).then(empty);
  }),
];
