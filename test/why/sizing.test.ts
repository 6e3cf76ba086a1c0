import { expect, test } from 'vitest';
import { HOUR, jobOf, MINUTE, NO_ROLLOUT } from '../control/fixtures.ts';
import { worldForTest } from '../control/world.ts';
import { MIB, runsTask, tellUsage } from '../metrics/reports.ts';
import { why } from './ask.ts';

/** A core is 2,500 MHz. Each allocation uses what `used` gives for it, steadily unless that says otherwise. */
async function adviceOn(asked, used, { job = {}, task = {}, agoMs = 0 } = {}) {
  const world = worldForTest();
  const node = await world.addNode({ cpu: 10_000, memory: 100_000 });
  node.onStart = runsTask(world, { startedAt: world.now - 24 * HOUR, ...task });
  await world.run(jobOf('web', { Count: used.length, ...(!job.Type && NO_ROLLOUT), ...asked }, job));
  await tellUsage(world.platform, node, (at) => {
    const { mhz = 100, mib = 100, watchedMs = 24 * HOUR, ...rest } = used[at];
    const [cpu, memory] = [mhz / 25, mib * MIB];
    return { cpuUser: cpu, cpuSystem: 0, meanCpu: cpu, peakCpu: cpu, memory, peakMemory: memory, watchedMs, ...rest };
  });
  await world.pass(agoMs);
  const { Healthy, Summary, findings } = await why(world, 'web');
  expect([Healthy, Summary]).toEqual([true, expect.not.stringContaining('Task')]);
  return findings;
}

test('a task that asks for far more than it uses is told a size, after a day', async () => {
  expect(await adviceOn({ cpu: 2000, memory: 4096 }, [{ mib: 100 }, { mib: 180, mhz: 150 }])).toEqual([
    {
      Kind: 'oversized',
      Summary:
        'Task "t" asks for 2000 MHz and used 150 in its busiest ten minutes. It asks for 4096 MiB and has used at most 180.',
      Details: ['Measured in 2 allocations, over 24 hours.'],
      Fix: 'In the resources of task "t", lower cpu to 300, and memory to 384, unless it has busier days.',
    },
  ]);
  expect(await adviceOn({ memory: 4096 }, [{ watchedMs: 15 * MINUTE }])).toMatchObject([
    {
      Details: ['Measured in 1 allocation, over 15 minutes.'],
      Fix: expect.stringContaining('when it has run for a day'),
    },
  ]);
});

test('a task that asks for far less than it uses is told to ask for more', async () => {
  expect(await adviceOn({ cpu: 100, memory: 256 }, [{ mhz: 1250, mib: 240, watchedMs: 10 * MINUTE }])).toMatchObject([
    {
      Kind: 'undersized',
      Summary: expect.stringMatching(/asks for 100 MHz and averages up to 1250.*asks for 256 MiB and holds up to 240/),
      Fix: 'In the resources of task "t", raise cpu to 1300, and memory to 384.',
    },
  ]);
});

const LARGE = { memory: 4096 };
test.each([
  ["Nomad's defaults, however idle", { cpu: 100, memory: 300 }, [{ mhz: 0, mib: 1 }]],
  ['a size that fits', { cpu: 500, memory: 512 }, [{ mhz: 300, mib: 300 }]],
  ['a task that has been measured for nine minutes', LARGE, [{ watchedMs: 9 * MINUTE }]],
  ['a peak earlier in the day', LARGE, [{ peakMemory: 2000 * MIB }]],
  ['memory that one allocation needs', LARGE, [{}, {}, { mib: 2000 }]],
  ['memory that a new allocation needs', LARGE, [{}, {}, { mib: 2000, watchedMs: MINUTE }]],
  ['one busy allocation of three', { memory: 300 }, [{}, {}, { mhz: 2500 }]],
  ['a burst at the start', { memory: 300 }, [{ meanCpu: 50 }]],
  ['a burst just now', { memory: 300 }, [{ cpuUser: 100 }]],
  ['memory that is full of file cache', { memory: 300 }, [{ mib: 295, rss: 50 * MIB }]],
  ['a task that has restarted, perhaps for a peak', LARGE, [{}], { task: { restarts: 1 } }],
  ['a batch task, whose peak may be to come', LARGE, [{}], { job: { Type: 'batch' } }],
  ['figures that are stale', LARGE, [{}], { agoMs: 2 * MINUTE }],
])('nothing is said of %s', async (_, asked, used, options?) => {
  expect(await adviceOn(asked, used, options)).toEqual([]);
});
