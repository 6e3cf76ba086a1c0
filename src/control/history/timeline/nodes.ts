import type { Node, NodeEventCode } from '../../../model/node.ts';
import type { Platform } from '../../../platform/platform.ts';
import { collect } from '../../../store/core/access.ts';
import { perWorker, watchFamilies } from '../../load/revisions.ts';
import { listNodes } from '../../nodes/reads.ts';
import { eventKey, type Happening, type Inquiry, inOrder, type Sighting } from './happening.ts';

/** What befalls a node by itself. What is done to it is in the audit. */
const TOLD: Partial<Record<NodeEventCode, [words: string, outcome?: Happening['outcome']]>> = {
  registered: ['joined'],
  'heartbeat-missed': ['went down', 'bad'],
  reregistered: ['came back', 'good'],
  'drain-complete': ['finished draining'],
};

/** The stream raises the nodes' revision, and can lose a record. */
const KEPT_MS = 5 * 60_000;

export const downfallKey = (nodeId: string, at: number): string => eventKey('down', nodeId, Math.floor(at / 60_000));

const happeningsOf = ({ id, fingerprint, events }: Node): Happening[] =>
  events.flatMap(({ at, code }) => {
    const [words, outcome] = TOLD[code] ?? [];
    if (!words) return [];
    return {
      ...{ id: `node/${id}/${code}/${at}`, at: Math.floor(at), kind: 'node', outcome },
      summary: `Node "${fingerprint.name}" ${words}`,
      about: { nodeId: id },
      echoes: outcome === 'bad' ? downfallKey(id, at) : undefined,
    };
  });

const kept = perWorker((): { last?: { revision: string; until: number; sightings: Sighting[] } } => ({}));

/** Jobs change far more often than nodes, and must not cost a read of every node each time. */
async function readSightings(platform: Platform): Promise<Sighting[]> {
  const [memory, now] = [kept(platform), platform.clock.now()];
  const revision = await watchFamilies(platform, ['nodes']);
  if (memory.last?.revision === revision && now < memory.last.until) return memory.last.sightings;
  const sightings = inOrder((await collect(listNodes(platform))).flatMap(happeningsOf));
  memory.last = { revision, until: now + KEPT_MS, sightings };
  return sightings;
}

export async function* nodes({ platform, permissions, job }: Inquiry) {
  if (!job && permissions.inArea('node', 'read')) yield* await readSightings(platform);
}
