import { z } from 'zod';
import { matchesGlob } from './glob.ts';
import type { JobRef } from './head.ts';
import { coversJob, coversService, JobRule } from './job-rules.ts';
import { EncryptedSecret } from './keyring.ts';

/** A glob over names, in which `*` matches any text, and what it grants on them. */
const Grant = z.object({ pattern: z.string(), capabilities: z.array(z.string()) });
export type Grant = z.infer<typeof Grant>;

export const AREAS = ['node', 'agent', 'operator', 'quota'] as const;
export type Area = (typeof AREAS)[number];

/** A policy's rules, with every shorthand spelt out. */
export const Rules = z.object({
  namespaces: z.array(Grant.extend({ variables: z.array(Grant), jobs: z.array(JobRule).optional() })),
  pools: z.array(Grant),
  hostVolumes: z.array(Grant),
  /** Grants on whole areas, in which each pattern is an `Area`. */
  areas: z.array(Grant),
});
export type Rules = z.infer<typeof Rules>;

const indexes = { createIndex: z.int(), modifyIndex: z.int() };

export const Policy = z.object({
  name: z.string(),
  description: z.string(),
  source: z.string(),
  rules: Rules,
  /** The tasks that hold this policy. An empty part stands for all. */
  workload: z.object({ namespace: z.string(), jobId: z.string(), group: z.string(), task: z.string() }).optional(),
  ...indexes,
});
export type Policy = z.infer<typeof Policy>;

/** The name of a policy, a role or an auth method. */
export const ACL_NAME = /^[a-zA-Z0-9-]{1,128}$/;

/** Every request reads its token's roles in one batch, and then all the policies. These bound both. */
export const MAX_TOKEN_POLICIES = 100;
export const MAX_TOKEN_ROLES = 32;
export const MAX_ROLE_POLICIES = 32;

export const Role = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string(),
  policies: z.array(z.string()),
  ...indexes,
});
export type Role = z.infer<typeof Role>;

export const Token = z.object({
  accessorId: z.string(),
  secretHash: z.string(),
  /** A login's token has none, and neither has one of an earlier release. */
  secret: EncryptedSecret.optional(),
  name: z.string(),
  type: z.enum(['client', 'management']),
  policies: z.array(z.string()),
  /** By ID, so that a role can be renamed, and a new role of an old name inherits no tokens. */
  roleIds: z.array(z.string()).optional(),
  global: z.boolean(),
  expiresAt: z.number().optional(),
  /** The lifetime that was asked for, in nanoseconds. It is 0 if an end was given instead. */
  ttl: z.number().optional(),
  ...indexes,
});
export type Token = z.infer<typeof Token>;

/** That someone deleted a token, and when. It stays, so that no snapshot or export brings the token back unasked. */
export const Revocation = z.object({ accessorId: z.string(), ...indexes });

/** The capabilities from `register-job` on are parts of `submit-job`. */
export const NAMESPACE_CAPABILITIES = [
  'list-jobs',
  'parse-job',
  'read-job',
  'read-job-scaling',
  'read-logs',
  'read-fs',
  'submit-job',
  'dispatch-job',
  'scale-job',
  'alloc-lifecycle',
  'alloc-exec',
  'alloc-node-exec',
  'csi-list-volume',
  'csi-read-volume',
  'csi-write-volume',
  'csi-mount-volume',
  'register-job',
  'plan-job',
  'revert-job',
  'stable-job',
  'evaluate-job',
  'deregister-job',
  'purge-job',
  'force-periodic-job',
  'promote-deployment',
  'fail-deployment',
  'pause-deployment',
  'set-alloc-health-deployment',
  'delete-service-registration',
] as const;
export type NamespaceCapability = (typeof NAMESPACE_CAPABILITIES)[number];

/** Parts of `operator`'s read and write. */
export const KEYRING_CAPABILITIES = ['keyring-read', 'keyring-rotate', 'keyring-delete'] as const;
export type KeyringCapability = (typeof KEYRING_CAPABILITIES)[number];

/** `operator`'s read does not imply this, since the audit names the variables and tokens of every namespace. */
export const AUDIT_READ = 'audit-read';

export const DENY = 'deny';

/** The grants that decide for a name: those that spell it out, or else the globs that spell out most of it. */
function closest<T extends Grant>(grants: readonly T[], name: string): T[] {
  const closeness = ({ pattern }: Grant) =>
    pattern === name ? Number.POSITIVE_INFINITY : pattern.replaceAll('*', '').length;
  const matching = grants.filter((grant) => matchesGlob(grant.pattern, name));
  const best = Math.max(...matching.map(closeness));
  return matching.filter((grant) => closeness(grant) === best);
}

const denies = (grants: readonly Grant[]): boolean => grants.some((grant) => grant.capabilities.includes(DENY));
const give = (grants: readonly Grant[], capability: string): boolean =>
  !denies(grants) && grants.some((grant) => grant.capabilities.includes(capability));

/** The capabilities by which a job can be given a new specification. */
const TO_CHANGE_JOB = ['submit-job', 'register-job', 'plan-job', 'revert-job'] as const;

/** What a task may do without a policy: read the services of its namespace, and these variables. */
interface TaskRights {
  namespace: string;
  variables: readonly string[];
}

/**
 * What some policies allow together. Among equally close rules, `deny` wins. A question without a name asks
 * whether there could be one for which the answer is yes.
 */
export class Permissions {
  static readonly ALL = new Permissions([], true);

  constructor(
    private readonly policies: readonly Rules[],
    readonly management = false,
    private readonly own?: TaskRights,
  ) {}

  static ofTask(attached: readonly Rules[], own: TaskRights): Permissions {
    return new Permissions(attached, false, own);
  }

  readsServices(namespace: string | undefined): boolean {
    return this.inNamespace(namespace, 'read-job') || this.isAtHome(namespace);
  }

  /** For the whole namespace. A rule for named jobs never meets this, so code that forgets them shows too little. */
  inNamespace(namespace: string | undefined, capability: NamespaceCapability): boolean {
    return this.grants('namespaces', namespace, capability);
  }

  /** For one job, and all that belongs to it. */
  onJob({ namespace, jobId }: JobRef, capability: NamespaceCapability): boolean {
    const covers = (rule: JobRule) => rule.capabilities.includes(capability) && coversJob(rule, jobId);
    return this.inNamespace(namespace, capability) || this.jobRules(namespace).some(covers);
  }

  onSomeJob(namespace: string | undefined, capability: NamespaceCapability): boolean {
    const gives = ({ capabilities }: JobRule) => capabilities.includes(capability);
    return this.inNamespace(namespace, capability) || this.jobRules(namespace).some(gives);
  }

  /** Whether a job may be given a service of this name. Being able to plan any job does not widen that. */
  namesService({ namespace, jobId }: JobRef, service: string): boolean {
    const rules = this.jobRules(namespace).filter(
      (rule) => coversJob(rule, jobId) && TO_CHANGE_JOB.some((each) => rule.capabilities.includes(each)),
    );
    const submitsAny = this.inNamespace(namespace, 'submit-job') || this.inNamespace(namespace, 'register-job');
    return submitsAny || rules.length === 0 || rules.some((rule) => coversService(rule, service));
  }

  seesNamespace(namespace: string | undefined): boolean {
    const grants = this.namespaceGrants(namespace);
    if (this.isAtHome(namespace)) return true;
    return this.management || (namespace ? grants.length > 0 && !denies(grants) : grants.length > 0);
  }

  onVariable(namespace: string, path: string, capability: 'read' | 'write' | 'list' | 'destroy'): boolean {
    if (this.management) return true;
    if (this.deniesVariable(namespace, path)) return false;
    const isOwn = namespace === this.own?.namespace && this.own.variables.includes(path);
    return (
      (isOwn && (capability === 'read' || capability === 'list')) || give(this.onPath(namespace, path), capability)
    );
  }

  /** Whether some path could be written: in a namespace, or without one in any. */
  writesSomeVariable(namespace: string | undefined): boolean {
    if (!this.seesNamespace(namespace)) return false;
    const grants = this.namespaceGrants(namespace).flatMap((grant) => grant.variables);
    return this.management || grants.some((grant) => give([grant], 'write'));
  }

  deniesVariable(namespace: string, path: string): boolean {
    return denies(this.namespaceGrants(namespace)) || denies(this.onPath(namespace, path));
  }

  onPool(name: string | undefined, capability: 'read' | 'write' | 'delete'): boolean {
    return this.grants('pools', name, capability);
  }

  onHostVolume(name: string, capability: 'mount-readonly' | 'mount-readwrite'): boolean {
    return this.grants('hostVolumes', name, capability);
  }

  inArea(area: Area, capability: 'read' | 'write' | KeyringCapability | typeof AUDIT_READ): boolean {
    return this.grants('areas', area, capability);
  }

  /** Whether a task asks about its own namespace, and no policy shuts it out. */
  private isAtHome(namespace: string | undefined): boolean {
    const home = this.own?.namespace;
    return home !== undefined && (namespace ?? home) === home && !denies(this.namespaceGrants(home));
  }

  private grants(kind: keyof Rules, name: string | undefined, capability: string): boolean {
    if (this.management) return true;
    const all: Grant[] = this.policies.flatMap((rules) => rules[kind]);
    return name ? give(closest(all, name), capability) : all.some((grant) => give([grant], capability));
  }

  private namespaceGrants(namespace: string | undefined): Rules['namespaces'] {
    const all = this.policies.flatMap((rules) => rules.namespaces);
    return namespace ? closest(all, namespace) : all;
  }

  private jobRules(namespace: string | undefined): JobRule[] {
    const grants = this.namespaceGrants(namespace);
    if (namespace && denies(grants)) return [];
    return grants.flatMap((grant) => (denies([grant]) ? [] : (grant.jobs ?? [])));
  }

  private onPath(namespace: string, path: string): Grant[] {
    const all = this.namespaceGrants(namespace).flatMap((grant) => grant.variables);
    return closest(all, path);
  }
}
