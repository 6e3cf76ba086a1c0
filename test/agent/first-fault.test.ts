import { describe, expect, it } from 'vitest';
import { abridge } from '../../src/agent/allocation/report.ts';
import { MAX_TASK_EVENTS } from '../../src/model/report.ts';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

const RESTART = 'restart {\nattempts = 100\ninterval = "1h"\ndelay = "1s"\n}\n';

async function looping() {
  const node = await simulatedNode();
  const allocId = await node.place(jobOf(RESTART + fakeTask('t')));
  const task = () => node.report(allocId).tasks[0];
  const crash = async (code, stderr = '', times = 1) => {
    node.agent.deps.host.stderrTail = async () => stderr;
    for (let turn = 0; turn < times; turn++) {
      node.driver.live[0].exit(code);
      await pass(3);
    }
  };
  return {
    node,
    allocId,
    task,
    crash,
    firstCodes: () => task().events.flatMap((event) => (event.first ? event.exitCode : [])),
  };
}

describe("a crash loop's first cause", () => {
  it('stays among the events with what it wrote, through a restart of the agent and an abridged report', async () => {
    const { node, allocId, task, crash, firstCodes } = await looping();
    await crash(3, 'migration failed');
    await crash(1, 'lock file exists', 3);
    await node.restart();
    await crash(1, 'lock file exists', 3);
    expect(task()).toMatchObject({ restarts: 7, firstStderrTail: 'migration failed', stderrTail: 'lock file exists' });
    expect([task().events.length, task().events[0].exitCode, firstCodes()]).toEqual([MAX_TASK_EVENTS, 3, [3]]);

    const huge = { ...node.report(allocId), tasks: Array(400).fill(task()) };
    expect(abridge(huge).tasks[0].events.map(({ type }) => type)).toEqual(['Terminated', 'Restarting', 'Started']);
  });

  it('gives way to that of the next loop, once the task has run well between them', async () => {
    const { task, crash, firstCodes } = await looping();
    await crash(3, 'migration failed');
    await crash(1, 'lock file exists', 4);
    await pass(601);
    await crash(4, 'disk full');
    await crash(1, 'disk full', 4);
    expect([firstCodes(), task().firstStderrTail]).toEqual([[4], undefined]);
  });
});

it("a task's report has the most memory that any of its runs has used", async () => {
  const { node, task, crash } = await looping();
  for (const bytes of [9e8, 7e8]) {
    node.driver.live[0].run.peakBytes = () => bytes;
    await crash(1);
  }
  expect(task().peakBytes).toBe(9e8);
});
