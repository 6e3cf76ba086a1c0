import { expect, test } from 'vitest';
import { jobOf, NO_ROLLOUT } from '../control/fixtures.ts';
import { mounting, volumeBody, ZONE } from '../control/volume-world.ts';
import { Restorable } from './restorable.ts';

const databaseOn = (ID, host) =>
  jobOf(ID, {
    ...NO_ROLLOUT,
    ...mounting('db'),
    Constraints: [{ LTarget: '${node.unique.name}', Operand: '=', RTarget: host }],
  });

/** The job `lost` has the volume on host0, and the table has never heard of that. */
async function withStrayWriter(PluginID) {
  const cluster = new Restorable();
  for (const _ of [0, 1])
    await cluster.addHost({ volumeHost: { zone: ZONE, maxAttachments: 5, providers: ['ebs', 'efs'] } });
  const { Volumes } = await cluster.ok('PUT', '/v1/volume/csi/db/create', volumeBody('db', { PluginID }));
  await cluster.pass(20);
  const backup = cluster.backUp();
  await cluster.run(databaseOn('lost', 'host0'));
  const running = cluster.processes();
  expect(running).toHaveLength(1);
  await cluster.restore(backup);
  await cluster.pass(30);
  const stop = () => cluster.ok('PUT', '/drover/v1/strays/stop', { IDs: [running[0].spec.allocation.allocId] });
  return { cluster, running, stop, disk: Volumes[0].ExternalID };
}

test.each([
  ['ebs', 'host0'],
  ['ebs', 'host1'],
  ['efs', 'host1'],
])(
  "a stray's %s volume has no second writer on %s, and goes to the next once the stray stops",
  async (plugin, host) => {
    const { cluster, running, stop } = await withStrayWriter(plugin);
    expect((await cluster.adopt('lost')).Refused).toMatchObject([{ Reason: expect.stringContaining('volume') }]);
    await cluster.run(databaseOn('next', host), 90);
    expect(cluster.processes()).toEqual(running);
    expect(JSON.stringify(await cluster.ok('GET', '/drover/v1/job/next/why'))).toContain('operator strays');
    await stop();
    await cluster.pass(120);
    expect(cluster.processes().map(({ spec }) => spec.env.NOMAD_JOB_ID)).toEqual(['next']);
    expect(await cluster.violations()).toEqual([]);
  },
);

test("a stray's disk is detached once it stops though no job waits", async () => {
  const { cluster, stop, disk } = await withStrayWriter('ebs');
  await stop();
  await cluster.pass(120);
  expect(await cluster.cloud.embedded.ebs.describe(disk)).toMatchObject({ attachments: [] });
});

test("a stray's volume is not deleted under it", async () => {
  const { cluster } = await withStrayWriter('efs');
  expect(await cluster.send('DELETE', '/v1/volume/csi/db/delete')).toMatchObject({
    body: expect.stringContaining('stray'),
  });
});
