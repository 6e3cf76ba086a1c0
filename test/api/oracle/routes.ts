import { ROUTES } from '../../../src/api/routes.ts';

/** Every route that Nomad has too, outside its Enterprise edition, and the one parameter that changes what a route needs. */
export const SHARED_ROUTES = [
  ...ROUTES.filter(({ path }) => path.startsWith('/v1/') && !path.startsWith('/v1/quota')).map(
    ({ method, path }) => `${method} ${path}`,
  ),
  'DELETE /v1/job/*id?purge=true',
].sort();
