import { expect, it } from 'vitest';
import { inTurn } from '../../src/agent/task/turns.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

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

it.each([
  ['services', 501, 0, [500, 0]],
  ['checks', 3, 250, [2, 500]],
])('an allocation has at most 500 %s, and warns of the first service left out', async (_, services, checks, counts) => {
  const { place, report } = await simulatedNode();
  const check = 'check {\ntype = "tcp"\ninterval = "1h"\ntimeout = "1s"\n}';
  const job = jobOf(`network {\nport "p" {}\n}\nservice {\nname = "s"\nport = "p"\n${check}\n}\n${fakeTask('t')}`);
  const [group] = job.TaskGroups;
  const [service] = group.Services;
  const Checks = many(checks, () => service.Checks[0]);
  group.Services = many(services, (index) => ({ ...service, Name: index === services - 1 ? 'last' : 's', Checks }));
  const told = report(await place(job));
  expect([told.services.length, told.checks.length]).toEqual(counts);
  expect(JSON.stringify(told.tasks[0].events)).toMatch(/last.* is not registered.*500 services, 500 checks/);
});

it("an allocation's tasks make at most 500 look-ups at once, which leaves other allocations theirs", async () => {
  const [answers, contexts] = [[], []];
  const { place, plane } = await simulatedNode([(context) => ({ prestart: async () => void contexts.push(context) })]);
  await place(jobOf(`${fakeTask('a')}${fakeTask('b')}`));
  await place(jobOf(fakeTask('other')));
  const [a, b, other] = contexts;
  const watch = (context) => context.watch({ kind: 'services' }, (answer) => answers.push(answer));
  const [stop] = many(500, () => watch(a));
  watch(b);
  watch(other);
  stop();
  watch(b);
  await pass(1);
  expect(answers).toEqual([{ kind: 'denied', reason: expect.stringContaining('at most 500') }]);
  const asking = plane.syncs.at(-1).watches.map(({ task }) => task);
  expect(asking).toEqual([...many(499, () => 'a'), 'other', 'b']);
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
