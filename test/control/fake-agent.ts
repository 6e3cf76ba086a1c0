import { joinNode } from '../../src/control/nodes/join.ts';
import { syncNode } from '../../src/control/nodes/sync.ts';
import { total } from '../../src/model/amounts.ts';
import { hasEnded } from '../../src/model/report.ts';
import { MAX_REPORTS_PER_SYNC } from '../../src/protocol/sync.ts';

/** Speaks the protocol and runs nothing. It throws if it is ever made to run two users of one port. */
export class FakeAgent {
  runs = new Map();
  starts = 0;
  /** No sync reaches the control plane. */
  silent = false;
  /** What its own heartbeats say that it watches. */
  watches = [];
  /** What its syncs say that it runs without a claim. */
  strays = undefined;
  /** Stopped tasks linger until `exit`. */
  slowToExit = false;
  /** What becomes of an allocation when it starts. */
  onStart = (_assignment) => ({ status: 'running', healthy: true });
  retired = false;
  #untold = new Set();
  #listed = new Set();
  sequence = 0;

  constructor(platform, fingerprint) {
    this.platform = platform;
    this.fingerprint = fingerprint;
    this.id = platform.random.uuid();
    this.secret = platform.random.uuid();
  }

  async join() {
    const { id: nodeId, secret, fingerprint } = this;
    await joinNode(this.platform, { protocol: 1, nodeId, secret, fingerprint, busy: false });
    return this;
  }

  get hasNews() {
    return this.#untold.size > 0;
  }

  get running() {
    return [...this.runs.values()].filter(({ report }) => report.status === 'running').map((run) => run.assignment);
  }

  async sync() {
    if (this.silent) return;
    const told = [...this.#untold].slice(0, MAX_REPORTS_PER_SYNC);
    const reports = told.map((id) => this.runs.get(id).report);
    const request = {
      protocol: 1,
      nodeId: this.id,
      sequence: ++this.sequence,
      fingerprint: this.fingerprint,
      watches: this.watches,
      strays: this.strays,
    };
    const reply = await syncNode(
      this.platform,
      { ...request, reports, more: told.length < this.#untold.size },
      this.secret,
    );
    for (const id of told) this.#untold.delete(id);
    this.retired = reply.retired;
    this.#listed = new Set(reply.assignments.map((assignment) => assignment.allocId));
    for (const assignment of reply.assignments) this.#accept(assignment);
    this.#startWhatCan();
  }

  /** Reports a change that the task made by itself. */
  report(allocId, patch) {
    const run = this.runs.get(allocId);
    run.report = { ...run.report, ...patch };
    this.#untold.add(allocId);
  }

  /** Lets stopped tasks go. They exit 0. */
  exit() {
    for (const { assignment, report } of this.runs.values()) {
      if (assignment.desired === 'stop' && !hasEnded(report.status)) {
        this.report(assignment.allocId, { status: 'complete', interrupted: true });
      }
    }
    this.#startWhatCan();
  }

  #accept(assignment) {
    const { allocId } = assignment;
    const run = this.runs.get(allocId) ?? {
      report: { allocId, status: 'pending', tasks: [], checks: [], services: [] },
    };
    const earlier = run.assignment;
    this.runs.set(allocId, Object.assign(run, { assignment }));
    if (hasEnded(run.report.status)) return;
    if (assignment.desired === 'stop') {
      if (!this.slowToExit || run.report.status === 'pending')
        this.report(allocId, { status: 'complete', interrupted: true });
    } else if (run.report.status === 'running' && earlier.deploymentId !== assignment.deploymentId) this.#judge(run);
  }

  #judge({ assignment: { allocId, deploymentId, migrated }, healthy }) {
    if (healthy === undefined || !(deploymentId || migrated)) return;
    this.report(allocId, { health: { deploymentId, healthy, at: this.platform.clock.now() } });
  }

  #startWhatCan() {
    const isGone = (id) => (this.runs.has(id) ? hasEnded(this.runs.get(id).report.status) : !this.#listed.has(id));
    for (const run of this.runs.values()) {
      const { assignment } = run;
      if (run.report.status !== 'pending' || run.started || !(assignment.follows ?? []).every(isGone)) continue;
      if (assignment.superseded || assignment.volumes?.some(({ attached }) => !attached)) continue;
      if (assignment.gang && !assignment.gang.open) {
        if (!run.report.isReady) this.report(assignment.allocId, { isReady: true });
        continue;
      }
      const users = total(
        [...this.running, assignment].flatMap(({ ports }) => ports.map(({ value }) => ({ [value]: 1 }))),
      );
      if (Object.values(users).some((count) => count > 1))
        throw new Error(`a port has two users: ${JSON.stringify(users)}`);
      const { healthy, ...outcome } = this.onStart(assignment);
      Object.assign(run, { healthy, started: true });
      this.starts++;
      const task = {
        name: 't',
        state: 'running',
        failed: false,
        restarts: 0,
        startedAt: this.platform.clock.now(),
        events: [],
      };
      this.report(assignment.allocId, { tasks: [task], isReady: undefined, ...outcome });
      if (outcome.status === 'running') this.#judge(run);
    }
  }
}
