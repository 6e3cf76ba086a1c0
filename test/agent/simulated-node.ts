import { randomUUID } from 'node:crypto';
import { onTestFinished, vi } from 'vitest';
import { NodeAgent } from '../../src/agent/node.ts';
import { Link } from '../../src/agent/sync/link.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { FakeControlPlane } from './fake-control-plane.ts';
import { memoryDeps } from './memory-host.ts';

export const pass = (seconds: number) => vi.advanceTimersByTimeAsync(seconds * 1000);

/** A task for `FakeDriver`. */
export const fakeTask = (name: string, env = {}, more = '') =>
  `task "${name}" {\ndriver = "raw_exec"\nconfig { command = "x" }\nenv = ${JSON.stringify(env)}\n${more}\n}\n`;

/** The agent's logic on a virtual clock. `network.mode` is `up`, `down`, `hangs` or `loses replies`. */
export async function simulatedNode(hooks = [], moreDeps = {}) {
  vi.useFakeTimers({ now: Date.UTC(2026, 0, 1) });
  const plane = new FakeControlPlane();
  const network = { mode: 'up' };
  const transport = {
    async post(route, body, { timeoutMs }) {
      const { mode } = network;
      if (mode === 'hangs') await systemClock.sleep(timeoutMs);
      if (mode === 'hangs' || mode === 'down') throw new Error('no answer');
      const reply = plane.handle(route, JSON.parse(JSON.stringify(body)));
      if (mode === 'loses replies') throw new Error('no answer');
      return reply;
    },
  };
  const world = memoryDeps({ clock: systemClock, random: { uuid: randomUUID, fraction: () => 0 }, transport });
  const deps = { ...world.deps, ...moreDeps, hooks: [...world.deps.hooks, ...hooks] };
  const node = {
    ...world,
    plane,
    network,
    agent: undefined,
    async start() {
      node.agent = await NodeAgent.start(deps, await Link.open(deps));
      await pass(0);
    },
    /** As if killed, and started again after this many seconds. */
    async restart(seconds = 0) {
      await node.agent.halt();
      await pass(seconds);
      await node.start();
    },
    async place(job, claim?) {
      const allocId = plane.place(job, claim);
      await pass(0.5);
      return allocId;
    },
    report: (allocId) => plane.reports.get(allocId),
  };
  plane.ring = () => node.agent.loop.nudge();
  onTestFinished(async () => {
    await node.agent.halt();
    vi.useRealTimers();
  });
  await node.start();
  return node;
}
