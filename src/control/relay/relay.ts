import type { JobRef } from '../../model/head.ts';
import type { Node } from '../../model/node.ts';
import type { Platform } from '../../platform/platform.ts';
import { Reader } from '../../platform/reader.ts';
import {
  ACTION_CAPABILITIES,
  type Action,
  type Answer,
  NodeRequest,
  type Outcome,
  RESULTS,
  type Result,
} from '../../protocol/relay.ts';
import { write } from '../../store/core/access.ts';
import { getNode } from '../../store/nodes.ts';
import {
  deleteAnswer,
  deleteExpiredAnswers,
  deleteRequest,
  fitsAnswer,
  getAnswer,
  getRequest,
  type Pending,
  putAnswer,
  putRequest,
} from '../../store/requests.ts';
import { wordCapability } from '../../wording/placement.ts';
import { commit, type Operator } from '../commit.ts';
import { Rejection } from '../rejection.ts';

/** Agents open no port, so a question for one is a row that it finds at its next sync. */

/**
 * The wait for an answer outlasts the 10 s between the syncs of a node whose doorbell does not work, and leaves time to
 * read an archive.
 */
const PATIENCE_MS = 15_000;
const FIRST_POLL_MS = 8;
const LAST_POLL_MS = 250;
const POLL_GROWTH = 1.25;
/** Bounds the requests in one sync's reply. The rest wait for the next. */
const MAX_REQUESTS_PER_SYNC = 100;
/** A request is kept this long past its deadline, since an asker whose clock is behind may still be waiting. */
const CLOCK_SLACK_MS = 10_000;

/** The node is down or gone, or did not answer in time. */
export class Unreachable extends Rejection {
  constructor(message: string) {
    super('unavailable', message);
  }
}

/** The node's agent lacks the capability for a request. */
export class TooOld extends Rejection {
  constructor(message: string) {
    super('invalid', message);
  }
}

export interface Asking {
  /** How long the agent may hold a read that has nothing to return. */
  waitMs?: number;
  patienceMs?: number;
  signal?: AbortSignal;
}

/** A request, and the one key that its answer can be read with. */
interface Asked {
  request: Pending;
  reader: Reader;
}

function checkReachable(node: Node | undefined, nodeId: string, { kind }: Action): void {
  if (node?.status !== 'ready' || node.revoked) {
    const state = !node || node.status === 'retired' ? 'gone' : node.revoked ? 'revoked' : 'down';
    throw new Unreachable(`node ${nodeId} is ${state}`);
  }
  const capability = ACTION_CAPABILITIES[kind];
  if (node.fingerprint.capabilities.includes(capability)) return;
  throw new TooOld(`the agent on node ${nodeId} is too old to ${wordCapability(capability)}; upgrade it`);
}

async function awaitAnswer(
  platform: Platform,
  { request, reader }: Asked,
  signal?: AbortSignal,
): Promise<Outcome | undefined> {
  let pause = FIRST_POLL_MS;
  while (platform.clock.now() < request.expiresAt && !signal?.aborted) {
    await platform.clock.sleep(pause, signal);
    const outcome = await getAnswer(platform, request, reader);
    if (outcome) return outcome;
    pause = Math.min(LAST_POLL_MS, pause * POLL_GROWTH);
  }
  return undefined;
}

export async function requestFor(platform: Platform, nodeId: string, action: Action, asking: Asking): Promise<Asked> {
  const { waitMs, patienceMs = PATIENCE_MS } = asking;
  checkReachable(await getNode(platform, nodeId), nodeId, action);
  const expiresAt = platform.clock.now() + patienceMs + (waitMs ?? 0);
  const reader = new Reader();
  const request = { id: platform.random.uuid(), nodeId, action, waitMs, expiresAt, readerKey: reader.publicKey };
  return { request, reader };
}

/** Asks a node's agent a question that changes nothing. */
export async function askNode<A extends Action>(platform: Platform, nodeId: string, action: A, asking: Asking = {}) {
  const asked = await requestFor(platform, nodeId, action, asking);
  await write(platform, [putRequest(asked.request)]);
  return (await resultOf(platform, asked, asking)) as Result<A['kind']>;
}

/** Has a node's agent signal or restart tasks for an operator, and waits until it has. */
export async function orderTasks(
  operator: Operator,
  { namespace, jobId, nodeId }: JobRef & { nodeId: string },
  action: Action & { kind: 'signal' | 'restart' },
  asking: Asking = {},
): Promise<void> {
  const { platform } = operator;
  const { kind, ...target } = action;
  const asked = await commit(
    operator,
    { code: `allocation.${kind}`, namespace, jobId, nodeId, ...target },
    async () => {
      const result = await requestFor(platform, nodeId, action, asking);
      return { operations: [putRequest(result.request)], result };
    },
  );
  await resultOf(platform, asked, asking);
}

/** Waits for the answer to a request that has been written, and throws if it is a refusal or does not come. */
export async function resultOf(
  platform: Platform,
  asked: Asked,
  { patienceMs = PATIENCE_MS, signal }: Asking,
): Promise<unknown> {
  const { request } = asked;
  const { nodeId, action } = request;
  const outcome = await awaitAnswer(platform, asked, signal);
  await write(platform, [outcome ? deleteAnswer(request) : deleteRequest(request)]);
  if (!outcome) throw new Unreachable(`node ${nodeId} did not answer within ${patienceMs / 1000} s`);
  if (!outcome.ok) throw new Rejection(outcome.error === 'failed' ? 'unavailable' : outcome.error, outcome.message);
  return RESULTS[action.kind].parse(outcome.result);
}

/** What a sync hands to its agent. A request whose asker has given up is removed, never carried out late. */
export async function openRequests(platform: Platform, pending: () => Pending[]): Promise<NodeRequest[]> {
  const now = platform.clock.now();
  const requests = pending().sort((a, b) => a.expiresAt - b.expiresAt);
  const expired = requests.filter(({ expiresAt }) => expiresAt <= now).slice(0, MAX_REQUESTS_PER_SYNC);
  await Promise.all(expired.map((request) => write(platform, [deleteRequest(request)])));
  const open = requests.filter(({ expiresAt }) => expiresAt > now).slice(0, MAX_REQUESTS_PER_SYNC);
  return open.map((request) => NodeRequest.parse(request));
}

/**
 * Stores an agent's answer by plain writes, since a transaction would double the price of a large one. Safe to repeat.
 */
export async function recordAnswer(platform: Platform, nodeId: string, { requestId, outcome }: Answer): Promise<void> {
  const request = await getRequest(platform, nodeId, requestId);
  if (!request) return;
  const tooLarge: Outcome = { ok: false, error: 'invalid', message: "the node's answer is too large to relay" };
  await write(platform, [putAnswer(request, fitsAnswer(outcome) ? outcome : tooLarge)]);
  const unclaimed = await deleteExpiredAnswers(platform, nodeId, platform.clock.now() - CLOCK_SLACK_MS);
  await Promise.all([deleteRequest(request), ...unclaimed].map((operation) => write(platform, [operation])));
}
