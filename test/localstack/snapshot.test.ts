import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { SECRET_FILES } from '../../src/dev/data-directory.ts';
import { groupOf } from '../control/fixtures.ts';
import { type Cluster, cleanEnvironment, clusterForTest, DROVER } from '../support/cluster.ts';
import { Daemon } from '../support/processes.ts';

/** `drover dev` with a root key of its own. In this suite, `clusterForTest` gives the deployed cluster. */
async function devBeside(deployed: Cluster, name: string) {
  const dataDir = join(deployed.directory, name);
  const daemon = new Daemon([...DROVER, 'dev', '--acl', '--nodes', '0', '--port', '0', '--data-dir', dataDir], {
    cwd: deployed.directory,
    env: cleanEnvironment(),
  }).start();
  onTestFinished(() => daemon.kill());
  const address = await daemon.until(() => /ready at (\S+)/.exec(daemon.output)?.[1]);
  const token = readFileSync(join(dataDir, SECRET_FILES.managementToken), 'utf8').trim();
  return Object.assign(Object.create(deployed), { address, token }) as Cluster;
}

it('restores a snapshot of drover dev under the KMS key, and takes it back to a new drover dev', async () => {
  const aws = await clusterForTest();
  const [first, last] = await Promise.all([devBeside(aws, 'first'), devBeside(aws, 'last')]);
  const { namespace } = aws;
  await first.api('PUT', `/v1/namespace/${namespace}`, {});
  await first.api('PUT', `/v1/acl/policy/${namespace}`, { Rules: `namespace "${namespace}" { policy = "read" }` });
  const token = await first.api('PUT', '/v1/acl/token', { Type: 'client', Policies: [namespace] });
  await first.api('PUT', '/v1/var/db', { Items: { password: 'hunter2' } });
  // A source of this size is kept in the bucket, and ends a page.
  const sources = [0, 1].map(() => randomBytes(300_000).toString('hex'));
  for (const [at, Source] of sources.entries())
    await first.api('PUT', '/v1/jobs', {
      Job: { ID: 'web', TaskGroups: [groupOf({ Count: 0, image: `${at}` })] },
      Submission: { Source },
    });
  await first.api('PUT', '/v1/job/web/versions/golden/tag', { Version: 0 });

  const file = join(aws.directory, 'backup.snap');
  const snapshot = (cluster, ...words) =>
    cluster.cli(['operator', 'snapshot', ...words, file], {
      env: { DROVER_SNAPSHOT_PASSPHRASE: 'correct horse battery' },
    });
  for (const [from, to] of [
    [first, aws],
    [aws, last],
  ]) {
    expect(await snapshot(from, 'save')).toMatchObject({ code: 0 });
    const restored = await snapshot(to, 'restore', '--yes', '--keep-existing');
    expect(restored.stdout, restored.stderr).toMatch(/Made (\d+) of \1 changes/);
    expect((await to.api('GET', '/v1/var/db')).Items).toEqual({ password: 'hunter2' });
    expect((await to.api('GET', `/v1/acl/token/${token.AccessorID}`)).SecretID).toBe(token.SecretID);
    const versions = await to.request('GET', '/v1/job/web/versions', undefined, token.SecretID);
    expect((await versions.json()).Versions).toMatchObject([{ Version: 1 }, { VersionTag: { Name: 'golden' } }]);
    for (const [version, source] of sources.entries())
      expect((await to.api('GET', `/v1/job/web/submission?version=${version}`)).Source === source).toBe(true);
  }
  await aws.api('DELETE', `/v1/acl/token/${token.AccessorID}`);
  await aws.api('DELETE', `/v1/acl/policy/${namespace}`);
}, 300_000);
