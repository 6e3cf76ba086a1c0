import type { Client, Reply, Schema } from '../client/client.ts';
import { unlessMissing } from '../client/errors.ts';
import { route } from '../client/route.ts';
import { Allocation, AllocationStub } from '../wire/allocation.ts';
import { Deployment } from '../wire/deployment.ts';
import { Evaluation } from '../wire/evaluation.ts';
import { Job, JobStub } from '../wire/job.ts';
import { Node, NodeStub } from '../wire/node.ts';
import type { Session } from './session.ts';

const MAX_MATCHES_SHOWN = 20;
export const FULL_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
export const ID_PREFIX = /^[0-9a-f][0-9a-f-]+$/;

/** An object, and a client for its namespace. */
export interface Found<T> extends Reply<T> {
  client: Client;
}

export class NoMatch extends Error {
  constructor(kind: string, typed: string) {
    super(`No ${kind} matches "${typed}"`);
  }
}

export function onlyMatch<T>(kind: string, typed: string, matches: T[], describe: (match: T) => string): T {
  const [first] = matches;
  if (first === undefined) throw new NoMatch(kind, typed);
  if (matches.length === 1) return first;
  const lines = matches.slice(0, MAX_MATCHES_SHOWN).map((match) => `  ${describe(match)}`);
  if (matches.length > lines.length) lines.push(`  and ${matches.length - lines.length} more`);
  throw new Error([`More than one ${kind} matches "${typed}":`, ...lines].join('\n'));
}

/** Finds the object with this name, or else the only one whose name starts with it. */
export function findByName<T extends { Name: string; Namespace?: string }>(kind: string, typed: string, all: T[]): T {
  const exact = all.filter(({ Name }) => Name === typed);
  const matches = exact.length > 0 ? exact : all.filter(({ Name }) => Name.startsWith(typed));
  return onlyMatch(kind, typed, matches, ({ Name, Namespace }) =>
    Namespace ? `${Name} (namespace ${Namespace})` : Name,
  );
}

export async function findJob(session: Session, typed: string): Promise<Found<Job>> {
  const { client } = session;
  if (session.namespace !== '*') {
    const exact = await client.get(route`/v1/job/${typed}`, Job).catch(unlessMissing);
    if (exact?.value.ID === typed) return { ...exact, client };
  }
  const { value: stubs } = await client.list('/v1/jobs', JobStub, { query: { prefix: typed } });
  const named = stubs.filter((stub) => stub.ID === typed);
  // A parent's name is a prefix of all its children's, which should not make it ambiguous.
  const ids = new Set(stubs.map((stub) => stub.ID));
  const matches = named.length > 0 ? named : stubs.filter((stub) => !ids.has(stub.ParentID));
  const stub = onlyMatch('job', typed, matches, (job) => `${job.ID} (namespace ${job.Namespace}, ${job.Status})`);
  const scoped = client.in(stub.Namespace);
  return { ...(await scoped.get(route`/v1/job/${stub.ID}`, Job)), client: scoped };
}

/** As `findJob`, but a prefix counts only if a person confirms it: `web` may be gone while `web-prod` is not. */
export async function findJobToChange(session: Session, typed: string, verb: string): Promise<Found<Job>> {
  const found = await findJob(session, typed);
  const { ID } = found.value;
  if (ID === typed) return found;
  if (session.options.yes || !session.terminal.interactive) {
    throw new Error(`No job is named "${typed}". To ${verb} "${ID}", give its whole name`);
  }
  if (await session.terminal.confirm(`No job is named "${typed}". Do you want to ${verb} "${ID}"?`)) return found;
  throw new Error('Nothing was changed');
}

interface Kind<Stub, Full> {
  name: string;
  /** The kind's place in the API: `/v1/<path>s` lists them, and `/v1/<path>/:id` reads one. */
  path: string;
  stub: Schema<Stub>;
  full: Schema<Full>;
  describe(stub: Stub): string;
}

async function withIdPrefix<Stub extends { ID: string }>(client: Client, kind: Kind<Stub, unknown>, typed: string) {
  if (!ID_PREFIX.test(typed)) return [];
  // Nomad takes only whole bytes of an ID, so an odd digit is matched here.
  const prefix = typed.replace(/-$/, '').slice(0, typed.replaceAll('-', '').length % 2 === 1 ? -1 : undefined);
  const { value } = await client.list(`/v1/${kind.path}s`, kind.stub, { query: { prefix } });
  return value.filter((stub) => stub.ID.startsWith(typed));
}

function finder<Stub extends { ID: string }, Full extends { Namespace: string }>(kind: Kind<Stub, Full>) {
  return async (session: Session, typed: string): Promise<Found<Full>> => {
    if (typed.length < 2) throw new Error(`Give at least two characters of the ${kind.name}'s ID`);
    // IDs are unique across namespaces, so nobody need say which one holds it.
    const everywhere = session.client.in(session.namespace ?? '*');
    const id = FULL_ID.test(typed)
      ? typed
      : onlyMatch(kind.name, typed, await withIdPrefix(everywhere, kind, typed), kind.describe).ID;
    const reply = await session.client.get(route`/v1/${kind.path}/${id}`, kind.full).catch(unlessMissing);
    if (!reply) throw new NoMatch(kind.name, typed);
    return { ...reply, client: session.client.in(reply.value.Namespace) };
  };
}

export const ID_HELP = 'an ID, or a prefix of one';

export const findAllocation = finder({
  name: 'allocation',
  path: 'allocation',
  stub: AllocationStub,
  full: Allocation,
  describe: (allocation) => `${allocation.ID}  ${allocation.Name} (${allocation.ClientStatus})`,
});

export const findEvaluation = finder({
  name: 'evaluation',
  path: 'evaluation',
  stub: Evaluation,
  full: Evaluation,
  describe: (evaluation) => `${evaluation.ID}  ${evaluation.JobID} (${evaluation.Status})`,
});

export const findDeployment = finder({
  name: 'deployment',
  path: 'deployment',
  stub: Deployment,
  full: Deployment,
  describe: (deployment) => `${deployment.ID}  ${deployment.JobID} (${deployment.Status})`,
});

export const NODE_HELP = 'a name, an ID, or a prefix of an ID';

const describeNode = (node: NodeStub) => `${node.ID}  ${node.Name} (${node.Status})`;

/** Finds a node by a prefix of its ID or by its whole name. A name such as `db` may be both, for different nodes. */
export async function findNode(session: Session, typed: string): Promise<Found<Node>> {
  const { client } = session;
  const stubs = FULL_ID.test(typed) ? [] : (await client.list('/v1/nodes', NodeStub)).value;
  const matches = stubs.filter((node) => node.Name === typed || (typed.length > 1 && node.ID.startsWith(typed)));
  const id = FULL_ID.test(typed) ? typed : onlyMatch('node', typed, matches, describeNode).ID;
  const reply = await client.get(route`/v1/node/${id}`, Node).catch(unlessMissing);
  if (!reply) throw new Error(`No node matches "${typed}"`);
  return { ...reply, client };
}
