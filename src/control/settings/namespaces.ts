import { DEFAULT_NAMESPACE, NAMESPACE_NAME, type Namespace } from '../../model/namespace.ts';
import type { Indexes } from '../../model/stamp.ts';
import type { Platform } from '../../platform/platform.ts';
import { collect } from '../../store/core/listing.ts';
import { indexesAfter } from '../../store/core/registry.ts';
import { namespaces, variablesIn } from '../../store/registries.ts';
import { commit, type Operator } from '../commit.ts';
import { findLiveJob } from '../jobs/live-jobs.ts';
import { moveToQuota } from '../quotas/quotas.ts';
import { rebookNamespace } from '../quotas/rebook.ts';
import { Rejection } from '../rejection.ts';
import { listVolumes } from '../volumes/reads.ts';

/** The default namespace exists without a record, until someone changes it. */
const BUILT_IN: Namespace = {
  name: DEFAULT_NAMESPACE,
  description: 'The namespace of whatever names no other',
  meta: [],
  drivers: { enabled: [], disabled: [] },
  networkModes: { enabled: [], disabled: [] },
  createIndex: 1,
  modifyIndex: 1,
};

export async function getNamespace(platform: Platform, name: string): Promise<Namespace | undefined> {
  if (!NAMESPACE_NAME.test(name)) return undefined;
  return (await namespaces.get(platform, name)) ?? (name === DEFAULT_NAMESPACE ? BUILT_IN : undefined);
}

/** Throws unless a namespace exists, before a write into it. */
export async function requireNamespace(platform: Platform, name: string): Promise<Namespace> {
  const namespace = await getNamespace(platform, name);
  if (namespace) return namespace;
  throw new Rejection('invalid', `namespace ${JSON.stringify(name)} does not exist; make it with "namespace apply"`);
}

/** Every namespace, in order of name. */
export async function readNamespaces(platform: Platform): Promise<Namespace[]> {
  const stored = await collect(namespaces.list(platform));
  if (stored.some(({ name }) => name === DEFAULT_NAMESPACE)) return stored;
  return [...stored, BUILT_IN].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A worker is sent to do this too. Doing it here means that a new quota admits work by the time the caller has an answer. */
const rebookAtOnce = (platform: Platform, name: string): Promise<void> =>
  rebookNamespace(platform, name).catch((error) => platform.log.warn('rebooking is left to a worker', { name, error }));

export async function applyNamespace(operator: Operator, settings: Omit<Namespace, keyof Indexes>): Promise<Namespace> {
  const { platform } = operator;
  const { name, quota } = settings;
  const { namespace, moved } = await commit(operator, { code: 'namespace.apply', name, quota }, async () => {
    const read = await namespaces.get(platform, name);
    const namespace = { ...settings, ...indexesAfter(platform, read) };
    const move = await moveToQuota(platform, name, { from: read?.quota, to: quota });
    return { operations: [namespaces.put(read, namespace), ...move], result: { namespace, moved: move.length > 0 } };
  });
  if (moved) await rebookAtOnce(platform, name);
  return namespace;
}

export function deleteNamespace(operator: Operator, name: string): Promise<void> {
  const { platform } = operator;
  return commit(operator, { code: 'namespace.delete', name }, async () => {
    if (name === DEFAULT_NAMESPACE) throw new Rejection('invalid', 'the default namespace cannot be deleted');
    const read = await namespaces.get(platform, name);
    if (!read) throw new Rejection('notFound', 'namespace not found');
    const job = await findLiveJob(platform, { namespace: name });
    // These are Nomad's words, by which a client can tell that waiting for a stopped job may be enough.
    const busy = `namespace "${name}" has non-terminal jobs`;
    if (job) throw new Rejection('invalid', `${busy}: it still has job "${job.jobId}"; stop it first`);
    const [variable] = await collect(variablesIn(name).list(platform), 1);
    if (variable) throw new Rejection('invalid', `namespace "${name}" still has the variable "${variable.path}"`);
    const move = await moveToQuota(platform, name, { from: read.quota, to: undefined });
    const [volume] = await collect(listVolumes(platform, name), 1);
    if (volume)
      throw new Rejection(
        'invalid',
        `namespace "${name}" still has the volume "${volume.id}"; delete or deregister it first`,
      );
    return { operations: [namespaces.delete(read), ...move], result: undefined };
  });
}
