import { z } from 'zod';
import type { Platform } from '../platform/platform.ts';
import { encryptForReader, type Reader } from '../platform/reader.ts';
import { type Item, type Key, LIMITS, type Operation } from '../platform/table.ts';
import { NodeRequest, Outcome } from '../protocol/relay.ts';
import { get, getItem, queryAll } from './core/access.ts';
import { nodePartition, segment, sortable } from './core/keys.ts';
import { ofKind, openRecord, pack, packBytes, packedRecord, unpackBytes } from './core/record.ts';

/** The relay's rows. A request is in its node's partition, which every sync reads, and so its answer is not. */

const Pending = NodeRequest.extend({
  nodeId: z.string(),
  expiresAt: z.number(),
  /** The public key of whoever waits for the answer. An earlier release's requests have none. */
  readerKey: z.string().optional(),
});
export type Pending = z.infer<typeof Pending>;

const requestRecord = packedRecord('request', Pending);
const plainAnswerRecord = packedRecord('answer', Outcome);
/** An answer may be a file that a template has filled with variables, and backups would keep it for weeks. */
const answerRecord = openRecord(
  'encrypted-answer',
  z.object({ ciphertext: z.custom<Uint8Array>((value) => value instanceof Uint8Array) }),
);

/** Bounds an answer, leaving room in its item for the keys and the encryption. */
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

export async function getAnswer(platform: Platform, request: Pending, reader: Reader): Promise<Outcome | undefined> {
  const item = await getItem(platform, answerKey(request));
  if (!item) return undefined;
  // During a deploy, an earlier release's `sync` may have written it.
  if (item.kind === plainAnswerRecord.kind) return plainAnswerRecord.read(item);
  const packed = reader.decrypt(request.id, answerRecord.read(item).ciphertext);
  if (!packed) throw new Error(`the answer to request ${request.id} does not decrypt`);
  return Outcome.parse(unpackBytes(packed));
}

export function putAnswer(request: Pending, outcome: Outcome): Operation {
  const [key, { id, readerKey }] = [answerKey(request), request];
  if (!readerKey) return { kind: 'put', item: plainAnswerRecord.item(key, outcome) };
  const ciphertext = encryptForReader(readerKey, id, packBytes(outcome));
  return { kind: 'put', item: answerRecord.item(key, { ciphertext }) };
}

export const deleteAnswer = (request: Pending): Operation => ({ kind: 'delete', key: answerKey(request) });

/** Deletions of the answers that nobody came for. */
export async function deleteExpiredAnswers(platform: Platform, nodeId: string, before: number): Promise<Operation[]> {
  const items = await queryAll(platform, { partition: answers(nodeId), range: { to: sortable(before) } });
  return items.map(({ pk, sk }) => ({ kind: 'delete', key: { pk, sk } }));
}
