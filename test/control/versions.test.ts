import { describe, expect, test } from 'vitest';
import { collectGarbage } from '../../src/control/jobs/garbage.ts';
import { revertJob, submitJob } from '../../src/control/jobs/jobs.ts';
import { scaleJob } from '../../src/control/jobs/scale.ts';
import { readSource, readVersions, revertTarget } from '../../src/control/jobs/versions.ts';
import { applyNamespace, requireNamespace } from '../../src/control/settings/namespaces.ts';
import { jobOf } from './fixtures.ts';
import { ref, worldForTest } from './world.ts';

const app = (image) => jobOf('app', { image });
const text = (source, format = 'hcl2') => ({ source, format, variableFlags: [['image', 'one']], variables: '' });

async function cluster() {
  const world = worldForTest();
  const agent = await world.addNode();
  return {
    world,
    agent,
    submit: (job, submission, more) => world.after(submitJob(world, job, { submission, ...more })),
    scale: (count) => world.after(scaleJob(world, ref('app'), { group: 'g', count })),
    source: async (version) => (await readSource(world.platform, ref('app'), version)).submission,
    /** What is kept once no ended allocation holds its version. */
    async history() {
      await world.after(collectGarbage(world));
      return readVersions(world.platform, await world.view('app'));
    },
  };
}

describe("a job's history", () => {
  test('keeps each release, a revert included, through a dozen scales', async () => {
    const { world, scale, history } = await cluster();
    await world.run(app('one'));
    await world.run(app('two'));
    await world.after(revertJob(world, ref('app'), 0));
    for (let turn = 0; turn < 12; turn++) await scale(2 + (turn % 2));
    const listed = (await history()).map(({ version }) => [version.version, version.origin?.code]);
    const scales = [14, 13, 12, 11, 10, 9].map((version) => [version, 'scale']);
    expect(listed).toEqual([...scales, [2, 'revert'], [1, undefined], [0, undefined]]);
    expect(revertTarget(await history())).toBe(1);
  });

  test('does not bring back a driver that the namespace has since barred', async () => {
    const { world } = await cluster();
    await world.run(app('one'));
    await world.run(app('two'));
    const namespace = await requireNamespace(world.platform, 'default');
    await applyNamespace(world, { ...namespace, drivers: { enabled: [], disabled: ['raw_exec'] } });
    await expect(revertJob(world, ref('app'), 0)).rejects.toThrow('does not allow the driver "raw_exec"');
  });

  test('is bounded', async () => {
    const { world, history } = await cluster();
    for (let release = 0; release < 9; release++) await world.run(app(`image${release}`));
    expect((await history()).map(({ version }) => version.version)).toEqual([8, 7, 6, 5, 4, 3]);
  });

  test('offers the last stable version to go back to, and none if there is only the job as it is', async () => {
    const { world, agent, scale, history } = await cluster();
    await world.run(app('one'));
    await scale(2);
    expect(revertTarget(await history())).toBeUndefined();
    agent.onStart = () => ({ status: 'running' });
    await world.run(app('two'));
    await world.run(app('three'));
    expect(revertTarget(await history())).toBe(1);
  });

  test('gains nothing from a finished batch job, whose submitter is told', async () => {
    const { world } = await cluster();
    const batch = jobOf('app', {}, { Type: 'batch' });
    await world.run(batch);
    expect(await world.run(batch)).toMatchObject({ outcome: 'unchanged', finished: false });
    await world.end(world.running('app')[0], 'complete');
    expect(await world.run(batch)).toMatchObject({ outcome: 'unchanged', finished: true });
    await world.stop('app');
    await world.run(batch);
    expect(world.running('app')).toHaveLength(1);
  });
});

describe("a version's text", () => {
  test('stays with the job when it is scaled', async () => {
    const { submit, scale, source } = await cluster();
    await submit(app('one'), text('# first'));
    await scale(2);
    expect(await source(1)).toEqual({ ...text('# first'), scaled: true });
  });

  test.each([
    ['service', {}],
    ['periodic', { Type: 'batch', Periodic: { Specs: ['@daily'] } }],
  ])('of a %s job takes an edit of comments alone, which a stale editor cannot undo', async (_, kind) => {
    const { submit, source } = await cluster();
    const job = jobOf('app', {}, kind);
    const { jobModifyIndex } = await submit(job, text('# first'));
    expect(await submit(job, text('# first'))).toMatchObject({ outcome: 'unchanged', jobModifyIndex });
    expect((await submit(job, text('# second'), { enforceIndex: jobModifyIndex })).outcome).toBe('new-text');
    await expect(submit(job, text('# third'), { enforceIndex: jobModifyIndex })).rejects.toThrow('conflicting');
    await submit(job, text('{}', 'json'));
    expect([await source(0), await source(1)]).toEqual([text('# second'), undefined]);
  });
});
