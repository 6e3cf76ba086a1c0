import { handleApi } from '../../../src/api/handle.ts';
import { upsert } from '../../../src/scheduler/grouping.ts';
import { unpack } from '../../../src/store/core/record.ts';

const PROMISE = 'every change is an event, in order';
const PATH = '/drover/v1/events';
const POLL_MS = 15_000;

const jobState = (version, stop, status, index, purged) => (purged ? 'purged' : [version, stop, status, index].join());

/** For each kind of row: its topic, its key, and its state as the row has it. This shares no code with the log's writer. */
const STORED = {
  job: (row) => ['Job', row.jobId, jobState(row.version, row.stop, row.status, row.jobModifyIndex, row.purged)],
  allocation: (row) => [
    'Allocation',
    row.id,
    [row.desired, row.modifyIndex, Math.max(row.modifyIndex, row.report?.index ?? 0)].join(),
  ],
  evaluation: (row) => ['Evaluation', row.id, [row.status, row.modifyIndex].join()],
  deployment: (row) => ['Deployment', row.id, [row.status, row.modifyIndex].join()],
  node: (row) => ['Node', row.id, row.status === 'retired' ? 'retired' : [row.status, row.revision].join()],
};

/** The same state, as an event has it. */
const SENT = {
  Job: ({ Job, Deleted }) => jobState(Job.Version, Job.Stop, Job.Status, Job.JobModifyIndex, Deleted),
  Allocation: ({ Allocation: each }) => [each.DesiredStatus, each.AllocModifyIndex, each.ModifyIndex].join(),
  Evaluation: ({ Evaluation: each }) => [each.Status, each.ModifyIndex].join(),
  Deployment: ({ Deployment: each }) => [each.Status, each.ModifyIndex].join(),
  Node: ({ Node }, type) => (type === 'NodeDeregistration' ? 'retired' : [Node.Status, Node.ModifyIndex].join()),
};

function note(histories, topic, key, state) {
  const history = upsert(histories, `${topic} ${key}`, () => []);
  if (history.at(-1) !== state) history.push(state);
}

/** Whether events go through all of an object's states in turn. A repeated batch may take them back, but never ahead. */
function retraces(stored, sent, mayRepeat) {
  let places = [-1];
  for (const state of sent) {
    const follows = (at) => places.some((place) => at === place + 1 || (mayRepeat && at <= place));
    places = [...stored.keys()].filter((at) => stored[at] === state && follows(at));
  }
  return places.includes(stored.length - 1);
}

/** Follows the event log through the storm, and at rest compares all that it was sent with all that was committed. */
export class EventReader {
  #stored = new Map();
  #sent = new Map();
  /** Every instance of a service that there has been, with its node while it has a row. */
  #instances = new Map();
  #registered = new Map();
  #query = 'index=1';
  #index = 0;
  #isOver = false;

  constructor(cloud, witness) {
    Object.assign(this, { cloud, witness });
  }

  committed(changes) {
    for (const { before, after } of changes) {
      // A launch that is held from its birth has no events until something is written to it.
      if (after && STORED[after.kind] && !(after.queued && after.fence === 1))
        note(this.#stored, ...STORED[after.kind](after.data ? unpack(after.data) : after));
      if ((after ?? before).kind !== 'service') continue;
      for (const { allocId, id } of before ? unpack(before.data) : [])
        this.#instances.set(`${allocId}-${id}`, undefined);
      for (const { allocId, id, nodeId } of after ? unpack(after.data) : [])
        this.#instances.set(`${allocId}-${id}`, nodeId);
    }
  }

  async follow() {
    while (!this.cloud.weather.isCalm) {
      const reply = await this.cloud.request('GET', `${PATH}?namespace=*&${this.#query}`).catch(() => undefined);
      if (reply?.status === 200 && !this.#isOver) this.#take(JSON.parse(reply.body));
      await this.cloud.timeline.sleep(POLL_MS);
    }
  }

  async judge() {
    this.#isOver = true;
    for (let more = true; more; ) {
      const query = new URLSearchParams(`namespace=*&${this.#query}`);
      const request = { method: 'GET', path: PATH, query, headers: {}, body: Buffer.alloc(0) };
      more = this.#take(JSON.parse((await handleApi(this.cloud.embedded, request)).body));
    }
    for (const name of new Set([...this.#stored.keys(), ...this.#sent.keys()])) {
      const [stored = [], sent = []] = [this.#stored.get(name), this.#sent.get(name)];
      if (!retraces(stored, sent, this.cloud.repeatsEvents))
        this.witness.found(PROMISE, `${name} was ${stored.join(' > ')}, and its events say ${sent.join(' > ')}`);
    }
    for (const [key, nodeId] of this.#instances) {
      const isListed = this.witness.mirror.node(nodeId)?.status === 'ready';
      if (this.#registered.get(key) !== isListed)
        this.witness.found(
          PROMISE,
          `the last event of instance ${key} does not say that it is ${isListed ? 'there' : 'gone'}`,
        );
    }
  }

  #take({ Lines, Next, More }) {
    for (const { Index, Events, Drover } of Lines) {
      if (Drover) this.witness.found(PROMISE, `events up to ${Index} are said to be lost`);
      if (Index <= this.#index || !Number.isSafeInteger(Index))
        this.witness.found(PROMISE, `${Index} follows ${this.#index}`);
      this.#index = Index;
      for (const { Topic, Type, Key, Payload } of Events) {
        if (Payload[Topic].ModifyIndex > Index) this.witness.found(PROMISE, `${Topic} ${Key} is newer than its event`);
        if (Topic === 'Service') this.#registered.set(Key, Type === 'ServiceRegistration');
        else note(this.#sent, Topic, Key, SENT[Topic](Payload, Type));
      }
    }
    // Both ways to resume must give each line once.
    this.#query = Lines.length % 2 === 1 ? `index=${this.#index + 1}` : `next_token=${Next}`;
    return More;
  }
}
