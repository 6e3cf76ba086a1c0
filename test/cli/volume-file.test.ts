import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { readVolume } from '../../src/cli/volume-file.ts';
import { volumesForTest } from '../control/volume-world.ts';
import { makeScratch } from '../support/scratch.ts';

const scratch = makeScratch();
afterAll(() => scratch.remove());

const session = { shell: { cwd: ROOT } };
function read(text: string | Buffer) {
  writeFileSync(join(scratch.directory, 'volume'), text);
  return readVolume(session, join(scratch.directory, 'volume'));
}

const HCL = `id = "db[0]"
type = "csi"
plugin_id = "aws-ebs0"
capacity_min = "10GiB"
capacity_max = "20G"
capability {
  access_mode = "single-node-writer"
  attachment_mode = "file-system"
}
mount_options { mount_flags = ["noatime"] }
topology_request {
  required {
    topology { segments { "topology.ebs.csi.aws.com/zone" = "a" } }
    topology { segments = { "topology.ebs.csi.aws.com/zone" = "b" } }
  }
}
parameters { iops = 3000 }
`;

const topologies = ['a', 'b'].map((zone) => ({ 'topology.ebs.csi.aws.com/zone': zone }));
const AS_JSON = JSON.stringify({
  ...{ id: 'db[0]', type: 'csi', plugin_id: 'aws-ebs0', capacity_min: '10 gib', capacity_max: 20e9 },
  capability: [{ access_mode: 'single-node-writer', attachment_mode: 'file-system' }],
  mount_options: { mount_flags: ['noatime'] },
  topology_request: { required: { topology: topologies.map((segments) => ({ segments })) } },
  parameters: { iops: '3000' },
});

test.each([
  ['HCL', HCL],
  ['HCL with a byte-order mark and CRLF', `\ufeff${HCL.replaceAll('\n', '\r\n')}`],
  ['HCL in UTF-16', Buffer.from(`\ufeff${HCL}`, 'utf16le')],
  ['JSON', AS_JSON],
])('a volume file is read from %s', async (_, text) => {
  expect(await read(text)).toEqual({
    ...{
      ID: 'db[0]',
      Type: 'csi',
      PluginID: 'aws-ebs0',
      RequestedCapacityMin: 10 * 2 ** 30,
      RequestedCapacityMax: 20e9,
    },
    RequestedCapabilities: [{ AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }],
    MountOptions: { MountFlags: ['noatime'] },
    RequestedTopologies: { Required: topologies.map((Segments) => ({ Segments })) },
    Parameters: { iops: '3000' },
  });
});

test.each([
  [HCL.replace('"20G"', '"lots"'), /capacity_max: expected a size/],
  [HCL.replace('capacity_min', 'capacty_min'), /"capacty_min"/],
  [HCL.replace('"csi"', '"host"'), / type: .*no dynamic host volumes/],
  ['id = "a"\nplugin_id = "ebs"\nparameters { iops = [] }', /parameters: each value must be text/],
  [HCL.replace(/^id.*/, ''), /id: it is missing/],
])('a bad one is refused by its key: %#', async (text, cause) => {
  await expect(read(text)).rejects.toThrow(cause);
});

test('the example makes a volume', async () => {
  const api = await volumesForTest();
  await api.addHost();
  const Volumes = [await readVolume(session, join(ROOT, 'examples/data.volume.hcl'))];
  const made = await api.ok('PUT /v1/volume/csi/data/create', { Volumes });
  expect(made).toMatchObject({ Volumes: [{ Capacity: 10 * 2 ** 30 }], Warnings: '' });
});
