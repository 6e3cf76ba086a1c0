import type { Platform } from '../../platform/platform.ts';
import type { Action, Chunk, LogArchive } from '../../protocol/relay.ts';
import { getAllocation } from '../../store/allocations.ts';
import { deleteStretches, getStretch, listStretches, putStretch } from '../../store/log-archives.ts';
import { getSpec } from '../../store/specs.ts';
import { Rejection } from '../rejection.ts';

const MIB = 1024 * 1024;

/**
 * Stores a stretch of a log. A node may archive only its own allocations' logs, and no more of each than the task's
 * `logs` block keeps.
 */
export async function archiveLog(platform: Platform, nodeId: string, archive: LogArchive): Promise<void> {
  const allocation = await getAllocation(platform, archive, archive.allocId);
  const job = allocation?.nodeId === nodeId ? await getSpec(platform, allocation) : undefined;
  const group = job?.TaskGroups.find(({ Name }) => Name === allocation?.group);
  const logs = group?.Tasks.find(({ Name }) => Name === archive.task)?.LogConfig;
  if (!logs) throw new Rejection('notFound', `the node has no such task in allocation ${archive.allocId}`);

  const data = Buffer.from(archive.data, 'base64');
  const { offset } = archive;
  const end = offset + data.length;
  const held = await listStretches(platform, archive);
  // A repeat that arrives late must not replace a longer stretch from the same offset.
  if (data.length === 0 || held.some((stretch) => stretch.offset <= offset && end <= stretch.end)) return;
  await putStretch(platform, archive, offset, data);
  const keepFrom = end - logs.MaxFiles * logs.MaxFileSizeMB * MIB;
  const old = held.filter((stretch) => stretch.end <= keepFrom);
  await deleteStretches(platform, old);
}

/** Reads an archived log as the agent would, a stretch at a time. Undefined when nothing of the log was archived. */
export async function readArchive(platform: Platform, read: Action & { kind: 'logs' }): Promise<Chunk | undefined> {
  const stretches = await listStretches(platform, read);
  if (stretches.length === 0) return undefined;
  const size = stretches.reduce((most, { end }) => Math.max(most, end), 0);
  const asked = read.origin === 'start' ? read.offset : size - read.offset;
  const file = `alloc/logs/${read.task}.${read.stream}`;
  const stretch = stretches.find(({ end }) => end > asked);
  const data = stretch && (await getStretch(platform, stretch));
  if (!stretch || !data) return { data: '', offset: size, size, file };
  const offset = Math.max(asked, stretch.offset);
  return { data: Buffer.from(data.subarray(offset - stretch.offset)).toString('base64'), offset, size, file };
}
