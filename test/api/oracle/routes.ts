import { ROUTES } from '../../../src/api/routes.ts';

/** Every route that Nomad has too, and the one parameter that changes what a route needs. */
export const SHARED_ROUTES = [
  ...ROUTES.filter(({ path }) => path.startsWith('/v1/')).map(({ method, path }) => `${method} ${path}`),
  'DELETE /v1/job/*id?purge=true',
].sort();
