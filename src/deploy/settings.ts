import { readFileSync } from 'node:fs';
import { parse, stringify, TomlError } from 'smol-toml';
import { z } from 'zod';
import { AUDIT_RETENTION_DAYS } from '../model/audit.ts';
import { didYouMean } from '../model/job/suggest.ts';
import { NEW_ACCOUNT } from '../platform/aws/new-account.ts';

export const SETTINGS_FILE = 'cluster.toml';
/** How a stack that was made from a settings file is told from others. */
export const STACK_DESCRIPTION = 'A Drover cluster';

/** Lambda's own limit. */
const MAX_MEMORY_MB = 10_240;
/** A lease shorter than a cold start would lose nodes. */
const MIN_HEARTBEAT_SECONDS = 5;

const flag = z.boolean('must be true or false, without quotes');

function whole(min: number, max = Number.MAX_SAFE_INTEGER) {
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  const error = `must be a whole number ${range}, without quotes`;
  return z.int(error).min(min, error).max(max, error);
}

const text = (pattern: RegExp, what: string) => z.string(`must be ${what}`).regex(pattern, `must be ${what}`);

/** TOML has no null, so `false` is how a file says that it means to have none. */
function textOrNone(pattern: RegExp, what: string) {
  const error = `must be ${what}, or false for none`;
  return z.union([z.string().regex(pattern, error), z.literal(false)], error);
}

const INSTANCE_TYPES = 'a list of instance types, such as ["t3.small"]';
const EFS = "must be true, false, or a retained file system's ID";
const AUDIT_DAYS = `must be a whole number from ${AUDIT_RETENTION_DAYS.least} to ${AUDIT_RETENTION_DAYS.most}, without quotes, or false to leave it as it is`;

/** The retentions that CloudWatch Logs offers. */
const LOG_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
] as const;

const Schema = z.object({
  cluster: text(/^[a-zA-Z][a-zA-Z0-9-]{0,37}$/, '1 to 38 letters, digits and hyphens that start with a letter'),
  nodes: whole(0),
  maxNodes: whole(0),
  instanceTypes: z
    .array(text(/^[a-z][a-z0-9-]*\.[a-z0-9-]+$/, INSTANCE_TYPES), `must be ${INSTANCE_TYPES}`)
    .min(1, `must be ${INSTANCE_TYPES}`),
  cpuCredits: z.enum(['standard', 'unlimited'], 'must be "standard" or "unlimited"'),
  spot: flag,
  rawExec: flag,
  java: z.literal([11, 17, 21, false], 'must be 11, 17 or 21, without quotes, or false for none'),
  sessionManager: flag,
  cloudWatchLogsDays: z.literal([...LOG_DAYS, false], `must be one of ${LOG_DAYS.join(', ')}, or false for none`),
  efs: z.union([z.boolean(), z.string().regex(/^fs-[0-9a-f]{8,40}$/, EFS)], EFS),
  vaultAddress: textOrNone(/^https?:\/\/[^\s@?#]+$/, 'a URL, such as "https://vault.example.com:8200"'),
  maxMemoryMb: whole(NEW_ACCOUNT.memoryMb, MAX_MEMORY_MB),
  lambdaConcurrency: whole(NEW_ACCOUNT.executions),
  functionUrl: flag,
  remoteExec: flag,
  heartbeatSeconds: whole(MIN_HEARTBEAT_SECONDS),
  auditDays: z.union(
    [z.int().min(AUDIT_RETENTION_DAYS.least, AUDIT_DAYS).max(AUDIT_RETENTION_DAYS.most, AUDIT_DAYS), z.literal(false)],
    AUDIT_DAYS,
  ),
  alarmTopicArn: textOrNone(/^arn:[\w-]+:sns:[\w-]+:\d{12}:\S+$/, "an SNS topic's ARN"),
  domain: textOrNone(/^[\w*-]+(\.[\w-]+)+$/, 'a host name, such as "drover.example.com"'),
  certificateArn: textOrNone(/^arn:[\w-]+:acm:[\w-]+:\d{12}:certificate\/\S+$/, "an ACM certificate's ARN"),
  tableStreamArn: textOrNone(
    /^arn:[\w-]+:dynamodb:[\w-]+:\d{12}:table\/\S+\/stream\/\S+$/,
    "the ARN of a table's stream",
  ),
  bucket: textOrNone(/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/, "a bucket's name"),
  keyArn: textOrNone(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/\S+$/, "a KMS key's ARN"),
});
export type Settings = z.infer<typeof Schema>;
export const SETTING_NAMES = Schema.keyof().options;

/** These deploy on the smallest new account, in any region that has HTTP APIs. */
const DEFAULTS: Omit<Settings, 'maxNodes'> = {
  cluster: 'Drover',
  nodes: 2,
  instanceTypes: [NEW_ACCOUNT.instanceType],
  cpuCredits: 'standard',
  spot: false,
  rawExec: false,
  java: false,
  sessionManager: false,
  cloudWatchLogsDays: false,
  efs: false,
  vaultAddress: false,
  maxMemoryMb: NEW_ACCOUNT.memoryMb,
  lambdaConcurrency: NEW_ACCOUNT.executions,
  functionUrl: false,
  remoteExec: true,
  heartbeatSeconds: 30,
  auditDays: false,
  alarmTopicArn: false,
  domain: false,
  certificateArn: false,
  tableStreamArn: false,
  bucket: false,
  keyArn: false,
};

export interface SettingsFile {
  path: string;
  /** What the file itself says. */
  stated: Partial<Settings>;
  /** The same, with defaults for the rest. */
  settings: Settings;
}

export function withDefaults(stated: Partial<Settings>): Settings {
  return { ...DEFAULTS, maxNodes: Math.max(stated.nodes ?? DEFAULTS.nodes, 1), ...stated };
}

/** As the file would have them, to be pasted there. */
export const settingLines = (values: Record<string, unknown>): string => stringify(values).trim();

function decode(content: Buffer): string {
  // PowerShell's `>` writes UTF-16.
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[content.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(content).replace(/^\uFEFF+/, '');
  } catch {
    throw new Error('it is not UTF-8 text');
  }
}

function readToml(path: string): Record<string, unknown> {
  try {
    return parse(decode(readFileSync(path)));
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    const where = error instanceof TomlError ? `${path}:${error.line}` : path;
    const reason = 'code' in error && error.code === 'ENOENT' ? 'there is no such file' : error.message.trim();
    throw new Error(`Cannot read ${where}: ${reason}`, { cause: error });
  }
}

function conflictsIn({ nodes, maxNodes, instanceTypes, domain, certificateArn }: Settings): string[] {
  return [
    ...(maxNodes < nodes ? [`maxNodes (${maxNodes}) must be at least nodes (${nodes})`] : []),
    ...instanceTypes.flatMap((type, at) => (instanceTypes.indexOf(type) < at ? `instanceTypes has ${type} twice` : [])),
    ...(!domain === !certificateArn ? [] : ['domain and certificateArn go together']),
  ];
}

/** Throws one error that names every key at fault. */
export function checkSettings(values: Record<string, unknown>, path = SETTINGS_FILE): SettingsFile {
  const refusal = (problems: string[]) =>
    new Error([...new Set(problems)].map((each) => `${path}: ${each}`).join('\n'));
  const parsed = Schema.partial().safeParse(values);
  const unknown = Object.keys(values)
    .filter((name) => !Object.hasOwn(Schema.shape, name))
    .map((name) => `there is no setting ${JSON.stringify(name)}${didYouMean(name, SETTING_NAMES)}`);
  const mistyped = (parsed.error?.issues ?? []).map((issue) => `${String(issue.path[0])} ${issue.message}`);
  if (!parsed.success || unknown.length > 0) throw refusal([...unknown, ...mistyped]);
  const settings = withDefaults(parsed.data);
  const conflicts = conflictsIn(settings);
  if (conflicts.length > 0) throw refusal(conflicts);
  return { path, stated: parsed.data, settings };
}

/** A missing file is an error, since taking the defaults for it would drop every setting. */
export const readSettings = (path = SETTINGS_FILE): SettingsFile => checkSettings(readToml(path), path);
