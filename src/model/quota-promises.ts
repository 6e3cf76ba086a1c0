import type { Allocation, Claim } from './allocation.ts';
import { type Amounts, total } from './amounts.ts';
import type { Head } from './head.ts';
import type { Prompt } from './prompt.ts';
import { QUOTA_RESOURCES, type QuotaLedger } from './quota.ts';

/** Checks quotas' ledgers against the nodes' claims. It shares no logic with what books them. */

export interface QuotaRecords {
  ledgers: QuotaLedger[];
  /** Each namespace that has a quota, and that quota. */
  attached: ReadonlyMap<string, string>;
  /** The namespaces whose jobs have yet to follow a change of quota. */
  changing: ReadonlySet<string>;
}

interface Job {
  head: Head;
  allocations: Allocation[];
  prompts: Prompt[];
}

function chargeOf({ holds, cores }: Claim, { memoryMax }: Allocation): Amounts {
  const { cpu = 0, memory = 0 } = holds;
  return { cpu, memory, cores: cores?.length ?? 0, memoryMax: memoryMax ?? memory };
}

/** What a job's claims hold: those that are free to run, and all of them. */
export function claimedBy({ allocations }: Pick<Job, 'allocations'>, claims: ReadonlyMap<string, Claim>) {
  const held = allocations.flatMap((allocation) => {
    const claim = claims.get(allocation.id);
    return claim ? { waits: claim.follows?.some((id) => claims.has(id)), charge: chargeOf(claim, allocation) } : [];
  });
  const sum = (some: typeof held) => total(some.map(({ charge }) => charge));
  return { running: sum(held.filter(({ waits }) => !waits)), all: sum(held) };
}

function* checkBooking(job: Job, quota: string | undefined, claims: ReadonlyMap<string, Claim>): Generator<string> {
  const { booking, jobId, namespace } = job.head;
  const name = `job ${jobId} of namespace ${namespace}`;
  if (booking && booking.quota !== quota) yield `${name} is booked on quota ${booking.quota}, which is not its own`;
  if (quota === undefined) return;
  const { running, all } = claimedBy(job, claims);
  for (const resource of QUOTA_RESOURCES) {
    const [booked = 0, least = 0, most = 0] = [booking?.amounts[resource], running[resource], all[resource]];
    // A release prompts the pass that gives its room back.
    if (booked < least || (booked > most && job.prompts.length === 0))
      yield `${name} has booked ${booked} of ${resource} on quota ${quota}, and has claims for ${booked < least ? least : most}`;
  }
}

export function* checkQuotas(quotas: QuotaRecords, jobs: Job[], claims: ReadonlyMap<string, Claim>): Generator<string> {
  for (const job of jobs) {
    const { namespace } = job.head;
    if (!quotas.changing.has(namespace)) yield* checkBooking(job, quotas.attached.get(namespace), claims);
  }
  for (const { name, usage, counting, namespaces } of quotas.ledgers) {
    const booked = total(jobs.flatMap(({ head: { booking } }) => (booking?.quota === name ? [booking.amounts] : [])));
    for (const resource of QUOTA_RESOURCES) {
      const [used = 0, sum = 0] = [usage[resource], booked[resource]];
      if (used !== sum) yield `quota ${name} has a ledger of ${used} of ${resource}, and its jobs have booked ${sum}`;
    }
    const attached = [...quotas.attached].flatMap(([namespace, quota]) => (quota === name ? namespace : []));
    if (attached.length !== namespaces)
      yield `quota ${name} counts ${namespaces} namespaces, and has ${attached.length}`;
    const due = attached.filter((namespace) => quotas.changing.has(namespace));
    if (due.sort().join() !== counting.join()) yield `quota ${name} is counting [${counting}], and should be [${due}]`;
  }
}
