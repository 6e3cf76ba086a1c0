import { expect, it } from 'vitest';
import { jobOf } from './fake-control-plane.ts';
import { fakeTask, pass, simulatedNode } from './simulated-node.ts';

it('a template waits, renders and restarts its task on a virtual clock, with no disk', async () => {
  const node = await simulatedNode();
  const set = (variable) =>
    node.plane.lookups.set(JSON.stringify({ kind: 'variable', path: 'db' }), { kind: 'variable', variable });
  const holding = (value) => ({
    namespace: 'default',
    path: 'db',
    createdAt: 0,
    modifiedAt: 0,
    items: [['host', value]],
  });
  const template =
    'template {\ndestination = "local/env"\nenv = true\ndata = "DB={{ (nomadVar \\"db\\").host }}"\nwait { min = "1h" }\n}';

  set(null);
  const id = await node.place(jobOf(fakeTask('t', {}, template)));
  await pass(1);
  expect(node.plane.task(id).templateWait).toEqual({ code: 'missing-variable', path: 'db' });

  set(holding('one'));
  await pass(11);
  set(holding('two'));
  await pass(3500);
  expect(node.driver.processes.map(({ spec }) => spec.env.DB)).toEqual(['one']);
  await pass(200);
  expect(node.driver.processes.map(({ spec }) => spec.env.DB)).toEqual(['one', 'two']);
});
