import { formatDiagnostics } from '../jobspec/diagnostics.ts';
import { blocksIn, labelledBlocksIn, readDocument } from '../jobspec/document.ts';
import {
  AREAS,
  AUDIT_READ,
  DENY,
  type Grant,
  KEYRING_CAPABILITIES,
  NAMESPACE_CAPABILITIES,
  type NamespaceCapability,
  type Rules,
} from '../model/acl.ts';
import type { JsonObject } from '../model/job/field.ts';
import { type Path, quote } from '../model/job/findings.ts';
import { didYouMean } from '../model/job/suggest.ts';
import type { JobRule } from '../model/job-rules.ts';
import { invalid } from './input.ts';

/** Reads an ACL policy in Nomad's language. Unlike Nomad, it refuses a misspelt key: that could be a lost `deny`. */

/** What one kind of block may say. */
interface Vocabulary {
  /** The values of `policy`, and what each stands for. */
  shorthands: Record<string, readonly string[]>;
  capabilities: readonly string[];
  /** Whether a capability guards something that Drover lacks. It is accepted, so that existing policies apply. */
  idle?: RegExp;
}

const READS: NamespaceCapability[] = [
  'list-jobs',
  'parse-job',
  'read-job',
  'read-job-scaling',
  'csi-list-volume',
  'csi-read-volume',
];
const NAMESPACE: Vocabulary = {
  shorthands: {
    read: READS,
    write: [
      ...READS,
      'submit-job',
      'dispatch-job',
      'scale-job',
      'read-logs',
      'read-fs',
      'alloc-exec',
      'alloc-lifecycle',
      'csi-write-volume',
      'csi-mount-volume',
    ],
    scale: ['read-job', 'read-job-scaling', 'scale-job'],
  },
  capabilities: NAMESPACE_CAPABILITIES,
  idle: new RegExp(
    '^(csi-register-plugin|host-volume-(create|register|read|write|delete)|' +
      '(gc|pause)-allocation|(unblock|cancel)-deployment|list-scaling-policies|read-scaling-policy|' +
      'sentinel-override|submit-recommendation|tag-job-version)$',
  ),
};
/** Volumes belong to the namespace, so no rule for a job reaches them. */
const isOfJob = (capability: string): boolean => !capability.startsWith('csi-');
const JOB: Vocabulary = {
  shorthands: Object.fromEntries(
    Object.entries(NAMESPACE.shorthands).map(([name, all]) => [name, all.filter(isOfJob)]),
  ),
  capabilities: NAMESPACE.capabilities.filter(isOfJob),
};
const VARIABLES: Vocabulary = { shorthands: {}, capabilities: ['read', 'list', 'write', 'destroy'] };
const POOL: Vocabulary = {
  shorthands: { read: ['read'], write: ['read', 'write', 'delete'] },
  capabilities: ['read', 'write', 'delete'],
};
const HOST_VOLUME: Vocabulary = {
  shorthands: { read: ['mount-readonly'], write: ['mount-readonly', 'mount-readwrite'] },
  capabilities: ['mount-readonly', 'mount-readwrite'],
};
const AREA: Vocabulary = {
  shorthands: { read: ['read'], write: ['read', 'write'] },
  capabilities: [],
  idle: /^(snapshot-save|license-read|keyring-(rotate|read|delete))$/,
};
const OPERATOR: Vocabulary = {
  ...AREA,
  capabilities: [...KEYRING_CAPABILITIES, AUDIT_READ],
  idle: /^(snapshot-save|license-read)$/,
};
const IDLE_BLOCKS = ['plugin', 'sentinel'];

type Fail = (message: string, path: Path) => never;

function checkKeys(block: JsonObject, known: readonly string[], path: Path, fail: Fail): void {
  const unknown = Object.keys(block).find((key) => !known.includes(key));
  if (unknown !== undefined) fail(`unknown key ${quote(unknown)}${didYouMean(unknown, known)}`, [...path, unknown]);
}

function capabilitiesOf(block: JsonObject, vocabulary: Vocabulary, path: Path, fail: Fail): string[] {
  const { policy = '', capabilities = [] } = block;
  const shorthands = new Map([...Object.entries(vocabulary.shorthands), [DENY, [DENY]]]);
  const implied = policy === '' ? [] : shorthands.get(String(policy));
  if (!implied) fail(`policy must be one of ${[...shorthands.keys()].join(', ')}`, [...path, 'policy']);
  if (!Array.isArray(capabilities)) fail('capabilities must be a list', [...path, 'capabilities']);
  const known = [...vocabulary.capabilities, DENY];
  const listed = capabilities.map(String).filter((name) => !vocabulary.idle?.test(name));
  const unknown = listed.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    fail(`unknown capability ${quote(unknown)}${didYouMean(unknown, known)}`, [...path, 'capabilities']);
  }
  return [...new Set([...implied, ...listed])];
}

function rulesIn(data: JsonObject, fail: Fail): Rules {
  const labelled = (parent: JsonObject, key: string, within: Path) =>
    (labelledBlocksIn(parent[key]) ?? fail(`expected blocks such as ${key} "name" { … }`, [...within, key])).map(
      ([pattern, block], position) => ({ pattern, block, path: [...within, key, position, pattern, 0] }),
    );
  const plain = (parent: JsonObject, key: string, within: Path) =>
    (blocksIn(parent[key]) ?? fail(`expected a block such as ${key} { … }`, [...within, key])).map(
      (block, position) => ({ pattern: key, block, path: [...within, key, position] }),
    );
  type Found = ReturnType<typeof plain>[number];
  const grant = ({ pattern, block, path }: Found, vocabulary: Vocabulary, ...more: string[]): Grant => {
    checkKeys(block, ['policy', 'capabilities', ...more], path, fail);
    return { pattern, capabilities: capabilitiesOf(block, vocabulary, path, fail) };
  };
  const variables = ({ block, path }: Found): Grant[] => {
    checkKeys(block, ['path'], path, fail);
    return labelled(block, 'path', path).map((each) => {
      const { pattern, capabilities } = grant(each, VARIABLES);
      if (pattern.startsWith('/')) fail("a variable's path does not start with a slash", each.path);
      return { pattern, capabilities: capabilities.includes('read') ? [...capabilities, 'list'] : capabilities };
    });
  };

  const jobRule = (found: Found): JobRule => {
    const { pattern, capabilities } = grant(found, JOB, 'services');
    const { services = [] } = found.block;
    if (capabilities.includes(DENY)) fail('a job rule only grants; name the jobs that the token may reach', found.path);
    if (capabilities.length === 0) fail('the rule grants nothing; give it a policy or capabilities', found.path);
    if (!Array.isArray(services) || !services.every((name) => typeof name === 'string'))
      return fail('services must be a list of names', [...found.path, 'services']);
    return { pattern, capabilities, services };
  };

  checkKeys(data, ['namespace', 'node_pool', 'host_volume', ...AREAS, ...IDLE_BLOCKS], [], fail);
  if (Object.keys(data).length === 0) fail('the policy is empty; give it a rule, such as node { policy = "read" }', []);
  return {
    namespaces: labelled(data, 'namespace', []).map((each) => ({
      ...grant(each, NAMESPACE, 'variables', 'job'),
      ...('job' in each.block && { jobs: labelled(each.block, 'job', each.path).map(jobRule) }),
      variables: plain(each.block, 'variables', each.path).flatMap(variables),
    })),
    pools: labelled(data, 'node_pool', []).map((each) => grant(each, POOL)),
    hostVolumes: labelled(data, 'host_volume', []).map((each) => grant(each, HOST_VOLUME)),
    areas: AREAS.flatMap((area) => plain(data, area, [])).map((each) =>
      grant(each, each.pattern === 'operator' ? OPERATOR : AREA),
    ),
  };
}

export function parseRules(source: string): Rules {
  const document = readDocument(source, 'Rules');
  if (!document.ok) throw invalid(formatDiagnostics(document.errors));
  return rulesIn(document.data, (message, path) => {
    throw invalid(formatDiagnostics([document.diagnose('error', message, path)]));
  });
}
