import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import { type Item, type Key, LIMITS, type Operation } from '../platform/table.ts';
import { NodeRequest, Outcome } from '../protocol/relay.ts';
import { get, queryAll } from './core/access.ts';
import { nodePartition, segment, sortable } from './core/keys.ts';
import { ofKind, pack, packedRecord } from './core/record.ts';

/** The relay's rows. A request is in its node's partition, which every sync reads, and so its answer is not. */

const Pending = NodeRequest.extend({ nodeId: z.string(), expiresAt: z.number() });
export type Pending = z.infer<typeof Pending>;

const requestRecord = packedRecord('request', Pending);
const answerRecord = packedRecord('answer', Outcome);

/** Bounds an answer, leaving room in its item for the keys. */
const MAX_ANSWER_BYTES = LIMITS.itemBytes - 1024;

const requestKey = (nodeId: string, id: string): Key => ({ pk: nodePartition(nodeId), sk: `request#${segment(id)}` });
const answers = (nodeId: string): string => `answers#${segment(nodeId)}`;
const answerKey = ({ nodeId, id, expiresAt }: Pending): Key => ({
  pk: answers(nodeId),
  sk: `${sortable(expiresAt)}#${id}`,
});

export const requestsAmong = (items: readonly Item[]): Pending[] => ofKind(requestRecord, items);
export const getRequest = (platform: Platform, nodeId: string, id: string) =>
  get(platform, requestRecord, requestKey(nodeId, id));

/** Writes a request. The stream then rings the node's doorbell. */
export const putRequest = (request: Pending): Operation => ({
  kind: 'put',
  item: requestRecord.item(requestKey(request.nodeId, request.id), request, { nodeId: request.nodeId }),
});
export const deleteRequest = ({ nodeId, id }: Pending): Operation => ({ kind: 'delete', key: requestKey(nodeId, id) });

export const fitsAnswer = (outcome: Outcome): boolean => Buffer.byteLength(pack(outcome)) <= MAX_ANSWER_BYTES;
export const getAnswer = (platform: Platform, request: Pending) => get(platform, answerRecord, answerKey(request));
export const putAnswer = (request: Pending, outcome: Outcome): Operation => ({
  kind: 'put',
  item: answerRecord.item(answerKey(request), outcome),
});
export const deleteAnswer = (request: Pending): Operation => ({ kind: 'delete', key: answerKey(request) });

/** Deletions of the answers that nobody came for. */
export async function deleteExpiredAnswers(platform: Platform, nodeId: string, before: number): Promise<Operation[]> {
  const items = await queryAll(platform, { partition: answers(nodeId), range: { to: sortable(before) } });
  return items.map(({ pk, sk }) => ({ kind: 'delete', key: { pk, sk } }));
}
