import { describe, expect, it } from 'vitest';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

const POLICY = 'update {\nmin_healthy_time = "10s"\nhealthy_deadline = "1m"\n}\nrestart { attempts = 0 }\n';
const warm = (env) => fakeTask('warm', env, 'lifecycle { hook = "poststart" }');

/** The verdict on a group, and when it came. An exit is announced `lag` seconds late, as while logs drain. */
async function verdict(tasks, lag = 0) {
  const { place, report, driver } = await simulatedNode();
  const start = driver.start.bind(driver);
  const late = (exit) => new Promise((resolve) => setTimeout(resolve, lag * 1000, exit));
  driver.start = (spec) => start(spec).then((run) => ({ ...run, exited: run.exited.then(late) }));
  const placedAt = Date.now();
  const allocId = await place(jobOf(POLICY + tasks), { deploymentId: 'd1' });
  await pass(90);
  const { healthy, at } = report(allocId).health;
  return [healthy, Math.round((at - placedAt) / 1000)];
}

describe('a verdict on health', () => {
  it.each([0, 1])('is not given to a task that has exited %i and whose logs still drain', async (CODE) => {
    expect(await verdict(fakeTask('t', { RUNS: 8, CODE }), 5)).toEqual([false, 13]);
  });

  it.each([
    ['runs past the deadline', { RUNS: 600 }, 0, [true, 10]],
    ['finishes meanwhile', { RUNS: 4 }, 0, [true, 10]],
    ['has succeeded, with its logs still draining', { RUNS: 8 }, 5, [true, 13]],
    ['fails', { RUNS: 4, CODE: 1 }, 0, [false, 4]],
    ['has failed, with its logs still draining', { RUNS: 8, CODE: 1 }, 5, [false, 13]],
  ])('follows a poststart task that %s', async (_, env, lag, expected) => {
    expect(await verdict(fakeTask('t') + warm(env), lag)).toEqual(expected);
  });
});
