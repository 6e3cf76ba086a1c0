import { hasEnded } from '../../src/model/report.ts';
import { MemoryMedia } from '../../src/platform/embedded/volume-media.ts';
import { apiForTest } from '../api/api.ts';

export const ZONE = 'us-east-1a';

const capability = (AccessMode) => ({ AccessMode, AttachmentMode: 'file-system' });

export const EFS_FOR_ALL = {
  PluginID: 'aws-efs0',
  RequestedCapabilities: ['multi-node-multi-writer', 'multi-node-single-writer', 'multi-node-reader-only'].map(
    capability,
  ),
};

/** The body of `volume create` or `volume register`. */
export const volumeBody = (ID, more = {}) => ({
  Volumes: [{ ID, PluginID: 'aws-ebs0', RequestedCapabilities: [capability('single-node-writer')], ...more }],
});

/** A group's `volume` block. */
export const mounting = (Source, more = {}) => ({
  Volumes: { data: { Type: 'csi', Source, ...capability('single-node-writer'), ...more } },
});

/** The API over a control plane in memory, whose hosts the embedded EBS knows as instances. */
export async function volumesForTest(options = {}) {
  const media = new MemoryMedia();
  const api = await apiForTest({ ...options, volumeMedia: media });
  const { world } = api;
  return {
    ...api,
    media,

    async addHost({ zone = ZONE, maxAttachments = 25, providers = ['ebs', 'efs'], ...rest } = {}) {
      const instanceId = `i-${world.agents.length}`;
      const instance = media.launch(instanceId, zone, maxAttachments);
      const attributes = { 'unique.platform.aws.instance-id': instanceId };
      const volumeHost = { zone, maxAttachments, providers, localInstance: instanceId };
      return Object.assign(await world.addNode({ attributes, volumeHost, ...rest }), { instance, instanceId });
    },

    terminate(host) {
      host.silent = true;
      host.instance.state = 'terminated';
      host.runs.clear();
    },

    inZone: (zone) => ({
      RequestedTopologies: { Required: [{ Segments: { 'topology.ebs.csi.aws.com/zone': zone } }] },
    }),

    create: async (id, more?) => (await api.ok(`PUT /v1/volume/csi/${id}/create`, volumeBody(id, more))).Volumes[0],

    /** The volumes that hosts have been told that they may mount, for allocations that have not ended. */
    granted: () =>
      world.agents.flatMap((host) =>
        [...host.runs.values()]
          .filter(({ report }) => !hasEnded(report.status))
          .flatMap(({ assignment }) =>
            (assignment.volumes ?? []).map((volume) => ({ ...assignment, ...volume, nodeId: host.id })),
          )
          .filter(({ attached }) => attached),
      ),

    async why(jobId) {
      const { Summary, Groups } = await api.get(`/drover/v1/job/${jobId}/why`);
      return [Summary, ...Groups.flatMap(({ Findings }) => Findings.flatMap((each) => [each.Summary, each.Fix]))].join(
        '\n',
      );
    },
  };
}
