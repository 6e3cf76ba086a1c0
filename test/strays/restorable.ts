import { expect } from 'vitest';
import { silentLog } from '../../src/platform/embedded/platform.ts';
import { FINGERPRINT } from '../agent/memory-host.ts';
import { Cloud } from '../simulation/cloud/cloud.ts';
import { Timeline } from '../simulation/cloud/timeline.ts';
import { Weather } from '../simulation/cloud/weather.ts';
import { Host } from '../simulation/host.ts';
import { MemoryMounter } from '../support/mounter.ts';

export const HOST_MEMORY = 1000;
const nameOf = ({ pk, sk }) => JSON.stringify([pk, sk]);

/** The real handlers and the real agent's logic on virtual time, with a table that can be put back. */
export class Restorable {
  timeline = new Timeline(Date.UTC(2026, 0, 1));
  hosts = [];
  /** Each time that a host was made to run more than it has. */
  overbookings = [];
  #formatted = new Set<string>();
  #rows = new Map();

  constructor(seed = 'restore') {
    const { timeline } = this;
    const weather = new Weather(String(seed));
    this.weather = weather;
    this.cloud = new Cloud({
      timeline,
      weather,
      streamShards: 2,
      log: silentLog,
      latencyMs: (call) => weather.span(1, call === 'stream' ? 250 : 12),
      onCommit: (changes) => {
        for (const { key, after } of changes) this.#rows.set(nameOf(key), after);
      },
      onRing: (nodeId) => timeline.after(1, () => this.hosts.find((host) => host.nodeId === nodeId)?.ring()),
    });
  }

  async addHost(more = {}) {
    const fingerprint = {
      ...FINGERPRINT,
      name: `host${this.hosts.length}`,
      total: { ...FINGERPRINT.total, memory: HOST_MEMORY },
      ports: { ...FINGERPRINT.ports, dynamic: [20_000, 20_011] },
      ...more,
    };
    const observer = { starting: (host, spec) => this.#checkRoom(host, spec) };
    const host = new Host(this.cloud, fingerprint, { observer, tamper: (reply) => this.#answer(host, reply) });
    if (host.instance) host.machine.deps.mounter = new MemoryMounter(host.instance, this.#formatted);
    this.hosts.push(host);
    await host.startAgent();
    await this.pass(2);
    return host;
  }

  pass(seconds) {
    return this.timeline.run(seconds * 1000);
  }

  async send(method, url, body) {
    return this.timeline.finish(this.cloud.request(method, url, body), 120_000);
  }

  async ok(method, url, body) {
    const reply = await this.send(method, url, body);
    expect(reply).toMatchObject({ status: 200 });
    return reply.body && JSON.parse(reply.body);
  }

  async run(Job, seconds = 30) {
    await this.ok('PUT', '/v1/jobs', { Job });
    await this.pass(seconds);
  }

  backUp() {
    return new Map(this.#rows);
  }

  /** As on AWS: the leases stay, the new table's stream is empty, and the functions start afresh. */
  async restore(backup) {
    const { cloud } = this;
    await this.timeline.run(60_000, () => cloud.isIdle);
    for (const [name, item] of this.#rows) {
      if (backup.get(name) === item) continue;
      const [pk, sk] = JSON.parse(name);
      const earlier = backup.get(name);
      await cloud.embedded.table.write([
        earlier ? { kind: 'put', item: earlier } : { kind: 'delete', key: { pk, sk } },
      ]);
    }
    cloud.table.tapped.length = 0;
    cloud.idle.clear();
    this.#rows = new Map(backup);
    cloud.platform.settings.epoch = this.weather.uuid();
  }

  async strays() {
    return (await this.ok('GET', '/drover/v1/strays')).Strays;
  }

  async plan(jobId) {
    const IDs = (await this.strays()).filter(({ JobID }) => JobID === jobId).map(({ ID }) => ID);
    return { IDs, ...(await this.ok('PUT', '/drover/v1/strays/plan', { IDs })) };
  }

  async adopt(jobId) {
    const { IDs, Digest } = await this.plan(jobId);
    return this.ok('PUT', '/drover/v1/strays/adopt', { IDs, Digest });
  }

  async violations() {
    return (await this.ok('GET', '/drover/v1/check')).Violations.map(({ Detail }) => Detail);
  }

  /** What the hosts really run. */
  processes(jobId) {
    const all = this.hosts.flatMap((host) => host.processes);
    return all.filter(({ spec }) => jobId === undefined || spec.env.NOMAD_JOB_ID === jobId);
  }

  #checkRoom(host, spec) {
    const specs = [spec, ...host.processes.map((process) => process.spec)];
    const ports = specs.flatMap(({ allocation }) => allocation.ports.map(({ value }) => value));
    const memory = specs.reduce((sum, { env }) => sum + Number(env.NOMAD_MEMORY_LIMIT), 0);
    if (new Set(ports).size < ports.length || !(memory <= HOST_MEMORY)) this.overbookings.push({ ports, memory });
  }

  /** A simulated host has no relay, so this answers its one question. */
  #answer(host, reply) {
    const requests = reply.status === 200 && reply.body ? JSON.parse(reply.body).requests : [];
    for (const { id, action } of requests ?? []) {
      const outcome = { ok: true, result: host.agent?.find(action.allocId)?.record.job ?? null };
      host.link.call('answer', { requestId: id, outcome }).catch(() => {});
    }
    return reply;
  }
}
