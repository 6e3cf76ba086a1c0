import { z } from 'zod';
import { denied } from '../../control/access/tokens.ts';
import { applyQuota, deleteQuota, getQuota, readQuotas } from '../../control/quotas/quotas.ts';
import { getQuotaLedger, getQuotaLedgers, useOf } from '../../control/quotas/usage.ts';
import { getNamespace, readNamespaces } from '../../control/settings/namespaces.ts';
import type { Amounts } from '../../model/amounts.ts';
import { digest } from '../../model/digest.ts';
import type { Namespace } from '../../model/namespace.ts';
import { QUOTA_NAME, type Quota, type QuotaLedger } from '../../model/quota.ts';
import type { Indexes } from '../../model/stamp.ts';
import type * as wire from '../../wire/index.ts';
import { bodyOf, checked, description, fields, invalid, namedOnce, unsupported } from '../input.ts';
import { pageOf } from '../page.ts';
import { empty, found, json, withIndex } from '../reply.ts';
import { A_TOKEN, byJob, inArea, toList } from '../requirements.ts';
import { ALL_NAMESPACES, type Call, route } from '../route.ts';
import { indexesOf } from '../shapes/stamps.ts';

const REGION = 'global';

const resourcesOf = (amounts: Amounts = {}) => ({
  CPU: amounts.cpu ?? 0,
  Cores: amounts.cores ?? 0,
  MemoryMB: amounts.memory ?? 0,
  MemoryMaxMB: amounts.memoryMax ?? 0,
});

/** Nomad's clients match a limit with its usage by this hash, which they read as base64. */
const limitShape = ({ limits }: Quota, amounts: Amounts | undefined) => ({
  Region: REGION,
  RegionLimit: resourcesOf(amounts),
  Hash: Buffer.from(digest(limits), 'hex').toString('base64'),
});

const shape = (quota: Quota) =>
  ({
    Name: quota.name,
    Description: quota.description,
    Limits: quota.limits ? [limitShape(quota, quota.limits)] : [],
    ...indexesOf(quota),
  }) satisfies wire.Sent<typeof wire.Quota>;

function usageShape({ permissions }: Call, quota: Quota, ledger: QuotaLedger | undefined, all: Namespace[]) {
  const used = limitShape(quota, ledger?.usage);
  const seen = (names: string[]) => names.filter((name) => permissions.seesNamespace(name));
  return {
    Name: quota.name,
    Used: { [used.Hash]: used },
    Drover: {
      Namespaces: seen(all.flatMap((each) => (each.quota === quota.name ? each.name : []))),
      Counting: seen(ledger?.counting ?? []),
    },
    ...indexesOf(quota),
  } satisfies wire.Sent<typeof wire.QuotaUsage>;
}

/** As in Nomad, a quota is read with `quota:read`, or by whoever has a rule for a namespace that it limits. */
const mayRead = ({ permissions }: Call, name: string, all: Namespace[]): boolean =>
  permissions.inArea('quota', 'read') ||
  all.some((each) => each.quota === name && permissions.seesNamespace(each.name));

async function readable(call: Call) {
  const [quotas, all] = await Promise.all([readQuotas(call.platform), readNamespaces(call.platform)]);
  return { quotas: quotas.filter(({ name }) => mayRead(call, name, all)), all };
}

async function named(call: Call) {
  const all = await readNamespaces(call.platform);
  if (!mayRead(call, call.id, all)) throw denied('this needs quota:read, or a rule for a namespace that has the quota');
  return { quota: found(await getQuota(call.platform, call.id), 'quota'), all };
}

const amount = z.int('expected a whole number: 0 for no limit, or -1 to allow none').default(0);
const notEnforced = (what: string) => unsupported(`Drover does not enforce a quota on ${what}; remove it`);

/** Unlike other bodies, a limit refuses a key that it does not know, which would be a limit that nothing enforces. */
function closed<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = new Set(Object.keys(shape).map((name) => name.toLowerCase()));
  const refuseOthers = (value: unknown, context: z.RefinementCtx) => {
    for (const [key, given] of Object.entries(typeof value === 'object' ? (value ?? {}) : {})) {
      if (known.has(key.toLowerCase()) || notEnforced('').safeParse(given).success) continue;
      const message = 'Drover enforces only CPU, Cores, MemoryMB and MemoryMaxMB; remove it';
      context.addIssue({ code: 'custom', path: [key.slice(0, 64)], message });
    }
  };
  return z.unknown().superRefine(refuseOthers).pipe(fields(shape));
}

const Limit = closed({
  Region: z.literal(REGION, `Drover has one region, so a limit's region must be "${REGION}"`),
  RegionLimit: closed({
    CPU: amount,
    Cores: amount,
    MemoryMB: amount,
    MemoryMaxMB: amount,
    Devices: notEnforced('devices (the device block)'),
    Storage: notEnforced('variables or host volumes (the storage block)'),
    NodePools: notEnforced('a node pool (the node_pool block)'),
  }).prefault({}),
  VariablesLimit: notEnforced('variables (variables_limit)'),
  Hash: z.unknown().optional(),
});

const Body = fields({
  Name: z.string().default(''),
  Description: description,
  Limits: z.array(Limit).max(1, 'Drover has one region, so a quota has one limit').default([]),
});

/** A quota from Nomad's JSON. `id` is its name in the path, if it has one. */
export function readQuotaBody(json: unknown, id = ''): Omit<Quota, keyof Indexes> {
  const { Name, Description, Limits } = checked(Body, json);
  const name = namedOnce('Name', id, Name);
  if (!QUOTA_NAME.test(name)) throw invalid('Name: expected 1 to 128 letters, digits and dashes');
  const given = Limits[0]?.RegionLimit;
  const limits = given && { cpu: given.CPU, cores: given.Cores, memory: given.MemoryMB, memoryMax: given.MemoryMaxMB };
  return { name, description: Description, limits };
}

async function apply(call: Call) {
  const applied = await applyQuota(call, readQuotaBody(bodyOf(call.request, z.unknown()), call.id));
  return withIndex(empty(), applied.modifyIndex);
}

async function namespaceUsage(call: Call) {
  const { platform } = call;
  const all =
    call.namespace === ALL_NAMESPACES
      ? (await readNamespaces(platform)).filter(({ name }) => call.mayEnter(name))
      : [found(await getNamespace(platform, call.namespace), 'namespace')];
  const names = all.flatMap(({ quota }) => quota ?? []);
  const [quotas, ledgers] =
    names.length > 0 ? await Promise.all([readQuotas(platform), getQuotaLedgers(platform, names)]) : [];
  const rows: wire.Sent<typeof wire.NamespaceUsage>[] = [];
  for (const { name, quota } of all) {
    const { allocations, amounts } = await useOf(platform, name, call.may);
    const ledger = ledgers?.find((each) => each.name === quota);
    const Quota = ledger && {
      Name: ledger.name,
      Limit: resourcesOf(quotas?.find((each) => each.name === quota)?.limits),
      Used: resourcesOf(ledger.usage),
      Counting: ledger.counting.length > 0,
    };
    rows.push({ Namespace: name, Allocations: allocations, Used: resourcesOf(amounts), Quota: Quota ?? null });
  }
  return json(rows);
}

const TO_WRITE = inArea('quota', 'write');

export const QUOTAS = [
  route('GET /v1/quotas', A_TOKEN, async (call) =>
    pageOf(call, (await readable(call)).quotas, { token: ({ name }) => name, row: shape }),
  ),

  route('GET /v1/quota-usages', A_TOKEN, async (call) => {
    const { quotas, all } = await readable(call);
    const ledgers = await getQuotaLedgers(
      call.platform,
      quotas.map(({ name }) => name),
    );
    const row = (quota: Quota) =>
      usageShape(
        call,
        quota,
        ledgers.find(({ name }) => name === quota.name),
        all,
      );
    return pageOf(call, quotas, { token: ({ name }) => name, row });
  }),

  route('GET /v1/quota/:id', A_TOKEN, async (call) => {
    const { quota } = await named(call);
    return json(shape(quota), quota.modifyIndex);
  }),

  route('GET /v1/quota/usage/:id', A_TOKEN, async (call) => {
    const { quota, all } = await named(call);
    return json(usageShape(call, quota, await getQuotaLedger(call.platform, quota.name), all), quota.modifyIndex);
  }),

  route('PUT /v1/quota', TO_WRITE, apply),
  route('PUT /v1/quota/:id', TO_WRITE, apply),
  route('DELETE /v1/quota/:id', TO_WRITE, (call) => deleteQuota(call, call.id).then(empty)),

  route('GET /drover/v1/namespaces/usage', byJob(toList('read-job', 'list-jobs')), namespaceUsage),
];
