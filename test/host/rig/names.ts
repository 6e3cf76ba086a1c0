/** What the rig, the stand-ins and the tests agree on. */

export const ACCOUNT = '123456789012';
export const REGION = 'eu-west-1';
export const ZONE = `${REGION}b`;
export const POOL = 'hosts';
export const ROLE = 'fleet';
export const INSTANCE_ID = 'i-0123456789abcdef0';
export const ACCESS_KEY = 'ASIADUMMY';

/** The gateway, at the test's end of the link. */
export const ORIGIN = 'http://10.0.0.1';
/** The only container image: BusyBox. */
export const IMAGE = 'busybox:test';
/** Longer than any reboot, so that the node is never taken for down. */
export const LONG_LEASE_MS = 600_000;
