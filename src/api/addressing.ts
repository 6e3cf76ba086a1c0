import { z } from 'zod';
import { DEFAULT_NAMESPACE } from '../model/namespace.ts';
import type { HttpRequest } from './http.ts';
import { bodyOf, fields, invalid, words } from './input.ts';
import type { Call, Route } from './route.ts';

/** Which namespace and job a request means, when its URL and its body may each name one. The rules are Nomad's. */

/** How a route reads a body that says where it is aimed. */
interface Reading {
  /** The namespace that the request names, or nothing. */
  namespace(request: HttpRequest): string;
  /** Fields that may only repeat the URL, each with its value and the URL's. */
  repeats?(call: Call): [field: string, inBody: string, inUrl: string][];
}

const inQuery = (request: HttpRequest) => request.query.get('namespace') ?? '';

const Named = fields({ Namespace: words });
const Order = fields({ JobID: words });
/** What is no object is left for the job's own checks, which say more. */
const Submission = fields({ Job: Named.catch({ Namespace: '' }) });
const Scaling = fields({ Target: fields({ Namespace: words, Job: words }).prefault({}) });

const queryThenBody = (request: HttpRequest) => inQuery(request) || bodyOf(request, Named).Namespace;

const ORDER: Reading = {
  namespace: queryThenBody,
  repeats: ({ request, id }) => [['JobID', bodyOf(request, Order).JobID, id]],
};

const SUBMISSION: Reading = {
  namespace: (request) => queryThenBody(request) || bodyOf(request, Submission).Job.Namespace,
};

const SCALING: Reading = {
  namespace: inQuery,
  repeats({ request, id, namespace }) {
    const { Target } = bodyOf(request, Scaling);
    return [
      ['Target.Job', Target.Job, id],
      ['Target.Namespace', Target.Namespace, namespace],
    ];
  },
};

const Definition = fields({ Volumes: z.array(Named).catch([]) });
const DEFINITION: Reading = {
  namespace: (request) => bodyOf(request, Definition).Volumes[0]?.Namespace || queryThenBody(request),
};

/** Every other route reads only the query. */
const READINGS: Record<string, Reading> = {
  'PUT /v1/var/*id': { namespace: (request) => bodyOf(request, Named).Namespace || inQuery(request) },
  'PUT /v1/jobs': SUBMISSION,
  'PUT /v1/job/*id': SUBMISSION,
  'PUT /v1/job/*id/plan': SUBMISSION,
  'PUT /v1/job/*id/scale': SCALING,
  'PUT /v1/job/*id/revert': ORDER,
  'PUT /v1/job/*id/stable': ORDER,
  'PUT /v1/job/*id/evaluate': ORDER,
  'PUT /v1/job/*id/dispatch': ORDER,
  'PUT /v1/volume/csi/:id': DEFINITION,
  'PUT /v1/volume/csi/:id/create': DEFINITION,
  'PUT /v1/search': { namespace: queryThenBody },
};

const readingOf = ({ method, path }: Route): Reading => READINGS[`${method} ${path}`] ?? { namespace: inQuery };

/** The one namespace in which the token is judged and the route does its work. */
export const namespaceOf = (route: Route, request: HttpRequest): string =>
  readingOf(route).namespace(request) || DEFAULT_NAMESPACE;

/** Refuses a body that is aimed at something other than its URL. */
export function checkAim(route: Route, call: Call): void {
  for (const [field, inBody, inUrl] of readingOf(route).repeats?.(call) ?? []) {
    if (inBody && inBody !== inUrl) throw invalid(`${field}: the body names "${inBody}", and the URL "${inUrl}"`);
  }
}
