import { NAMESPACE_CAPABILITIES } from '../../../src/model/acl.ts';
import { type Cluster, isDenied, jobOf, ok, PARAMETERIZED, PERIODIC, tokenWith } from './cluster.ts';

/** Which single grant is enough for each route. */

const NAMESPACE = 'team';
/** In the name of all that the trials make, so that a list which hides its rows counts as a refusal. */
const MARK = 'marked';
const NO_SUCH_ID = '00000000-0000-4000-8000-000000000000';
const MAX_WAITS = 100;

const inNamespace = (rule: string) => `namespace "${NAMESPACE}" {\n${rule}\n}`;
const each = (names: readonly string[], grant: (name: string) => [string, string]) =>
  Object.fromEntries(names.map(grant));

export const GRANTS: Record<string, string> = {
  stranger: 'namespace "elsewhere" { policy = "write" }',
  ...each(NAMESPACE_CAPABILITIES, (name) => [name, inNamespace(`capabilities = ["${name}"]`)]),
  ...each(['list-scaling-policies'], (name) => [name, inNamespace(`capabilities = ["${name}"]`)]),
  ...each(['read', 'write', 'scale'], (name) => [`namespace:${name}`, inNamespace(`policy = "${name}"`)]),
  ...each(['list', 'read', 'write', 'destroy'], (name) => [
    `variable:${name}`,
    inNamespace(`variables {\npath "*" { capabilities = ["${name}"] }\n}`),
  ]),
  ...each(['read', 'write', 'delete'], (name) => [`pool:${name}`, `node_pool "*" { capabilities = ["${name}"] }`]),
  ...each(['node:read', 'node:write', 'agent:read', 'agent:write', 'operator:read', 'operator:write'], (name) => [
    name,
    `${name.replace(':', ' { policy = "')}" }`,
  ]),
  'pool:read+node:read': 'node_pool "*" { policy = "read" }\nnode { policy = "read" }',
  ...each(['list-jobs', 'read-job'], (name) => [
    `pool:read+${name}`,
    `node_pool "*" { policy = "read" }\n${inNamespace(`capabilities = ["${name}"]`)}`,
  ]),
};

/** Nomad asks for this beside the volume's capability. Drover has no plugins to guard. */
const ANY_PLUGIN = 'plugin { policy = "read" }';

async function makeTargets(cluster: Cluster) {
  const put = (path, body) => ok(cluster, `PUT ${path}?namespace=${NAMESPACE}`, body);
  const first = async (path) => {
    for (let waits = 0; waits < MAX_WAITS; waits++, await cluster.settle()) {
      const [row] = await ok(cluster, `GET ${path}?namespace=${NAMESPACE}`);
      if (row && (row.ClientStatus ?? 'running') === 'running') return row.ID;
    }
    throw new Error(`${path} stays empty`);
  };
  await put(`/v1/namespace/${NAMESPACE}`, { Name: NAMESPACE, Description: MARK });
  await put(`/v1/node/pool/${MARK}`, { Name: MARK });
  await put(`/v1/var/${MARK}`, { Path: MARK, Items: { k: 'v' } });
  await put(`/v1/acl/policy/${MARK}`, { Name: MARK, Rules: GRANTS.stranger });
  const token = (await put('/v1/acl/token', { Name: MARK, Type: 'management' })).AccessorID;
  const role = (await put('/v1/acl/role', ROLE)).ID;
  await put('/v1/acl/auth-method', METHOD);
  const rule = (await put('/v1/acl/binding-rule', RULE)).ID;
  await put('/v1/jobs', { Job: jobOf(`${MARK}-periodic`, PERIODIC) });
  await put('/v1/jobs', { Job: jobOf(`${MARK}-dispatch`, PARAMETERIZED) });
  const { EvalID: evaluation } = await put('/v1/jobs', { Job: JOB, Submission: { Source: MARK, Format: 'hcl2' } });
  const [allocation, deployment] = [await first('/v1/allocations'), await first('/v1/deployments')];
  return { token, role, rule, evaluation, allocation, deployment, node: await first('/v1/nodes') };
}

const ROLE = { Name: MARK, Policies: [{ Name: MARK }] };
const RULE = { AuthMethod: MARK, BindType: 'role', BindName: MARK };
const METHOD = {
  ...{ Name: MARK, Type: 'JWT', TokenLocality: 'local', MaxTokenTTL: '1h' },
  // Nobody logs in, so the address is never called.
  Config: { JWKSURL: 'https://127.0.0.1:1', BoundIssuer: [MARK], BoundAudiences: [MARK] },
};
const JOB = jobOf(MARK, { Namespace: NAMESPACE, Count: 1, Services: [{ Name: MARK, Provider: 'nomad' }] });

/** The ID for a route, by the first pattern that fits. What would destroy a target aims at something else. */
const idsOf = (made): [RegExp, string][] => [
  [/\/tag$/, `${MARK}/versions/golden`],
  [/^DELETE .*token|^PUT .*token|node\/:id\/purge/, NO_SUCH_ID],
  [/^DELETE .*service/, 'absent/absent'],
  [/^DELETE/, 'absent'],
  [/role\/:id/, made.role],
  [/binding-rule/, made.rule],
  [/periodic/, `${MARK}-periodic`],
  [/dispatch/, `${MARK}-dispatch`],
  [/pool\/:id\//, 'default'],
  [/v1\/namespace/, NAMESPACE],
  [/token/, made.token],
  [/deployment\//, made.deployment],
  [/evaluation\//, made.evaluation],
  [/allocation\/|\/fs\//, made.allocation],
  [/node\/:id/, made.node],
  [/./, MARK],
];

const bodiesOf = (made, id): [RegExp, object][] => [
  [/acl\/role/, { ...ROLE, ID: id }],
  [/auth-method/, METHOD],
  [/binding-rule/, { ...RULE, ID: id }],
  [/statuses/, { Jobs: [{ ID: MARK, Namespace: NAMESPACE }] }],
  [/volumes\/snapshot/, { Snapshots: [{ SourceVolumeID: id || MARK, PluginID: 'ebs' }] }],
  [/volume\//, { Volumes: [{ ID: id, PluginID: 'ebs' }] }],
  [/^DELETE/, { EvalIDs: [NO_SUCH_ID] }],
  [/scale/, { Target: { Group: 'g' }, Message: 'only an event' }],
  [/eligibility/, { NodeID: id, Eligibility: 'eligible' }],
  [/drain/, { NodeID: id, MarkEligible: true }],
  [/metadata/, { NodeID: made.node, Meta: { k: 'v' } }],
  [/signal/, { Task: 't', Signal: 'SIGCONT' }],
  [/restart/, { TaskName: 'absent' }],
  [/deployment/, { DeploymentID: id, All: true, HealthyAllocationIDs: [made.allocation] }],
  [/search/, { Prefix: MARK, Context: 'jobs' }],
  [/parse/, { JobHCL: 'job "a" {}' }],
  [/var/, { Path: id, Items: { k: 'v' } }],
  [/policy/, { Name: id, Rules: GRANTS.stranger }],
  [/token/, { AccessorID: id, Type: 'management' }],
  [/namespace/, { Name: NAMESPACE, Description: MARK }],
  [/pool/, { Name: MARK }],
  [/configuration/, { SchedulerAlgorithm: 'binpack' }],
  [/./, { JobID: id, Job: JOB, JobVersion: 0 }],
];

/** Routes that may answer 200 and leave out what the token may not see. */
const FILTERED =
  /^GET \/v1\/(jobs|vars|namespaces|acl\/(policies|roles)|node\/pools|node\/pool\/:id\/jobs)$|search|statuses/;
/** These end an allocation or a deployment that other trials read, so they come last. */
const DISTURBING = /stop$|deployment\/fail|system\/gc/;

/** For each route, the grants with which it is not refused. A route may carry a query of its own. */
export async function tryCapabilities(cluster: Cluster, routes: string[]): Promise<Record<string, string>> {
  const made = await makeTargets(cluster);
  const tokens = new Map<string, string>();
  for (const [grant, rules] of Object.entries(GRANTS)) {
    tokens.set(grant, await tokenWith(cluster, grant.replace(/[:+]/g, '-'), `${rules}\n${ANY_PLUGIN}`));
  }
  const results = Object.fromEntries(routes.map((route) => [route, []]));
  for (const route of routes.toSorted((a, b) => +DISTURBING.test(a) - +DISTURBING.test(b))) {
    const pick = (choices) => choices.find(([pattern]) => pattern.test(route))[1];
    const id = /[:*]id/.test(route) ? pick(idsOf(made)) : '';
    const particulars = /v1\/(volume|plugin)/.test(route)
      ? `type=csi&plugin_id=ebs&node=${made.node}&snapshot_id=snap-00000000`
      : `node_id=${made.node}&task=t&type=stdout&version=0&path=absent&offset=0&limit=1`;
    const query = `namespace=${NAMESPACE}&${particulars}`;
    // Nomad takes only POST here.
    const path = route.replace(/[:*]id/, id).replace(/^PUT(?= \/v1\/(client\/metadata|jobs\/statuses))/, 'POST');
    const line = `${path}${route.includes('?') ? '&' : '?'}${query}`;
    for (const [grant, token] of tokens) {
      const reply = await cluster.send(
        line,
        /^PUT|^DELETE \/v1\/evaluations/.test(route) ? pick(bodiesOf(made, id)) : undefined,
        token,
      );
      if (!isDenied(reply) && (!FILTERED.test(route) || reply.text.includes(MARK))) results[route].push(grant);
    }
  }
  const worded = (grants) => (grants.length === tokens.size ? 'any token' : grants.join(' ') || 'management');
  return Object.fromEntries(routes.map((route) => [route, worded(results[route])]));
}
