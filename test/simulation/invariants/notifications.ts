import { notificationRecord } from '../../../src/store/notifications.ts';
import { unsentRecord } from '../../../src/store/outbox.ts';

/** Each incident is recorded once, and reaches the bus and the webhook under its own ID, or is counted in a summary. */
export class Notifications {
  #recorded = new Map();
  #subjects = new Map();
  #states = new Map();
  #heard = { eventbridge: new Set(), webhook: new Set() };

  constructor(cloud, witness) {
    this.witness = witness;
    cloud.embedded.bus.onEvent(({ detail }) => this.#hear('eventbridge', JSON.parse(detail).id));
    cloud.onWebhook = ({ headers }) => this.#hear('webhook', headers['webhook-id']);
  }

  #hear(channel, id) {
    if (!this.#recorded.has(id)) this.witness.found('only incidents are told', `${id} was never recorded`);
    this.#heard[channel].add(id);
  }

  committed(changes, records) {
    for (const { after } of changes) {
      if (after?.kind === unsentRecord.kind) this.#record(unsentRecord.read(after).incident);
      if (after?.kind !== notificationRecord.kind) continue;
      const notification = notificationRecord.read(after);
      this.#states.set(notification.incident.id, notification);
    }
    for (const { kind, before, after } of records) {
      const wentDown = kind === 'node' && after.status === 'down' && before?.status !== 'down' && after.eligible;
      if (wentDown && !this.#subjects.has(`node.down ${after.id} ${Math.floor(after.statusAt)}`))
        this.witness.found('an incident is recorded with its change', `node ${after.id} went down untold`);
    }
  }

  #record(incident) {
    const { id, type, at, deploymentId, nodeId, jobId, since, dueAt } = incident;
    this.#recorded.set(id, incident);
    const subject = {
      'deployment.failed': deploymentId,
      'node.down': `${nodeId} ${at}`,
      'job.blocked': `${jobId} ${since}`,
      'launch.missed': `${jobId} ${dueAt}`,
    }[type];
    if (subject === undefined) return;
    const name = `${type} ${subject}`;
    if ((this.#subjects.get(name) ?? id) !== id) this.witness.found('an incident is one event', `${name} has two IDs`);
    this.#subjects.set(name, id);
  }

  *problemsAtRest(mirror) {
    for (const { id, status, jobId, incarnation } of mirror.all('deployment')) {
      const head = mirror.head(jobId);
      const counts = status === 'failed' && head?.incarnation === incarnation && !head.purged;
      if (counts && !this.#subjects.has(`deployment.failed ${id}`)) yield `deployment ${id} failed untold`;
    }
    for (const [id, { type, at }] of this.#recorded) {
      const notification = this.#states.get(id);
      if (type === 'summary' && at > this.witness.timeline.now) continue;
      if (!notification) yield `incident ${id} is still in the outbox`;
      for (const { channel } of notification?.deliveries ?? [])
        if (!this.#heard[channel].has(id)) yield `incident ${id} has not reached ${channel}`;
    }
  }
}
