import { expect, it } from 'vitest';
import { clusterForTest } from '../support/cluster.ts';

it('makes, snapshots and deletes a volume through the deployed api', async () => {
  const cluster = await clusterForTest();
  const Volumes = [
    {
      ID: 'data',
      PluginID: 'ebs',
      RequestedCapacityMin: 2 ** 30,
      RequestedCapabilities: [{ AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }],
      RequestedTopologies: { Required: [{ Segments: { 'topology.ebs.csi.aws.com/zone': 'us-east-1a' } }] },
    },
  ];
  await cluster.api('PUT', '/v1/volume/csi/data/create', { Volumes });
  expect((await cluster.api('GET', '/v1/volume/csi/data')).ExternalID).toMatch(/^vol-/);
  const { Snapshots } = await cluster.api('PUT', '/v1/volumes/snapshot', { Snapshots: [{ SourceVolumeID: 'data' }] });
  await cluster.api('DELETE', `/v1/volumes/snapshot?plugin_id=ebs&snapshot_id=${Snapshots[0].ID}`);
  await cluster.api('DELETE', '/v1/volume/csi/data/delete');
  expect(await cluster.api('GET', '/v1/volumes?type=csi')).toEqual([]);
});
