import { authenticate, type Caller, denied } from '../control/access/tokens.ts';
import { Permissions } from '../model/acl.ts';
import { NAMESPACE_NAME } from '../model/namespace.ts';
import type { Platform } from '../platform/platform.ts';
import { checkAim, namespaceOf } from './addressing.ts';
import { holdUntilChanged } from './blocking.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { fitsKey, invalid, secretOf, TOO_LONG } from './input.ts';
import { missingFeature } from './missing.ts';
import { answerOnce } from './once.ts';
import { errorReply, text } from './reply.ts';
import { NOTHING, SOME_JOB } from './requirements.ts';
import { ALL_NAMESPACES, type Call, namesJob, type Route, routesFor } from './route.ts';
import { ROUTES } from './routes.ts';

const NOBODY: Caller = { permissions: new Permissions([]) };

/** Checks the route's requirement, and makes the call that its answer is given. */
function admitCall(platform: Platform, request: HttpRequest, caller: Caller, route: Route, id: string): Call {
  const { requirement } = route;
  const namespace = namespaceOf(route, request);
  const all = namespace === ALL_NAMESPACES;
  if (all && requirement.scope === 'query') throw invalid('namespace=* is for lists; name one namespace here');
  if (!all && !NAMESPACE_NAME.test(namespace)) throw invalid('namespace: expected 1 to 128 letters, digits and dashes');
  if (!fitsKey(id)) throw invalid(`the name in the path ${TOO_LONG}`);

  const allows = (within: string | undefined, job?: string | typeof SOME_JOB) =>
    requirement.allows(caller.permissions, within, id, job);
  // A refusal does not name the job: for an allocation's ID, that would say whose it is.
  const refusal = (within: string | undefined) => {
    const hasOthers = within !== undefined && allows(within, SOME_JOB);
    const where = hasOthers
      ? `, and in namespace "${within}" the token has that only for other jobs`
      : ` in namespace "${within}"`;
    return denied(`this needs ${requirement.name}${within ? where : ''}`);
  };
  const { scope, byJob } = requirement;
  const aim = byJob || scope === 'object' ? SOME_JOB : namesJob(route) ? id : undefined;
  const entered = all || scope === 'cluster' || scope === 'object' ? undefined : namespace;
  if (!allows(entered, aim)) throw refusal(entered);
  const may: Call['may'] = (subject) =>
    typeof subject === 'string' ? allows(subject) : allows(subject.namespace, subject.jobId);
  const admit: Call['admit'] = (object) => {
    if (!may(object)) throw refusal(object.namespace);
    return object;
  };
  return { ...caller, platform, request, id, namespace, may, mayEnter: (within) => allows(within, aim), admit };
}

async function answer(platform: Platform, request: HttpRequest): Promise<HttpResponse> {
  const { path } = request;
  const method = request.method === 'POST' ? 'PUT' : request.method;
  const fitting = routesFor(ROUTES, path);
  const match = fitting.find(({ route }) => route.method === method);
  const caller = match?.route.requirement === NOTHING ? NOBODY : await authenticate(platform, secretOf(request));

  const missing = missingFeature(method, path, match?.route.path);
  if (missing) return text(501, missing);
  if (fitting.length === 0) return text(404, `Drover has no route ${path}`);
  if (!match) return text(405, `${path} takes ${[...new Set(fitting.map(({ route }) => route.method))].join(', ')}`);

  const call = admitCall(platform, request, caller, match.route, match.id);
  checkAim(match.route, call);
  if (method === 'GET' || match.route.onlyReads) return holdUntilChanged(call, match.route);
  return answerOnce(platform, request, async (guard) => match.route.answer({ ...call, guard }));
}

/** Nomad's `/v1`, and Drover's additions. */
export const handleApi = (platform: Platform, request: HttpRequest): Promise<HttpResponse> =>
  answer(platform, request).catch(errorReply);
