import { z } from 'zod';
import { listVolumes, requireVolume } from '../../control/volumes/reads.ts';
import { deleteSnapshot, listSnapshots, takeSnapshot } from '../../control/volumes/snapshots.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, fields, invalid, keyName, queryCount, queryOf, unsupported } from '../input.ts';
import { empty, json } from '../reply.ts';
import { inNamespace } from '../requirements.ts';
import { type Call, route } from '../route.ts';
import { snapshotShape } from '../shapes/volume.ts';
import { providerOf } from '../volume-input.ts';
import { TO_LIST_VOLUMES, WRITE_VOLUMES } from './volumes.ts';

/** So many snapshots are about 1 MB of JSON. */
const MAX_PAGE = 5000;

const Wanted = fields({
  SourceVolumeID: z.string('it is missing').pipe(keyName),
  Name: z.string().max(255).default(''),
  Parameters: unsupported('a snapshot takes no parameters'),
  Secrets: unsupported('the built-in providers take no secrets'),
});
const Body = fields({ Snapshots: z.tuple([Wanted], 'expected a list of one snapshot') });
const ListQuery = z.object({
  plugin_id: z.string().default('aws-ebs'),
  per_page: queryCount.default(0),
  next_token: z.string().optional(),
});
const DeleteQuery = z.object({
  snapshot_id: z.string('it is missing').regex(/^snap-[0-9a-f]{8,17}$/, "expected a snapshot's ID"),
});

async function list({ platform, namespace, request }: Call) {
  const { plugin_id, per_page, next_token } = queryOf(request, ListQuery);
  const all = providerOf(plugin_id) === 'ebs' ? await listSnapshots(platform, namespace) : [];
  const start = next_token ? all.findIndex(({ id }) => id === next_token) : 0;
  if (start < 0) throw invalid('next_token: that snapshot is gone; start the list again');
  const end = start + Math.min(per_page || MAX_PAGE, MAX_PAGE);
  const sources = new Map<string | undefined, string>();
  if (all.length > 0)
    for await (const { externalId, id } of listVolumes(platform, namespace)) sources.set(externalId, id);
  const Snapshots = all
    .slice(start, end)
    .map((each) => snapshotShape(each, plugin_id, sources.get(each.volumeId) ?? ''));
  return json({ Snapshots, NextToken: all[end]?.id ?? '' } satisfies wire.Sent<typeof wire.VolumeSnapshots>, 1);
}

export const VOLUME_SNAPSHOTS = [
  route('GET /v1/volumes/snapshot', inNamespace(...TO_LIST_VOLUMES), list),

  route('PUT /v1/volumes/snapshot', WRITE_VOLUMES, async (call) => {
    const [{ SourceVolumeID: id, Name }] = bodyOf(call.request, Body).Snapshots;
    const volume = await requireVolume(call.platform, { namespace: call.namespace, id });
    const Snapshots = [snapshotShape(await takeSnapshot(call, volume, Name), volume.pluginId, id)];
    return json({ Snapshots, NextToken: '' } satisfies wire.Sent<typeof wire.VolumeSnapshots>, 1);
  }),

  route('DELETE /v1/volumes/snapshot', WRITE_VOLUMES, (call) =>
    deleteSnapshot(call, call.namespace, queryOf(call.request, DeleteQuery).snapshot_id).then(empty),
  ),
];
