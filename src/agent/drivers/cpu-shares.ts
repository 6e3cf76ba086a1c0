const MIN_SHARES = 2;
const MAX_SHARES = 262_144;

/** A MHz is a share, within what the kernel accepts. Shares matter only when the host is busy. */
export const cpuShares = (mhz: number): number => Math.min(Math.max(mhz, MIN_SHARES), MAX_SHARES);

/** CPU shares on the scale of cgroup v2, from 1 to 10,000, as container engines map them. */
export const cpuWeight = (mhz: number): number =>
  1 + Math.floor(((cpuShares(mhz) - MIN_SHARES) * 9999) / (MAX_SHARES - MIN_SHARES));
