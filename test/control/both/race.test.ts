import { expect, test } from 'vitest';
import { readJobView } from '../../../src/control/jobs/job-view.ts';
import { submitJob } from '../../../src/control/jobs/jobs.ts';
import { checkAtRest } from '../../../src/control/scheduling/check.ts';
import { runPass } from '../../../src/control/scheduling/pass/run.ts';
import { freshPlatform } from '../../support/platform.ts';
import { FakeAgent } from '../fake-agent.ts';
import { fingerprintOf, jobOf } from '../fixtures.ts';

const ref = (jobId) => ({ namespace: 'default', jobId });
const placed = async (platform, jobId) => (await readJobView(platform, ref(jobId))).allocations;

async function platformWithRoomFor50() {
  const platform = await freshPlatform();
  for (const name of ['a', 'b']) await new FakeAgent(platform, fingerprintOf(name, { memory: 2500 })).join();
  return platform;
}

test('20 workers racing for room that fits 50 allocations place exactly 50', async () => {
  const platform = await platformWithRoomFor50();
  const ids = Array.from({ length: 20 }, (_, at) => `job${at}`);
  for (const id of ids) await submitJob({ platform }, jobOf(id, { Count: 5 }));
  await Promise.all(ids.map((id) => runPass({ ...platform }, ref(id))));
  expect((await Promise.all(ids.map((id) => placed(platform, id)))).flat()).toHaveLength(50);
  expect((await checkAtRest(platform)).violations).toEqual([]);
});

test('workers that all take the same job place it once', async () => {
  const platform = await platformWithRoomFor50();
  await submitJob({ platform }, jobOf('web', { Count: 40 }));
  await Promise.all(Array.from({ length: 5 }, () => runPass({ ...platform }, ref('web'))));
  expect((await placed(platform, 'web')).map((each) => each.index).sort((a, b) => a - b)).toEqual([
    ...Array(40).keys(),
  ]);
  expect((await checkAtRest(platform)).violations).toEqual([]);
});
