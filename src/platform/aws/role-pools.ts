/** How `infra/` tells `sync` the pool of each role. Neither kind of name can hold a space or a colon. */

export const formatRolePools = (pools: readonly (readonly [role: string, pool: string])[]): string =>
  pools.map(([role, pool]) => `${role}:${pool}`).join(' ');

export const parseRolePools = (text = ''): Map<string, string> =>
  new Map([...text.matchAll(/(\S+):(\S+)/g)].map(([, role = '', pool = '']) => [role, pool]));
