import { z } from 'zod';
import { applyPolicy, deletePolicy, policiesOf, readPolicies, requirePolicy } from '../../control/access/policies.ts';
import { denied } from '../../control/access/tokens.ts';
import { readDocument } from '../../jobspec/document.ts';
import { ACL_NAME, type Policy } from '../../model/acl.ts';
import { isObject } from '../../model/job/field.ts';
import { NAMESPACE_NAME } from '../../model/namespace.ts';
import type { Indexes } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, checked, description, fields, invalid, words } from '../input.ts';
import { pageOf } from '../page.ts';
import { parseRules } from '../policy-rules.ts';
import { empty, json, withIndex } from '../reply.ts';
import { A_TOKEN, MANAGEMENT } from '../requirements.ts';
import type { Call } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';
import { aclRoute } from './tokens.ts';

/** Bounds a policy's rules, since every request reads the policies of its token. */
const MAX_RULES_LENGTH = 32 * 1024;

function stub(policy: Policy) {
  const { workload: to } = policy;
  const JobACL = to ? { Namespace: to.namespace, JobID: to.jobId, Group: to.group, Task: to.task } : null;
  return { Name: policy.name, Description: policy.description, JobACL, ...indexesOf(policy) };
}

export const policyShape = (policy: Policy) =>
  ({ ...stub(policy), Rules: policy.source }) satisfies wire.Sent<typeof wire.Policy>;

const name = z.string().max(512).default('');
const Body = fields({
  Name: words,
  Description: description,
  Rules: z.string().max(MAX_RULES_LENGTH),
  JobACL: fields({ Namespace: name, JobID: name, Group: name, Task: name }).prefault({}),
});

function workloadOf({ Namespace, JobID, Group, Task }: z.infer<typeof Body>['JobACL']): Policy['workload'] {
  if (!(Namespace || JobID || Group || Task)) return undefined;
  if (!NAMESPACE_NAME.test(Namespace)) throw invalid('JobACL.Namespace: expected the name of one namespace');
  if ((Task && !Group) || (Group && !JobID)) throw invalid('JobACL: a task needs its group, and a group its job');
  return { namespace: Namespace, jobId: JobID, group: Group, task: Task };
}

const Wrapper = fields({ Name: words, Description: words, Rules: z.string(), JobACL: z.unknown().optional() });

/**
 * Both commands send a file's text as `Rules`. If that is a whole policy as the API prints it, it is taken as one, under
 * the request's name. No set of rules has a key `Rules`, so none is mistaken for it.
 */
function unwrapped(json: unknown): unknown {
  const outer = Wrapper.safeParse(json).data;
  if (!outer || !/^\W*\{/.test(outer.Rules)) return json;
  const document = readDocument(outer.Rules, 'Rules');
  const inner = document.ok ? Wrapper.safeParse(document.data).data : undefined;
  if (!inner) return json;
  const isAttached = isObject(outer.JobACL) && Object.values(outer.JobACL).some(Boolean);
  const JobACL = isAttached ? outer.JobACL : inner.JobACL;
  return { Name: outer.Name, Description: outer.Description || inner.Description, Rules: inner.Rules, JobACL };
}

/** A policy from Nomad's JSON. */
export function readPolicyBody(json: unknown, id: string): Omit<Policy, keyof Indexes> {
  const { Name, Description, Rules: source, JobACL } = checked(Body, unwrapped(json));
  if (!ACL_NAME.test(id)) throw invalid('Name: expected 1 to 128 letters, digits and dashes');
  if (Name && Name !== id) throw invalid('Name: it differs from the one in the path');
  if (id === 'anonymous') throw invalid('Drover has no anonymous access: every request needs a token');
  return { name: id, description: Description, source, workload: workloadOf(JobACL), rules: parseRules(source) };
}

async function apply(call: Call) {
  const policy = await applyPolicy(call, readPolicyBody(bodyOf(call.request, z.unknown()), call.id));
  return withIndex(empty(), policy.modifyIndex);
}

const ownPolicies = ({ platform, token }: Call) => policiesOf(platform, token);
const list = (call: Call, all: Policy[]) => pageOf(call, all, { token: (policy) => policy.name, row: stub });

export const POLICIES = [
  aclRoute('GET /v1/acl/policies', A_TOKEN, async (call) =>
    list(call, await (call.permissions.management ? readPolicies(call.platform) : ownPolicies(call))),
  ),
  aclRoute('GET /v1/acl/policy/self', A_TOKEN, async (call) => list(call, await ownPolicies(call))),

  aclRoute('GET /v1/acl/policy/:id', A_TOKEN, async ({ platform, permissions, token, id }) => {
    const holds = async () =>
      token?.policies.includes(id) || (await policiesOf(platform, token)).some(({ name }) => name === id);
    if (!permissions.management && !(await holds())) throw denied('the token does not hold this policy');
    const policy = await requirePolicy(platform, id);
    return json(policyShape(policy), policy.modifyIndex);
  }),

  aclRoute('PUT /v1/acl/policy/:id', MANAGEMENT, apply),
  aclRoute('DELETE /v1/acl/policy/:id', MANAGEMENT, (call) => deletePolicy(call, call.id).then(empty)),
];
