import type { z } from 'zod';
import { NAMESPACE_NAME, Namespace } from '../../../model/namespace.ts';
import { Pool } from '../../../model/pool.ts';
import { QUOTA_NAME, Quota } from '../../../model/quota.ts';
import { SchedulerConfig } from '../../../model/scheduler-config.ts';
import { quotas } from '../../../store/quotas.ts';
import { namespaces, pools } from '../../../store/registries.ts';
import { applyQuota, getQuota } from '../../quotas/quotas.ts';
import { applyNamespace, getNamespace } from '../../settings/namespaces.ts';
import { applyPool, getPool, POOL_NAME } from '../../settings/pools.ts';
import { configureScheduler, getSchedulerConfig } from '../../settings/scheduler-settings.ts';
import { compare, each, noting, WITHOUT_INDEXES } from '../compare.ts';
import { type Kind, ref } from '../kind.ts';

/** The two switches belong to an incident, and either would keep restored jobs from running. They stay as they are. */
const SavedScheduler = SchedulerConfig.omit({ modifyIndex: true, paused: true, rejectJobRegistration: true });

export const SCHEDULER: Kind<z.infer<typeof SavedScheduler>> = {
  name: 'scheduler',
  records: ['scheduler-config'],
  schema: SavedScheduler,
  nameOf: () => 'settings',
  list: (platform) => [{ at: '', read: () => getSchedulerConfig(platform) }],
  async judge({ operator, platform }, value) {
    const here = await getSchedulerConfig(platform);
    const judged = compare(SavedScheduler, here, value, () => configureScheduler(operator, { ...here, ...value }));
    return noting(judged, here.paused && 'scheduling is paused here, and stays so');
  },
};

const SavedPool = Pool.omit(WITHOUT_INDEXES).extend({ name: Pool.shape.name.regex(POOL_NAME) });

export const POOL: Kind<z.infer<typeof SavedPool>> = {
  name: 'pool',
  records: ['pool'],
  schema: SavedPool,
  nameOf: ({ name }) => name,
  list: (platform, from) =>
    each(
      pools.list(platform, { from }),
      ({ name }) => name,
      (pool) => pool,
    ),
  has: getPool,
  async judge({ operator, platform }, saved) {
    const here = await getPool(platform, saved.name);
    // A join token that has been replaced since must not work again.
    const value = { ...saved, joinTokenHash: here?.joinTokenHash ?? saved.joinTokenHash };
    const judged = compare(SavedPool, here, value, () => applyPool(operator, value));
    return noting(judged, value.joinTokenHash !== here?.joinTokenHash && 'its join token will work here');
  },
};

const SavedQuota = Quota.omit(WITHOUT_INDEXES).extend({ name: Quota.shape.name.regex(QUOTA_NAME) });

export const QUOTA: Kind<z.infer<typeof SavedQuota>> = {
  name: 'quota',
  records: ['quota'],
  schema: SavedQuota,
  nameOf: ({ name }) => name,
  list: (platform, from) =>
    each(
      quotas.list(platform, { from }),
      ({ name }) => name,
      (quota) => quota,
    ),
  has: getQuota,
  judge: async ({ operator, platform }, value) =>
    compare(SavedQuota, await getQuota(platform, value.name), value, () => applyQuota(operator, value)),
};

export const SavedNamespace = Namespace.omit(WITHOUT_INDEXES).extend({
  name: Namespace.shape.name.regex(NAMESPACE_NAME),
});

export const NAMESPACE: Kind<z.infer<typeof SavedNamespace>> = {
  name: 'namespace',
  records: ['namespace'],
  schema: SavedNamespace,
  nameOf: ({ name }) => name,
  list: (platform, from) =>
    each(
      namespaces.list(platform, { from }),
      ({ name }) => name,
      (namespace) => namespace,
    ),
  links: ({ quota }) => ({ needs: quota === undefined ? undefined : [ref('quota', quota)] }),
  has: getNamespace,
  async judge({ operator, platform }, value) {
    const found = await getNamespace(platform, value.name);
    // Whether an empty block of capabilities was written changes nothing that a job may do.
    const here = found && { ...found, hasCapabilities: value.hasCapabilities };
    return compare(SavedNamespace, here, value, () => applyNamespace(operator, value));
  },
};
