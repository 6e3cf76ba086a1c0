import * as z from 'zod';
import { blocksIn } from '../jobspec/document.ts';
import type { Json } from '../model/job/field.ts';
import type { Session } from './session.ts';
import { block, read } from './specifications.ts';

/** Nomad's volume file, as the body that its API takes. The server judges the values. */

const SIZE = /^(\d+(?:\.\d+)?) ?(?:([kmgtp])(i?))?b?$/i;

/** As in Nomad, `10GiB` counts in 1,024s, and `10GB` and `10G` in thousands. */
const Bytes = z.union([z.number(), z.string()]).transform((written, context) => {
  const [, number, unit, binary] = SIZE.exec(String(written).trim()) ?? [];
  if (number === undefined) context.addIssue({ code: 'custom', message: 'expected a size, such as "10GiB"' });
  return Math.floor(Number(number) * (binary ? 1024 : 1000) ** (unit ? 'kmgtp'.indexOf(unit.toLowerCase()) + 1 : 0));
});

const NOT_PLAIN = 'each value must be text, a number, true or false';

/** Nomad's command takes `iops = 3000` and `encrypted = true` as text. */
const Texts = z
  .preprocess(
    (value: Json) => blocksIn(value)?.flatMap((body) => Object.entries(body)) ?? value,
    z.array(
      z.tuple([z.string(), z.union([z.string(), z.number(), z.boolean()], NOT_PLAIN).transform(String)]),
      'must be a block of keys and values',
    ),
  )
  .transform((pairs): Record<string, string> => Object.fromEntries(pairs));

const each = <T>(item: z.ZodType<T>) => z.preprocess((value: Json) => blocksIn(value) ?? value, z.array(item));
const text = z.string().optional();

/** In a file each `topology` is a block within `required` or `preferred`. */
const Topologies = z.preprocess(
  (value: Json) =>
    blocksIn(value)?.flatMap((body) => (body.topology ? (blocksIn(body.topology) ?? body) : body)) ?? value,
  z.array(block({ Segments: Texts })),
);

const VolumeFile = block(
  {
    Type: z.literal('csi', 'must be "csi": Drover has no dynamic host volumes').optional(),
    ID: z.string('it is missing').min(1),
    ...{ Name: text, Namespace: text, ExternalID: text, SnapshotID: text, CloneID: text },
    PluginID: z.string('it is missing'),
    RequestedCapacityMin: Bytes.optional(),
    RequestedCapacityMax: Bytes.optional(),
    RequestedCapabilities: each(
      block({
        AccessMode: z.string('each needs an access_mode'),
        AttachmentMode: z.string('each needs an attachment_mode'),
      }),
    ).optional(),
    MountOptions: block({ FSType: text, MountFlags: z.array(z.string()).optional() }).optional(),
    RequestedTopologies: block({ Required: Topologies.optional(), Preferred: Topologies.optional() }).optional(),
    ...{ Parameters: Texts.optional(), Secrets: Texts.optional(), Context: Texts.optional() },
  },
  {
    capacitymin: 'RequestedCapacityMin',
    capacitymax: 'RequestedCapacityMax',
    capability: 'RequestedCapabilities',
    topologyrequest: 'RequestedTopologies',
  },
);

/** A problem is told under the API's name for its key, which a file spells otherwise. */
const SPELLINGS = new Map([
  ['ID', 'id'],
  ['Type', 'type'],
  ['Name', 'name'],
  ['Namespace', 'namespace'],
  ['ExternalID', 'external_id'],
  ['SnapshotID', 'snapshot_id'],
  ['Parameters', 'parameters'],
  ['PluginID', 'plugin_id'],
  ['RequestedCapacityMin', 'capacity_min'],
  ['RequestedCapacityMax', 'capacity_max'],
  ['RequestedCapabilities', 'capability'],
  ['RequestedTopologies', 'topology_request'],
  ['MountOptions', 'mount_options'],
]);

export const readVolume = (session: Session, path: string) =>
  read(session, path, VolumeFile).catch((error: Error) => {
    throw new Error(error.message.replace(/(?<=^ {2})\w+(?=: )/gm, (key) => SPELLINGS.get(key) ?? key));
  });
