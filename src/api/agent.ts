import type { z } from 'zod';
import { denied } from '../control/access/tokens.ts';
import { issueToken } from '../control/access/workload/issue.ts';
import { answerDiskCall } from '../control/disks/calls.ts';
import { writeHostRow } from '../control/nodes/beats.ts';
import { authenticateNode, joinNode } from '../control/nodes/join.ts';
import { rightOfRole, rightOfToken } from '../control/nodes/join-rights.ts';
import { checkSyncHealth, jobForNode, StaleSync, syncNode } from '../control/nodes/sync.ts';
import { archiveLog } from '../control/relay/log-archives.ts';
import { recordAnswer } from '../control/relay/relay.ts';
import { rosterForNode } from '../control/scheduling/gangs/roster.ts';
import type { Node } from '../model/node.ts';
import type { Platform } from '../platform/platform.ts';
import { GATEWAY } from '../platform/topology.ts';
import { DiskCall } from '../protocol/disk.ts';
import { HostWrite } from '../protocol/host-rows.ts';
import { TokenRequest } from '../protocol/identity.ts';
import { Answer, LogArchive } from '../protocol/relay.ts';
import { SyncEnvelope, salvageSync } from '../protocol/salvage.ts';
import { AGENT_ROUTES, FromNode, JobRequest, JoinRequest, RosterRequest } from '../protocol/sync.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { bodyOf, secretOf } from './input.ts';
import { errorReply, json, text } from './reply.ts';

type AgentRoute = (platform: Platform, request: HttpRequest) => Promise<unknown>;

/** EC2 names the session of an instance's role after the instance. */
const INSTANCE_SESSION = /^arn:[\w-]+:sts::\d+:assumed-role\/(?:.+\/)?([^/]+)\/(i-[0-9a-f]{8,17})$/;

const joinByToken: AgentRoute = async (platform, request) => {
  const body = bodyOf(request, JoinRequest);
  return joinNode(platform, body, { right: await rightOfToken(platform, secretOf(request), body.fingerprint.pool) });
};

const joinByRole: AgentRoute = async (platform, request) => {
  const [, role, instanceId] = INSTANCE_SESSION.exec(request.callerArn ?? '') ?? [];
  if (!role || !instanceId) throw denied("joining by role needs the signature of an EC2 instance's role");
  return joinNode(platform, bodyOf(request, JoinRequest), {
    instanceId,
    principal: request.callerId,
    right: rightOfRole(platform, role),
  });
};

const sync: AgentRoute = async (platform, http) => {
  const { request, problems } = salvageSync(bodyOf(http, SyncEnvelope));
  const reply = await syncNode(platform, request, secretOf(http));
  if (problems.length > 0) platform.log.warn('parts of a sync cannot be read', { nodeId: request.nodeId, problems });
  return reply;
};

/** A route for a node that has joined, about its own work. */
const fromNode =
  <T extends { nodeId: string }>(
    schema: z.ZodType<T>,
    work: (platform: Platform, body: T, node: Node) => Promise<unknown>,
  ) =>
  async (platform: Platform, request: HttpRequest) => {
    const body = bodyOf(request, schema);
    const node = await authenticateNode(platform, body.nodeId, secretOf(request));
    return (await work(platform, body, node)) ?? {};
  };

const ROUTES = new Map<string, AgentRoute>([
  [AGENT_ROUTES.join, joinByToken],
  [AGENT_ROUTES.joinByRole, joinByRole],
  [AGENT_ROUTES.sync, sync],
  [AGENT_ROUTES.job, fromNode(JobRequest, async (platform, body) => ({ job: await jobForNode(platform, body) }))],
  [AGENT_ROUTES.roster, fromNode(RosterRequest, rosterForNode)],
  [AGENT_ROUTES.answer, fromNode(FromNode.and(Answer), (platform, body) => recordAnswer(platform, body.nodeId, body))],
  [AGENT_ROUTES.archive, fromNode(FromNode.and(LogArchive), (platform, log) => archiveLog(platform, log.nodeId, log))],
  [
    AGENT_ROUTES.identity,
    fromNode(FromNode.and(TokenRequest), (platform, ask) => issueToken(platform, ask.nodeId, ask)),
  ],
  [AGENT_ROUTES.write, fromNode(FromNode.and(HostWrite), writeHostRow)],
  [
    AGENT_ROUTES.disk,
    fromNode(FromNode.and(DiskCall), (platform, call) => answerDiskCall(platform, call.nodeId, call)),
  ],
]);

/** The routes that agents call. */
export async function handleAgent(platform: Platform, request: HttpRequest): Promise<HttpResponse> {
  if (request.path === GATEWAY.syncHealthPath) return checkSyncHealth(platform).then(() => json({ ok: true }));
  const answer = ROUTES.get(request.path);
  if (!answer) return text(404, `Drover has no route ${request.path}`);
  if (request.method !== 'POST') return text(405, `${request.path} takes POST`);
  try {
    return json(await answer(platform, request));
  } catch (error) {
    return error instanceof StaleSync ? text(409, String(error.newest)) : errorReply(error);
  }
}
