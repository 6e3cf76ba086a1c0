import { beforeAll, describe, expect, it } from 'vitest';
import {
  api,
  awaitTasks,
  DRIVERS,
  eventsOf,
  eventually,
  hostNetwork,
  IDLE,
  logOf,
  pidsOf,
  submit,
  task,
} from './jobs.ts';
import { awaitNode, useNode } from './node.ts';
import { BARRED, expectNoProbes, OPEN, probe, takeProbes } from './probes.ts';
import { attempt, awaitBoot, shell } from './rig/guest.ts';
import { awaitNoDisks, createVolume, submitWithVolume } from './volumes.ts';

useNode();

const PASSWORD = 'correct-horse';
const Templates = [
  { DestPath: 'secrets/password', EmbeddedTmpl: '{{ with nomadVar "nomad/jobs/services" }}{{ .password }}{{ end }}' },
];
/** Like most servers, these exit 0 when they are told to stop. */
const script = (work: string) => `trap 'echo stopping; exit 0' TERM INT; ${work}; ${IDLE}`;
const COUNT_STARTS = 'cd "$NOMAD_TASK_DIR"; echo >>starts; echo "start $(wc -l <starts) $(cat ../secrets/password)"';
const services = DRIVERS.map((driver) => task(`web-${driver}`, driver, script(COUNT_STARTS), { Templates }));
const unfinished = DRIVERS.map((driver) =>
  task(`sum-${driver}`, driver, script(probe(driver)), { Config: hostNetwork(driver) }),
);

describe('after a reboot', () => {
  let before: { node: string; tasks: object };
  let keeper: { Name: string };
  const keeperLog = async () => logOf((await awaitTasks('keeper', [keeper])).keeper.ID, 'keeper');

  beforeAll(async () => {
    await api('PUT', '/v1/var/nomad/jobs/services', { Items: { password: PASSWORD } });
    await submit('services', services, { group: { Networks: [{ DynamicPorts: [{ Label: 'http' }] }] } });
    await submit('batch', unfinished, { Type: 'batch' });
    await awaitNoDisks();
    await createVolume('kept');
    keeper = await submitWithVolume('keeper', 'exec', 'kept', script('echo >>/data/starts; wc -l </data/starts'));
    before = { node: (await awaitNode()).ID, tasks: await awaitTasks('services', services) };
    for (const [name, { ID }] of Object.entries(await awaitTasks('batch', unfinished)))
      await eventually(async () => expect(await logOf(ID, name)).toBe(BARRED));
    for (const { Name } of services)
      await eventually(async () => expect(await logOf(before.tasks[Name].ID, Name)).toContain('start 1'));
    await eventually(async () => expect(await keeperLog()).toBe('1\n'));

    const container = await shell('docker ps --quiet --no-trunc | head -1');
    expect(await shell(`systemctl show --property Before docker-${container}.scope`)).toContain('drover-agent.service');

    const boot = await awaitBoot();
    await attempt('systemctl reboot').catch(() => undefined);
    await awaitBoot(boot);
  });

  it.for(services)('a $Driver task runs again in its allocation, with its files and secrets', async (each) => {
    const { ID } = before.tasks[each.Name];
    await awaitTasks('services', [each], { ID, State: 'running', Restarts: 1 });
    await eventually(async () => expect(await logOf(ID, each.Name)).toContain(`start 2 ${PASSWORD}`));
    expect(await logOf(ID, each.Name)).toContain(`start 1 ${PASSWORD}`);
    expect(await shell(`stat --file-system --format %T /var/lib/drover/alloc/${ID}/${each.Name}/secrets`)).toBe(
      'tmpfs',
    );
  });

  it.for(unfinished)('$Driver work that the shutdown cut short is not taken for done', async (each) => {
    const { [each.Name]: state } = await awaitTasks('batch', [each], {
      Events: expect.arrayContaining([expect.objectContaining({ Type: 'Terminated' })]),
    });
    expect(eventsOf(state)).toContainEqual(expect.stringMatching(/^Exit Code: -1/));
    await awaitTasks('batch', [each], { State: 'running', Restarts: 1 });
  });

  it('a volume is mounted again, with its data, before its task starts', async () => {
    await eventually(async () => expect(await keeperLog()).toMatch(/^1\n(stopping\n)?2\n$/));
  });

  it('tasks are still barred from instance metadata', async () => {
    for (const [name, { ID }] of Object.entries(await awaitTasks('batch', unfinished)))
      await eventually(async () => expect((await logOf(ID, name)).split(BARRED)).toHaveLength(3));
    await expectNoProbes();
    // A mock that had not come back would look the same.
    expect(`${await shell(probe('host'))}\n`).toBe(OPEN);
    await takeProbes();
  });

  it('the host is the same node, with one copy of each task', async () => {
    await awaitNode({ ID: before.node, Drover: { Warnings: [] } });
    await pidsOf([...services, ...unfinished]);
    for (const job of ['services', 'batch']) expect(await api('GET', `/v1/job/${job}/allocations`)).toHaveLength(3);
    expect(await shell('docker ps --all --quiet --filter label=drover.alloc_id | wc -l')).toBe('2');
  });
});
