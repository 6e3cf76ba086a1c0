import { z } from 'zod';
import type { Node } from './node.ts';
import { VolumeProvider } from './volume-mount.ts';

/** An EBS or EFS volume, as an operator has created or registered it. */

export const ACCESS_MODES = [
  'single-node-writer',
  'single-node-reader-only',
  'multi-node-multi-writer',
  'multi-node-single-writer',
  'multi-node-reader-only',
] as const;
export const AccessMode = z.enum(ACCESS_MODES);
export type AccessMode = z.infer<typeof AccessMode>;

export const isSingleNode = (mode: string): boolean => mode.startsWith('single-node');
export const isReaderOnly = (mode: string): boolean => mode.endsWith('reader-only');

/** `per_alloc` adds an index in brackets. An ID goes into commands that `why` offers, so it holds no space or quote. */
export const VOLUME_ID = /^\w[\w.-]{0,127}(\[\d{1,5}\])?$/;
export const VOLUME_ID_RULE =
  'up to 128 letters, digits, dots, dashes and underscores, and then perhaps an index, as in db[0]';

/** The tag that says which namespace a disk, a snapshot or a file system belongs to. Drover sets it only on what it makes. */
export const NAMESPACE_TAG = 'drover:namespace';

export const GIB = 2 ** 30;

/** A plugin's ID stands for the built-in provider that it names as a word, as `aws-ebs0` and `ebs.csi.aws.com` name EBS. */
export function providerNamed(pluginId: string): VolumeProvider | undefined {
  const words = pluginId.toLowerCase().split(/[^a-z]+/);
  const named = VolumeProvider.options.filter((provider) => words.includes(provider));
  return named.length === 1 ? named[0] : undefined;
}

export const VolumeRef = z.object({ namespace: z.string(), id: z.string() });
export type VolumeRef = z.infer<typeof VolumeRef>;

export const Volume = VolumeRef.extend({
  name: z.string(),
  /** As the volume's file wrote it. */
  pluginId: z.string(),
  provider: VolumeProvider,
  /** New for each volume of an ID. It is also the provider's client token, so creating twice makes one disk. */
  token: z.string(),
  /** `creating` and `deleting` last only while a call is under way, or until one that was cut short is repeated. */
  state: z.enum(['creating', 'ready', 'deleting']),
  externalId: z.string().optional(),
  /** EBS only. */
  zone: z.string().optional(),
  sizeGiB: z.int().optional(),
  snapshotId: z.string().optional(),
  /** Drover made the disk empty, and no agent has yet reported a file system on it. Only then may it be formatted. */
  mayFormat: z.boolean(),
  accessModes: z.array(AccessMode),
  fsType: z.string().optional(),
  mountFlags: z.array(z.string()),
  parameters: z.array(z.tuple([z.string(), z.string()])),
  /** What the file asked for, in bytes. Zero for no bound. */
  capacity: z.object({ min: z.number(), max: z.number() }),
  zones: z.object({ required: z.array(z.string()), preferred: z.array(z.string()) }),
  createIndex: z.int(),
  modifyIndex: z.int(),
});
export type Volume = z.infer<typeof Volume>;

/** What a volume's file says. */
export type VolumeSpec = Omit<
  Volume,
  'token' | 'state' | 'zone' | 'sizeGiB' | 'mayFormat' | 'createIndex' | 'modifyIndex'
>;

/** The instance to attach to. On AWS only IAM's word counts, or a host could draw a disk to any instance that it named. */
export const instanceOf = (node: Node, platform: 'aws' | 'embedded'): string | undefined =>
  node.instanceId ?? (platform === 'embedded' ? node.fingerprint.volumeHost?.localInstance : undefined);
