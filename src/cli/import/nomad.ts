import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import * as z from 'zod/mini';
import type { Client, Schema } from '../../client/client.ts';
import { ApiError, unlessMissing } from '../../client/errors.ts';
import { route, Segments } from '../../client/route.ts';
import { prepareJob } from '../../jobspec/prepare/prepare.ts';
import { variablesReadBy } from '../../jobspec/variables-read.ts';
import { JOB_VARIABLES } from '../../model/variable.ts';
import { flag, listOf, maybe, text } from '../../wire/fields.ts';
import type { Entry } from '../../wire/snapshot.ts';
import { counted, some } from '../../wording/text.ts';

/** Reads a Nomad cluster into entries. Values stay as Nomad gave them, for the cluster to judge. */

const PER_PAGE = 500;
/** A live cluster has other work to do. */
const READS_AT_ONCE = 4;
/** Drover keeps no longer text beside a job. */
const MAX_SOURCE_BYTES = 1024 * 1024;

const Named = z.looseObject({ Name: z.string() });
const Policy = z.looseObject({ Name: z.string(), JobACL: maybe(z.looseObject({ Namespace: text, JobID: text })) });
const Role = z.looseObject({ Name: z.string(), Policies: listOf(Named) });
const VariableStub = z.object({ Namespace: z.string(), Path: z.string() });
const JobStub = z.object({
  ID: z.string(),
  Namespace: z.string(),
  ParentID: text,
  Type: text,
  Status: text,
  Stop: flag,
});
const Job = z.looseObject({
  Version: z.int(),
  NodePool: z.optional(z.string()),
  Stop: flag,
  TaskGroups: listOf(z.looseObject({})),
});
type Job = z.infer<typeof Job>;

export interface Reading {
  entries: Entry[];
  /** Sentences on what was left out. */
  remarks: string[];
}

const isForbidden = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 403;
const isLacking = (error: unknown) => error instanceof ApiError && [404, 501].includes(error.status);
const hasNoAcls = (error: unknown) => error instanceof ApiError && /ACL support disabled/i.test(error.body);

/** Whether the token sees all of the cluster. Nomad's lists leave out the rest without a word. */
export async function seesEverything(nomad: Client): Promise<boolean> {
  try {
    const self = await nomad.read('/v1/acl/token/self', z.nullable(z.object({ Type: text, AccessorID: text })));
    return self?.Type === 'management' || self?.AccessorID === 'acls-disabled';
  } catch (error) {
    if (hasNoAcls(error)) return true;
    throw error;
  }
}

class Reader implements Reading {
  readonly entries: Entry[] = [];
  readonly remarks: string[] = [];

  constructor(readonly nomad: Client) {}

  /** A list that an older Nomad lacks, or one without ACLs, is empty. */
  async list<T>(path: string, item: Schema<T>, namespace?: string): Promise<T[]> {
    try {
      return (await this.nomad.list(path, item, { query: { per_page: PER_PAGE, namespace } })).value;
    } catch (error) {
      if (isForbidden(error)) this.remarks.push(`The token may not list ${path}.`);
      else if (path === '/v1/jobs' || !(isLacking(error) || hasNoAcls(error))) throw error;
      return [];
    }
  }

  /** Reads each listed thing. One that has gone meanwhile is passed over, and one that may not be read is reported. */
  async add<T>(stubs: T[], name: (stub: T) => Entry, read: (stub: T) => Promise<Partial<Entry> | undefined>) {
    const one = async (stub: T): Promise<Entry[]> => {
      try {
        const rest = await read(stub);
        return rest ? [{ ...name(stub), ...rest }] : [];
      } catch (error) {
        if (isForbidden(error)) return [{ ...name(stub), Unreadable: "Nomad's token may list it, but not read it" }];
        return unlessMissing(error) ?? [];
      }
    };
    for (const entry of (await pMap(stubs, one, { concurrency: READS_AT_ONCE })).flat()) this.entries.push(entry);
  }
}

const isSet = (value: unknown): boolean =>
  typeof value === 'object' && value !== null ? Object.values(value).some(isSet) : Boolean(value);

/** The namespace `default` as nobody has changed it. Drover has its own. */
const isStock = ({
  Name,
  Description,
  CreateIndex: _,
  ModifyIndex: __,
  Hash: ___,
  ...settings
}: z.infer<typeof Named>) => Name === 'default' && Description === 'Default shared namespace' && !isSet(settings);

async function readSettings(reader: Reader): Promise<void> {
  const { nomad, entries } = reader;
  for (const pool of await reader.list('/v1/node/pools', Named))
    if (pool.Name !== 'all' && pool.Name !== 'default') entries.push({ Kind: 'pool', Name: pool.Name, Value: pool });
  const namespaces = (await reader.list('/v1/namespaces', Named)).filter((namespace) => !isStock(namespace));
  // Only the Enterprise edition has the list of quotas.
  for (const quota of namespaces.some(({ Quota }) => Quota) ? await reader.list('/v1/quotas', Named) : [])
    entries.push({ Kind: 'quota', Name: quota.Name, Value: quota });
  for (const namespace of namespaces) {
    const Needs = namespace.Quota ? [`quota ${namespace.Quota}`] : [];
    entries.push({ Kind: 'namespace', Name: namespace.Name, Value: namespace, Needs });
  }
  await reader.add(
    await reader.list('/v1/acl/policies', Named),
    ({ Name }) => ({ Kind: 'policy', Name }),
    async ({ Name }) => {
      const policy = await nomad.read(route`/v1/acl/policy/${Name}`, Policy);
      const to = policy.JobACL;
      if (!to?.Namespace) return { Value: policy };
      return { Value: policy, Of: to.JobID ? `job ${to.Namespace}/${to.JobID}` : `namespace ${to.Namespace}` };
    },
  );
  for (const role of await reader.list('/v1/acl/roles', Role))
    entries.push({
      Kind: 'role',
      Name: role.Name,
      Value: role,
      Needs: role.Policies.map(({ Name }) => `policy ${Name}`),
    });
}

async function readVariables(reader: Reader, namespace: string): Promise<void> {
  await reader.add(
    await reader.list('/v1/vars', VariableStub, namespace),
    ({ Namespace, Path }) => {
      const [jobId] = Path.startsWith(`${JOB_VARIABLES}/`) ? Path.slice(JOB_VARIABLES.length + 1).split('/') : [];
      return {
        Kind: 'variable',
        Name: `${Namespace}/${Path}`,
        Needs: [`namespace ${Namespace}`],
        Of: jobId && `job ${Namespace}/${jobId}`,
      };
    },
    async ({ Namespace, Path }) => {
      if (Path.split('/').includes('')) return { Unreadable: 'its path has an empty part, which no URL can name' };
      const { Items } = await reader.nomad
        .in(Namespace)
        .read(route`/v1/var/${new Segments(Path)}`, z.object({ Items: z.unknown() }));
      return { Value: { Namespace, Path, Items } };
    },
  );
}

const BOOKKEEPING = /^(Version|VersionTag|Stable|Stop|Status|StatusDescription|SubmitTime|NomadTokenID|\w+Index)$/;

/** A job but for its counts and Nomad's own notes. */
const essenceOf = (job: Job) => ({
  ...Object.fromEntries(Object.entries(job).filter(([key]) => !BOOKKEEPING.test(key))),
  TaskGroups: job.TaskGroups.map((group) => ({ ...group, Count: 0, Scaling: null })),
});

/** A job's text. Nomad keeps none for a version that scaling made, so that of the version which it scaled is taken. */
async function sourceOf(nomad: Client, id: string, job: Job) {
  const textOf = (version: number) =>
    nomad
      .read(route`/v1/job/${id}/submission`, z.looseObject({ Source: text }), { query: { version } })
      .catch(unlessMissing);
  const own = await textOf(job.Version);
  if (own || job.Version === 0) return { Submission: own };
  const { Versions } = await nomad.read(route`/v1/job/${id}/versions`, z.object({ Versions: listOf(Job) }));
  for (const earlier of Versions.filter(({ Version }) => Version < job.Version)) {
    if (!isDeepStrictEqual(essenceOf(earlier), essenceOf(job))) break;
    const Submission = await textOf(earlier.Version);
    if (Submission)
      return { Submission, Scaled: earlier.TaskGroups.some(({ Count }, at) => Count !== job.TaskGroups[at]?.Count) };
  }
  return { Submission: undefined };
}

function usesOf(job: Job): string[] {
  const prepared = prepareJob({ ...job, Region: 'global' });
  return prepared.ok ? variablesReadBy(prepared.job).map((path) => `variable ${prepared.job.Namespace}/${path}`) : [];
}

async function readJobs(reader: Reader, namespace: string): Promise<void> {
  const stubs = await reader.list('/v1/jobs', JobStub, namespace);
  const nameOf = ({ Namespace, ID }: (typeof stubs)[number]) => `${Namespace}/${ID}`;
  const own = stubs.filter(({ ParentID }) => !ParentID);
  const stopped = own.filter(({ Stop }) => Stop);
  const finished = own.filter(({ Stop, Type, Status }) => !Stop && Type.endsWith('batch') && Status === 'dead');
  const leftOut = new Set([...stopped, ...finished]);
  const textless: string[] = [];
  await reader.add(
    own.filter((stub) => !leftOut.has(stub)),
    (stub) => ({ Kind: 'job', Name: nameOf(stub), Needs: [`namespace ${stub.Namespace}`] }),
    async (stub) => {
      const nomad = reader.nomad.in(stub.Namespace);
      const job = await nomad.read(route`/v1/job/${stub.ID}`, Job);
      if (job.Stop) return void stopped.push(stub);
      const source = await sourceOf(nomad, stub.ID, job);
      const isKept = source.Submission?.Source && Buffer.byteLength(JSON.stringify(source)) <= MAX_SOURCE_BYTES;
      if (!isKept) textless.push(nameOf(stub));
      return {
        Value: { Job: job, ...(isKept && source) },
        Needs: [`namespace ${stub.Namespace}`, `pool ${job.NodePool || 'default'}`],
        Uses: usesOf(job),
      };
    },
  );
  const launches = stubs.length - own.length;
  const remark = (names: string[], sentence: string) =>
    names.length > 0 && reader.remarks.push(`${sentence}: ${some(names.sort())}.`);
  if (launches > 0)
    reader.remarks.push(`Left out ${counted(launches, 'launched job')} of periodic and parameterized ones.`);
  remark(stopped.map(nameOf), 'Left out as stopped');
  remark(finished.map(nameOf), 'Left out as finished');
  remark(textless, 'Without a source, since Nomad has none or one of over 1 MiB');
}

/** Everything that an import brings, in the order of its needs. */
export async function readNomad(nomad: Client, namespace = '*'): Promise<Reading> {
  const reader = new Reader(nomad);
  await readSettings(reader);
  await readVariables(reader, namespace);
  await readJobs(reader, namespace);
  return reader;
}
