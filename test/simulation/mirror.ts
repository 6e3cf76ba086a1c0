import { groupBy, upsert } from '../../src/scheduler/grouping.ts';
import { unpack } from '../../src/store/core/record.ts';
import { readLedger } from '../../src/store/ledgers.ts';
import { readQuotaLedger } from '../../src/store/quotas.ts';
import { reservationCountsIn } from '../../src/store/scheduler-config.ts';

const PACKED = new Set([
  'node',
  'blocked',
  'evaluation',
  'deployment',
  'namespace',
  'reservation',
  'service',
  'volume',
  'volume-progress',
]);
const OPEN = new Set([
  'job',
  'allocation',
  'claim',
  'rebooking',
  'prompt',
  'volume-ledger',
  'volume-use',
  'scheduler-config',
]);

const volumePartition = (id) => `volume-use#default#${encodeURIComponent(id)}`;
const nameOf = ({ pk, sk }) => `${pk}\n${sk}`;

function recordOf(item) {
  if (item.kind === 'ledger') return readLedger(item);
  if (item.kind === 'quota-ledger') return readQuotaLedger(item);
  return PACKED.has(item.kind) ? unpack(item.data) : item;
}

/** The table's records as of its last commit, kept from its changes, so that they can be checked after each one. */
export class Mirror {
  #rows = new Map([...PACKED, ...OPEN, 'quota-ledger', 'ledger'].map((kind) => [kind, new Map()]));
  #specs = new Map();

  /** Returns the changes as records. */
  apply(changes) {
    return changes.flatMap(({ key, before: old, after: item }) => {
      const { kind } = item ?? old;
      if (item?.kind === 'spec' && key.sk.endsWith('#job')) {
        upsert(this.#specs, key.pk.slice('spec#'.length), () => [])[Number.parseInt(key.sk, 10)] = unpack(item.data);
      }
      const rows = this.#rows.get(kind);
      if (!rows) return kind === undefined ? [{ kind: 'fragment', key }] : [];
      const [before, after] = [rows.get(nameOf(key)), item && recordOf(item)];
      if (after) rows.set(nameOf(key), after);
      else rows.delete(nameOf(key));
      return [{ kind, key, before, after }];
    });
  }

  all(kind) {
    return [...this.#rows.get(kind).values()];
  }

  node(nodeId) {
    return this.#rows.get('node').get(`node#${nodeId}\nnode`);
  }

  claim(nodeId, allocId) {
    return this.#rows.get('claim').get(`node#${nodeId}\nclaim#${allocId}`);
  }

  uses(volumeId) {
    return this.all('volume-use').filter(({ pk }) => pk === volumePartition(volumeId));
  }

  head(jobId) {
    return this.all('job').find((head) => head.jobId === jobId);
  }

  allocations({ jobId }) {
    return this.all('allocation').filter((each) => each.jobId === jobId);
  }

  deployment({ incarnation, version }) {
    return this.all('deployment').find((each) => each.incarnation === incarnation && each.version === version);
  }

  spec({ incarnation, version }) {
    return this.#specs.get(incarnation)?.[version];
  }

  /** A group as each version of its job has had it. */
  groups({ incarnation }, name) {
    return this.#specs.get(incarnation).flatMap(({ TaskGroups }) => TaskGroups.filter(({ Name }) => Name === name));
  }

  group(allocation) {
    return this.spec(allocation).TaskGroups.find((group) => group.Name === allocation.group);
  }

  /** The nodes and jobs whose promises these changes could break. Checking the rest would cost a fleet most of its time. */
  touchedBy(changes) {
    const [nodeIds, jobIds] = [new Set(), new Set()];
    for (const { key, before, after } of changes) {
      const { nodeId, jobId } = after ?? before ?? {};
      nodeIds.add(key.pk.startsWith('node#') ? key.pk.slice('node#'.length) : nodeId);
      jobIds.add(jobId);
    }
    return { nodeIds, jobIds };
  }

  quotas() {
    return {
      ledgers: this.all('quota-ledger'),
      attached: new Map(this.all('namespace').flatMap(({ name, quota }) => (quota ? [[name, quota]] : []))),
      changing: new Set(this.all('rebooking').map(({ namespace }) => namespace)),
    };
  }

  /** As the promise checker takes them. */
  records() {
    const [allocations, prompts, claims] = ['allocation', 'prompt', 'claim'].map((kind) =>
      groupBy(this.all(kind), ({ pk }) => pk),
    );
    const ledgers = new Map(this.all('ledger').map((ledger) => [ledger.nodeId, ledger]));
    return {
      jobs: this.all('job').map((head) => ({
        head,
        allocations: allocations.get(head.pk) ?? [],
        prompts: prompts.get(head.pk) ?? [],
      })),
      nodes: this.all('node').map((node) => ({
        node,
        ledger: ledgers.get(node.id),
        claims: claims.get(`node#${node.id}`) ?? [],
      })),
      blocked: this.all('blocked'),
      volumes: this.all('volume').map((volume) => ({
        volume,
        ledger: this.#rows.get('volume-ledger').get(`${volumePartition(volume.id)}\nledger`),
        progress: this.#rows.get('volume-progress').get(`${volumePartition(volume.id)}\nprogress`) ?? {},
        uses: this.uses(volume.id),
      })),
      quotas: this.quotas(),
      gangs: { reservations: this.all('reservation'), counts: reservationCountsIn(this.all('scheduler-config')[0]) },
      evaluations: this.all('evaluation').filter(({ status }) => status === 'pending' || status === 'blocked'),
    };
  }
}
