import type * as wire from '../../wire/index.ts';
import { json } from '../reply.ts';
import { A_TOKEN, type Requirement, SOME_JOB } from '../requirements.ts';
import { ALL_NAMESPACES, type Route, route } from '../route.ts';
import { TO_PURGE } from './job-writes.ts';

const TO_CREATE_VARIABLE: Requirement = {
  name: 'write on a path of variables',
  scope: 'list',
  allows: (held, namespace) => held.writesSomeVariable(namespace),
};

/** Tells the console which of its actions a token may take, by asking the routes that would carry them out. */
export function allowedAmong(routes: readonly Route[]): Route {
  function requirementOf(line: string): Requirement {
    const found = routes.find(({ method, path }) => `${method} ${path}` === line);
    if (!found) throw new Error(`there is no route ${line}`);
    return found.requirement;
  }
  const requirements: Record<wire.ActionName, Requirement> = {
    plan: requirementOf('PUT /v1/job/*id/plan'),
    run: requirementOf('PUT /v1/jobs'),
    scale: requirementOf('PUT /v1/job/*id/scale'),
    revert: requirementOf('PUT /v1/job/*id/revert'),
    stop: requirementOf('DELETE /v1/job/*id'),
    purge: TO_PURGE,
    promote: requirementOf('PUT /v1/deployment/promote/:id'),
    fail: requirementOf('PUT /v1/deployment/fail/:id'),
    launch: requirementOf('PUT /v1/job/*id/periodic/force'),
    pause: requirementOf('PUT /drover/v1/job/*id/pause'),
    retry: requirementOf('PUT /drover/v1/job/*id/retry'),
    dispatch: requirementOf('PUT /v1/job/*id/dispatch'),
    'create-variable': TO_CREATE_VARIABLE,
    'write-variable': requirementOf('PUT /v1/var/*id'),
    'delete-variable': requirementOf('DELETE /v1/var/*id'),
    'read-logs': requirementOf('GET /v1/client/fs/logs/:id'),
    exec: requirementOf('PUT /drover/v1/allocation/:id/exec'),
    'restart-allocation': requirementOf('PUT /v1/client/allocation/:id/restart'),
    'stop-allocation': requirementOf('PUT /v1/allocation/:id/stop'),
    drain: requirementOf('PUT /v1/node/:id/drain'),
    'set-eligibility': requirementOf('PUT /v1/node/:id/eligibility'),
  };
  return route('GET /drover/v1/overview/allowed', A_TOKEN, ({ permissions, namespace, request }) => {
    const within = namespace === ALL_NAMESPACES ? undefined : namespace;
    const path = request.query.get('path') ?? '';
    const job = request.query.get('job') || SOME_JOB;
    const all = Object.entries(requirements);
    const Actions = all.filter(([, { allows }]) => allows(permissions, within, path, job)).map(([action]) => action);
    const needs = all.filter(([action]) => !Actions.includes(action)).map(([action, { name }]) => [action, name]);
    return json({ Actions, Needs: Object.fromEntries(needs) } satisfies wire.Sent<typeof wire.Allowed>);
  });
}
