import type { Caller } from '../control/access/tokens.ts';
import type { Operator } from '../control/commit.ts';
import type { JobRef } from '../model/head.ts';
import type { Platform } from '../platform/platform.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import type { Requirement } from './requirements.ts';

export const ALL_NAMESPACES = '*';

/** Something in a namespace. If it belongs to a job, a rule for that job reaches it. */
export interface Owned {
  namespace: string;
  jobId?: string | undefined;
}

/** One request, from a caller who has met the route's requirement. */
export interface Call extends Caller, Pick<Operator, 'guard'> {
  platform: Platform;
  request: HttpRequest;
  /** What the path has in the place of `:id` or `*id`. */
  id: string;
  /** The request's namespace. It is `*` only where the requirement's scope is not `query`. */
  namespace: string;
  /** Whether the route's requirement is met for a whole namespace, or for one thing in it. */
  may(subject: string | Owned): boolean;
  /** Whether the route would have been let into a namespace. */
  mayEnter(namespace: string): boolean;
  /** Throws unless the route's requirement is met for the object. */
  admit<T extends Owned>(object: T): T;
}

/** POST is taken for PUT, as in Nomad. */
type Method = 'GET' | 'PUT' | 'DELETE';

export interface Route {
  method: string;
  /** The route's pattern: `:id` stands for one segment, and `*id` for a name that may hold slashes. */
  path: string;
  requirement: Requirement;
  /** The route is a query with a body, which is held and repeated as a `GET` is. */
  onlyReads?: boolean;
  answer(call: Call): Promise<HttpResponse> | HttpResponse;
}

export function route(line: `${Method} /${string}`, requirement: Requirement, answer: Route['answer']): Route {
  const [method = '', path = ''] = line.split(' ');
  return { method, path, requirement, answer };
}

/** The `id` in a path that fits the pattern. It is told by what surrounds it, since the gateway has decoded `%2F`. */
export function idIn(pattern: string, path: string): string | undefined {
  const [before = '', after] = pattern.split(/[:*]id/);
  if (after === undefined) return pattern === path ? '' : undefined;
  if (!path.startsWith(before) || !path.endsWith(after) || path.length <= before.length + after.length)
    return undefined;
  const id = path.slice(before.length, path.length - after.length);
  return pattern.includes('*id') || !id.includes('/') ? id : undefined;
}

/**
 * Orders patterns that fit one path: by how much they spell out before the ID, and then after it. So a pool may be
 * named `drain`, though `/v1/node/pool/drain` also fits `/v1/node/:id/drain`.
 */
export function closestFirst(a: string, b: string): number {
  const lead = (pattern: string) => pattern.replace(/[:*]id.*/, '').length;
  return lead(b) - lead(a) || b.length - a.length;
}

export function routesFor(routes: readonly Route[], path: string): { route: Route; id: string }[] {
  const fitting = routes.flatMap((each) => {
    const id = idIn(each.path, path);
    return id === undefined ? [] : [{ route: each, id }];
  });
  return fitting.sort((a, b) => closestFirst(a.route.path, b.route.path));
}

export const namesJob = ({ path }: Route): boolean => path.includes('/job/*id');

/** The job that the path names. */
export const jobOf = ({ namespace, id }: Call): JobRef => ({ namespace, jobId: id });
