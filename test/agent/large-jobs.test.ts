import { expect, it } from 'vitest';
import { inTurn } from '../../src/agent/task/turns.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, simulatedNode } from './simulated-node.ts';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** What the node reports of a job, once it has been changed in a way that a file would be too slow for. */
async function outcomeOf(change) {
  const { place, report, driver } = await simulatedNode();
  const job = jobOf(`service { name = "s" }\n${fakeTask('a')}${fakeTask('b')}`);
  const [group] = job.TaskGroups;
  change(group);
  return { told: JSON.stringify(report(await place(job))), live: driver.live.length };
}

it('a group with too many variables fails by name, and starts nothing', async () => {
  const Meta = Object.fromEntries(many(10_001, (index) => [`k${index}`, 'v']));
  expect(await outcomeOf((group) => Object.assign(group, { Meta }))).toEqual({
    told: expect.stringMatching(/"failed".*get 20002 meta and env entries/),
    live: 0,
  });
});

it.each([
  ['a task', (group, text) => Object.assign(group.Tasks[0].Env, { A: text }), /Not Restarting/],
  ['a service', (group, text) => group.Services[0].Tags.push(text), /services are not registered/],
])('%s that names a long value too often is refused', async (_, use, consequence) => {
  const { told } = await outcomeOf((group) => {
    group.Meta = { x: 'y'.repeat(100_000) };
    use(group, '${NOMAD_META_x}'.repeat(5000));
  });
  expect(told).toContain('makes more than 4194304 characters');
  expect(told).toMatch(consequence);
});

it('slow work lets the agent go on before the next turn, even if it failed', async () => {
  const order = [];
  let now = 0;
  const clock = { ...systemClock, now: () => now };
  const slow = inTurn(clock, () => {
    setImmediate(() => order.push('heartbeat'));
    now = 60;
    throw new Error('too much');
  });
  await Promise.all([expect(slow).rejects.toThrow('too much'), inTurn(clock, () => order.push('next'))]);
  expect(order).toEqual(['heartbeat', 'next']);
});
