import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { failDeployment } from '../../src/control/jobs/deployments.ts';
import { checkJobFile } from '../../src/jobspec/check.ts';
import { defaultOf } from '../../src/model/job/field.ts';
import { job as jobShape } from '../../src/model/job/schema/job.ts';
import { Job } from '../../src/model/job.ts';
import { putSpec } from '../../src/store/specs.ts';
import { jobOf } from '../control/fixtures.ts';
import { ref, worldForTest } from '../control/world.ts';

/** A block as a release would have stored it that knew none of the fields which it leaves at their defaults. */
function beforeItsDefaults(shape, block) {
  const kept = Object.entries(shape.fields).filter(
    ([name, field]) => !isDeepStrictEqual(block[name], defaultOf(field)),
  );
  const older = ([name, { form }]) => {
    const value = block[name];
    const inner = (each) => beforeItsDefaults(form.shape, each);
    if (form.is === 'block') return [name, value && inner(value)];
    if (form.is === 'blockMap')
      return [name, Object.fromEntries(Object.entries(value).map(([key, each]) => [key, inner(each)]))];
    return [name, form.is === 'blocks' ? value.map(inner) : value];
  };
  return Object.fromEntries(kept.map(older));
}

const FILES = ['examples', 'test/jobspec/fixtures'].flatMap((folder) =>
  readdirSync(join(ROOT, folder)).flatMap((name) =>
    /^(?!integrations|language).*\.nomad\.hcl$/.test(name) ? join(folder, name) : [],
  ),
);

test.each(FILES)('%s reads the same without the fields that it does not set', (filename) => {
  const { job } = checkJobFile(readFileSync(join(ROOT, filename), 'utf8'), { filename });
  const older = beforeItsDefaults(jobShape, job);
  expect(JSON.stringify(older).length).toBeLessThan(JSON.stringify(job).length);
  expect(JSON.stringify(Job.parse(older))).toBe(JSON.stringify(job));
});

/** Rewrites the stored body of version 0, and drops what the worker has cached of it. */
async function storeAsOlder(world, job) {
  const { head } = await world.view(job.ID);
  await world.platform.table.write(await putSpec(world.platform, head, beforeItsDefaults(jobShape, job)));
  world.platform = { ...world.platform };
}

test('a job that was stored before a field existed gets no new version from the same file, and no restart from a new count', async () => {
  const world = worldForTest();
  const agent = await world.addNode();
  await world.run(jobOf('web'));
  await storeAsOlder(world, jobOf('web'));

  await world.run(jobOf('web'));
  expect((await world.view('web')).head.version).toBe(0);
  await world.run(jobOf('web', { Count: 2 }));
  expect([world.running('web').map(({ version }) => version), agent.starts]).toEqual([[1, 1], 2]);
});

test('auto_revert does not go back to the same job as an older release stored it', async () => {
  const world = worldForTest();
  const agent = await world.addNode();
  const job = jobOf('web', { Update: { AutoRevert: true } });
  await world.run(job);
  await storeAsOlder(world, job);
  await world.stop('web');
  agent.onStart = () => ({ status: 'running' });
  await world.run(job);

  await world.after(failDeployment(world, { ...ref('web'), id: (await world.deployment('web')).id }));
  expect(await world.deployment('web')).toMatchObject({ version: 1, noRevert: { code: 'same-job', version: 0 } });
});
