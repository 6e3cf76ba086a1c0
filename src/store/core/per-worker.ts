import type { Platform } from '../../platform/platform.ts';

/** A value that lives as long as one warm worker, such as a cache. */
export function perWorker<T>(create: () => T): (platform: Platform) => T {
  const values = new WeakMap<Platform, T>();
  return (platform) => {
    const value = values.get(platform) ?? create();
    values.set(platform, value);
    return value;
  };
}
